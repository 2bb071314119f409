# Labelled positions in place of games: Lichess's evaluation database, EPD, NNUE training data or a table with a FEN column.
name: positions
max_games: null  # stop after this many positions
paths: []  # files, folders or globs; read before the URLs
urls: []  # or env:NAME for a URL that holds a secret
sha256: []  # one checksum per URL, or none
token_env: null  # the environment variable that holds a bearer token for their host
refresh: null  # any new value asks the server again whether the files changed
