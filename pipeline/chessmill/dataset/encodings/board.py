"""The board encoding: a position's tokens with its moves, scores and result."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from chessmill.board.columns import list_buffers, text_buffers
from chessmill.board.jit import Array
from chessmill.board.moves import code_column
from chessmill.board.scores import NO_SCORE, score_column
from chessmill.dataset.encodings.base import Encoding
from chessmill.dataset.encodings.fen_tokens import TOKENS, TURN, fen_tokens, windows
from chessmill.dataset.encodings.positions import positions_of
from chessmill.dataset.lookahead.inputs import INPUTS, LISTED_MOVES, look_ahead
from chessmill.errors import require_at_least, require_choice

NO_OUTCOME = -128
LOOKAHEAD_FIELDS = ("listed_moves", "move_inputs")
_CPU_ROWS = 32_768  # a CPU is fastest on batches that stay in its cache


@dataclass
class BoardEncoding(Encoding):
    """Encodes each row as a record with these fields:

    - `tokens`: the position, as `fen_tokens` describes.
    - `played` and `best`: move codes, or 0 if the row has none.
    - `score` and `outcome` (1, 0 or -1): for the side to move, or NO_SCORE and NO_OUTCOME.
    - `scored_moves` and `scores`: the teacher's best moves and their scores, padded with 0.
    - `listed_moves` and `move_inputs`, only with `lookahead`: the legal moves and their inputs.

    Attacks are not stored, because computing them for each batch is faster than reading them. The look-ahead inputs
    are, because a GPU cannot compute them.
    """

    columns: ClassVar[tuple[str, ...]] = (
        "fen",
        "repetitions",
        "result",
        "played_move",
        "best_move",
        "cp",
        "mate",
        "scored_moves",
        "scores",
    )

    # When a record is mirrored, these fields change with its tokens. A subclass adds its own to them.
    move_fields: ClassVar[tuple[str, ...]] = ("played", "best", "scored_moves", "listed_moves")  # 0 is no move
    square_fields: ClassVar[tuple[str, ...]] = ()  # a value outside 0 to 63 is no square

    max_scored_moves: int = 48  # if a position has more scored moves, the worst are dropped
    lookahead: str = field(default="none", kw_only=True)  # inputs for each move: none, exchanges, or full

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, "encoding", max_scored_moves=self.max_scored_moves)
        require_choice("encoding.lookahead", self.lookahead, ("none", "exchanges", "full"))

    def encode(self, rows: pa.Table, device: str = "cpu") -> Array:
        def column(name: str, kind: pa.DataType) -> pa.Array | pa.ChunkedArray:
            return rows[name] if name in rows.column_names else pa.nulls(len(rows), kind)

        width = self.max_scored_moves if "scores" in rows.column_names else 0
        fields: list[tuple[str, str] | tuple[str, str, tuple[int, ...]]] = [
            ("tokens", "u1", (TOKENS,)),
            ("outcome", "i1"),
            ("played", "<i2"),
            ("best", "<i2"),
            ("score", "<i2"),
            ("scored_moves", "<i2", (width,)),
            ("scores", "<i2", (width,)),
        ]
        if self.lookahead != "none":
            fields += [("listed_moves", "<i2", (LISTED_MOVES,)), ("move_inputs", "u1", (LISTED_MOVES, INPUTS // 2))]
        records = np.zeros(len(rows), fields)

        text, offsets = text_buffers(rows["fen"])
        repetitions = column("repetitions", pa.int8()).fill_null(1).to_numpy()
        lists = {name: list_buffers(rows[name]) for name in ("scored_moves", "scores") if width}
        step = _CPU_ROWS if device == "cpu" else max(len(rows), 1)
        for start in range(0, len(rows), step):
            batch = slice(start, start + step)
            bounds = slice(start, start + step + 1)
            fens = _upload(text, offsets[bounds], device)
            records["tokens"][batch] = fen_tokens(*fens, torch.tensor(repetitions[batch], device=device)).cpu()
            for name, (values, list_offsets) in lists.items():
                lines = _upload(values.view(np.int16), list_offsets[bounds], device)
                records[name][batch] = _padded(*lines, width).cpu()
            if self.lookahead != "none":
                found = look_ahead(positions_of(records["tokens"][batch]), self.lookahead == "full")
                records["listed_moves"][batch], records["move_inputs"][batch] = found

        for move, name in (("played", "played_move"), ("best", "best_move")):
            if name in rows.column_names:
                records[move] = code_column(rows[name])
        scored = {"cp", "mate"} & set(rows.column_names)
        records["score"] = score_column(column("cp", pa.int16()), column("mate", pa.int16())) if scored else NO_SCORE
        result = pc.index_in(column("result", pa.string()), pa.array(["0-1", "1/2-1/2", "1-0"]))
        for_white = result.fill_null(-1).to_numpy() - 1
        for_side_to_move = np.where(records["tokens"][:, TURN], for_white, -for_white)
        records["outcome"] = np.where(for_white < -1, NO_OUTCOME, for_side_to_move)
        return records


def position_fields(records: Array) -> dict[str, Array]:
    """Copies of the fields that describe the position and not its labels. They are the inputs of an ONNX file."""
    return {name: records[name].copy() for name in ("tokens", *LOOKAHEAD_FIELDS) if name in (records.dtype.names or ())}


def _upload(values: Array, offsets: Array, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Copy a range of an Arrow list column to the device: its values, and int32 offsets that start at 0."""
    span = torch.tensor(values[offsets[0] : offsets[-1]], device=device)
    return span, torch.tensor(offsets - offsets[0], dtype=torch.int32, device=device)


def _padded(values: torch.Tensor, offsets: torch.Tensor, width: int) -> torch.Tensor:
    """Lists as [N, width], cut or padded with 0."""
    inside = torch.arange(width, dtype=torch.int32, device=values.device) < offsets.diff()[:, None]
    return windows(torch.nn.functional.pad(values, (0, width)), offsets[:-1], width) * inside
