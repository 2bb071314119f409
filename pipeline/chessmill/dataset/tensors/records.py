"""An encoding's records as tensors, one for each field. `dataset.features` is the CPU's version of the rest."""

from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from chessmill.board.jit import Array
from chessmill.board.position import NO_SQUARE
from chessmill.board.scores import NO_SCORE, WIN_CLAMP, WIN_SLOPE
from chessmill.dataset.encodings import fen_tokens
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.features import FLIP_FILES

Fields: TypeAlias = dict[str, Tensor]  # each tensor has one row per record


def packed(records: Array) -> Array:
    """The bytes of contiguous records, as uint8 [N, bytes per record], without a copy."""
    return records.view(np.uint8).reshape(len(records), records.dtype.itemsize)


def unpack(rows: Tensor, layout: "np.dtype[Any]") -> Fields:
    """Split `packed` rows into their fields, on whatever device holds them. `layout` is the records' dtype."""
    fields = {}
    for name, (field, start, *_) in (layout.fields or {}).items():
        dtype = torch.from_numpy(np.empty(0, field.base)).dtype
        values = rows.new_empty((len(rows), *field.shape), dtype=dtype)
        if field.itemsize:
            values.view(len(rows), -1).view(torch.uint8).copy_(rows[:, start : start + field.itemsize])
        fields[name] = values
    return fields


def mirrored(fields: Fields, wanted: Tensor, encoding: type[BoardEncoding] = BoardEncoding) -> Fields:
    """Board records with left and right swapped in the `wanted` rows, except where a side can still castle."""
    tokens = fields["tokens"]
    swaps = (wanted & (tokens[:, fen_tokens.CASTLING] == 0).all(1))[:, None]
    en_passant = tokens[:, fen_tokens.EN_PASSANT, None]
    swapped = [
        tokens[:, :64].unflatten(1, (8, 8)).flip(2).flatten(1),
        tokens[:, 64 : fen_tokens.EN_PASSANT],
        torch.where(en_passant == NO_SQUARE, en_passant, en_passant ^ FLIP_FILES),
        tokens[:, fen_tokens.EN_PASSANT + 1 :],
    ]
    changed = {"tokens": torch.where(swaps, torch.cat(swapped, 1), tokens)}
    for name, values in fields.items():
        rows = swaps.view(-1, *[1] * (values.dim() - 1))
        if name in encoding.move_fields:
            changed[name] = torch.where(rows & (values != 0), values ^ (FLIP_FILES | FLIP_FILES << 6), values)
        elif name in encoding.square_fields:
            changed[name] = torch.where(rows & (values >= 0) & (values < NO_SQUARE), values ^ FLIP_FILES, values)
    return fields | changed


def scores_of_moves(moves: Tensor, scored_moves: Tensor, scores: Tensor) -> Tensor:
    """The score of each of `moves` [B, M], or NO_SCORE. In both lists of moves, 0 stands for no move."""
    if not scores.shape[1]:
        return torch.full_like(moves, NO_SCORE, dtype=scores.dtype)
    matches = (moves[:, :, None] == scored_moves[:, None]) & (moves[:, :, None] != 0)
    return torch.where(matches, scores[:, None], NO_SCORE).amax(2)


def win_probability(scores: Tensor) -> Tensor:
    """The expected result from 0 to 1, as `board.scores.win_probability` gives it."""
    return torch.sigmoid(WIN_SLOPE * scores.float().clamp(-WIN_CLAMP, WIN_CLAMP))
