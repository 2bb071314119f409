"""The encoding of `rated_squareformer`: the board encoding, plus a rating and a result as inputs."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from chessmill.board.jit import Array
from chessmill.board.scores import NO_SCORE
from chessmill.dataset.encodings.board import NO_OUTCOME, BoardEncoding
from chessmill.dataset.encodings.fen_tokens import TURN

NO_RATING = 0


@dataclass
class RatedBoardEncoding(BoardEncoding):
    """Adds the `rating` of the side to move, and `told_outcome`, which is the result that the network may read.

    A row with a move or a score to predict has no `told_outcome`, so that held-out metrics cannot use how the game
    ended. Training reveals the result in some rows. A row with nothing to predict comes from a player, and its result
    is the one that the player asks the network to aim for.
    """

    columns = (*BoardEncoding.columns, "white_elo", "black_elo")

    def encode(self, rows: pa.Table, device: str = "cpu") -> Array:
        board = super().encode(rows, device)
        records = np.zeros(len(board), [*board.dtype.descr, ("rating", "<i2"), ("told_outcome", "i1")])
        for name in board.dtype.names or ():
            records[name] = board[name]
        white, black = (
            rows[name].fill_null(NO_RATING).to_numpy() if name in rows.column_names else NO_RATING
            for name in ("white_elo", "black_elo")
        )
        records["rating"] = np.where(board["tokens"][:, TURN], white, black)
        is_example = (board["played"] > 0) | (board["best"] > 0) | (board["score"] != NO_SCORE)
        records["told_outcome"] = np.where(is_example, NO_OUTCOME, board["outcome"])
        return records
