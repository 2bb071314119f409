# Answers to the questions that a file can leave open. If one is needed and not given, ingest stops and names it.
allow_truncated: false  # read a truncated archive up to where it ends
date_order: null  # dmy or mdy, for dates such as 01/02/2024
columns: {}  # for tables, maps chessmill's column names to the file's: +ingest.columns.fen=position

# For files of positions.
point_of_view: null  # whose advantage a positive score is: white or side_to_move
score_unit: null  # centipawns, pawns, value (-1 to 1), probability (0 to 1), percent or stockfish
result_point_of_view: null  # whose result a number such as 1 or 0.5 is: white or side_to_move
check_scores: true  # refuse a unit or a point of view that the format or the data contradicts
