max_rows: null  # the limit on training rows
seed: 0  # the seed for choosing the training rows
side: both  # whose moves to keep: both, winner, or a player's name (an @ before it is ignored)
dedupe: none  # keep one row per position, or per position and move: none, position or position_move
sharp_weight: 1.0  # under max_rows, how many times likelier to choose a position that starts a combination
min_ply: 0  # skip this many half-moves at the start of each game
require_eval: false  # keep only the positions that have an evaluation in their game
mistake_candidates: 1  # label this many positions per training row, and keep those where the played move gave most away

# The validation and test sets depend on the games and on the settings below, not on max_rows or seed.
split: hash  # hash, or date to hold out the latest games
drop_seen: true  # drop validation and test positions that also occur in a training game
validation_share: 0.02  # the share of the games to hold out
test_share: 0.02
validation_rows: 2000  # how many rows to draw from those games, before drop_seen applies
test_rows: 2000
held_out_seed: 0
