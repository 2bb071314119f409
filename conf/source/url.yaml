# Games on a web server, in any format that source=files reads.
name: url
max_games: null  # stop after this many games
urls: []  # or env:NAME for a URL that holds a secret
sha256: []  # one checksum per URL, or none
token_env: null  # the environment variable that holds a bearer token for their host
refresh: null  # any new value asks the server again whether the files changed
