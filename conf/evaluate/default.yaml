dataset: null  # another run's dataset folder, whose test split is scored in place of this run's
puzzles: null  # a Lichess puzzle CSV, its URL, or `lichess` for the whole database
skip_puzzles: 0  # puzzles to skip at the start of the file, such as those used to choose settings
max_puzzles: 10000  # the most puzzles to score
games: 100  # games against the random mover and against each of `opponents`, with colours alternating
ladder_games: 0  # games against each level of the Stockfish ladder, which give the model a rating
avoid_repetition: true  # avoid moves that repeat a position, unless the model stands worse
seed: 0  # the seed of the random mover and of the openings
opponents: []  # more players to play, described as for `chessmill match`: ["stockfish,depth=1"]
