# Seeded games of Stockfish against itself, or of any other player. Needs no network.
name: selfplay
max_games: null  # stop after this many games
games: 1500
seed: 0
opening_plies: 8  # up to this many varied opening moves
min_nodes: 50  # each side of Stockfish gets a node limit that is drawn between these two
max_nodes: 1500
max_plies: 300  # a game ends here at the latest
keep_scores: false  # write the scores of Stockfish's searches into the games, for annotate=selfplay
player: null  # who plays in place of Stockfish, described as for `chessmill match`: exp:NAME,temperature=0.5
opponent: null  # whom the player plays, with alternating colours; by default itself
book: null  # a file of positions or games from which the player's games start
