"""The schema of the positions table, which every stage from `sample` on keeps.

A row is one occurrence of a position, so a position that several games reach has several rows.
"""

import pyarrow as pa

# Each column's name, type and meaning. The dataset card is written from this.
COLUMNS = (
    ("fen", pa.string(), "The position. It has an en passant square only when the capture is legal."),
    ("game_id", pa.uint64(), "The id of the game that the position is from."),
    ("ply", pa.int16(), "How many half-moves of that game came before."),
    ("repetitions", pa.int8(), "How often the position has occurred in the game, including now."),
    ("result", pa.string(), "The game's result: `1-0`, `0-1`, `1/2-1/2` or `*`."),
    ("white_elo", pa.int16(), "White's rating."),
    ("black_elo", pa.int16(), "Black's rating."),
    ("clock", pa.float32(), "The seconds that the side to move had left after its move."),
    ("speed", pa.string(), "The game's speed, by Lichess's classes."),
    ("date", pa.string(), "`YYYY-MM-DD`, or as much of it as is known."),
    ("played_move", pa.string(), "The move played, in UCI. Castling is the king's two-square move."),
    (
        "pgn_score",
        pa.int16(),
        "The game's own evaluation of the position, for the side to move, coded like `scores`.",
    ),
    ("best_move", pa.string(), "The label's best move, in UCI."),
    ("cp", pa.int16(), "The label's score in centipawns, for the side to move; null for a mate."),
    ("mate", pa.int16(), "Moves to mate, negative if the side to move is mated; null if `cp` is set."),
    ("depth", pa.int16(), "The label's search depth."),
    (
        "scored_moves",
        pa.list_(pa.uint16()),
        "Every scored move, best first: `from + 64 * to + 4096 * promotion`.",
    ),
    (
        "scores",
        pa.list_(pa.int16()),
        "Their scores: centipawns, 32000 - N for a mate in N, N - 32000 if mated.",
    ),
)
ROWS = pa.schema([(name, kind) for name, kind, _ in COLUMNS])
LABEL_COLUMNS = ("best_move", "cp", "mate", "depth", "scored_moves", "scores")
