# A filter on ratings, speeds or dates also drops the games that do not state one.
# Imported positions are filtered only by the ratings, speed and date that they have.
decisive_only: true  # drop draws and unfinished games
min_plies: 1
max_plies: null
min_elo: null  # of both players
max_elo: null
speeds: []  # any of ultrabullet, bullet, blitz, rapid, classical, correspondence; empty keeps all
since: null  # YYYY, YYYY-MM or YYYY-MM-DD, inclusive
until: null
drop_terminations: []  # words in the Termination tag, in any letter case: [abandoned, time forfeit]
drop_players: []  # drop every game of these players, in any letter case
drop_bots: true
drop_duplicates: true
