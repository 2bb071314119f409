"""Checking that the columns of a table of positions hold what their names suggest.

Names such as `move`, `pv`, `rank` and `type` mean different things in different tables. The functions here look at
the cells, so that a column of move numbers is not read as moves, nor a column of puzzle themes as kinds of score.
"""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress

import chess
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.jit import Array
from chessmill.games import tags
from chessmill.games.tables.cells import present, symbols, whole_numbers
from chessmill.games.tables.formats import CP_WORDS, MATE_WORDS
from chessmill.games.tables.labelled import first_moves
from chessmill.games.tables.layout import Chunk, header_key

_SAMPLE_MOVES = 50
_USUAL_MATE = 60  # moves; most mates that an engine reports are shorter than this
_ROUND_NUMBER, _SEVERAL = 10, 3  # several mates that all have one distance of this size have a stand-in for it
_LONGEST_MATE = 600  # moves
_YES, _NO = ("true", "yes"), ("false", "no")


def sampled_moves(chunk: Chunk, name: str) -> list[tuple[chess.Board, chess.Move | None]]:
    """Return the position and the move in each of the first rows that has both. An illegal move is None."""
    fens = symbols(chunk.column("fen")[:_SAMPLE_MOVES]).to_pylist()
    texts = first_moves(chunk.column(name)[:_SAMPLE_MOVES]).to_pylist()
    pairs: list[tuple[chess.Board, chess.Move | None]] = []
    for fen, text in zip(fens, texts, strict=True):
        with suppress(ValueError):
            if fen and text:
                board = chess.Board(fen)
                pairs.append((board, None))
                pairs[-1] = board, board.parse_san(text)
    return pairs


def _holds_numbers(chunk: Chunk, name: str) -> bool:
    numbers, others = whole_numbers(chunk.column(name)[:_SAMPLE_MOVES])
    return bool(np.isfinite(numbers).sum() > others.sum())


def _ranks_other_things(chunk: Chunk) -> bool:
    """Whether the rank column is a setting or an order of positions, beside a column that is called the best move."""
    if "rank" not in chunk.found or not chunk.key("best_move").startswith(("best", "bm")):
        return False
    ranks = whole_numbers(chunk.column("rank"))[0]
    if not (ranks > 1).any():
        return False
    fens = symbols(chunk.column("fen"))
    return bool((ranks == ranks[0]).all() or (chunk.key("rank") == "rank" and len(fens.unique()) == len(fens)))


def corrections(chunk: Chunk, mapping: Mapping[str, str]) -> dict[str, str | None]:
    """Find the columns of a file's first chunk whose cells do not fit their name. Mapped columns are trusted.

    Returns:
        For each of our names that needs it, the file's name for the column to read instead, or None for no column.
    """
    changes: dict[str, str | None] = {}
    has_best = "best_move" in chunk.found
    if chunk.key("best_move") in ("pv", "line") and "best_move" not in mapping and _holds_numbers(chunk, "best_move"):
        changes["best_move"] = None
        has_best = False
        if "rank" not in chunk.found:
            changes["rank"] = chunk.name("best_move")
    elif "rank" not in mapping and _ranks_other_things(chunk):
        changes["rank"] = None
    if "move" in chunk.found and "move" not in mapping:
        slot = next((slot for slot in chunk.slots("move") if not _holds_numbers(chunk, slot)), None)
        if slot and has_best:  # an extra column of moves is often the move that led to the position
            illegal = [move is None for _, move in sampled_moves(chunk, slot)]
            slot = None if 2 * sum(illegal) > len(illegal) else slot
        if slot != "move":
            changes["move"] = chunk.name(slot) if slot else None
    return changes


def corrected(chunk: Chunk, changes: Mapping[str, str | None]) -> Chunk:
    """Apply `corrections` to any chunk of the file."""
    slots = {ours: ours for ours in chunk.found if ours not in changes}
    slots |= {ours: slot for ours, name in changes.items() for slot in chunk.found if chunk.name(slot) == name}
    found = {ours: chunk.found[slot] for ours, slot in slots.items()}
    return dataclasses.replace(chunk, found=found, cells={ours: chunk.column(slot) for ours, slot in slots.items()})


@dataclasses.dataclass(frozen=True)
class ScoreTypes:
    """What a column such as `type` or `is_mate` says about each row's score."""

    slot: str  # our name for that column in the chunk
    is_mate: Array
    is_other: Array
    names_centipawns: bool  # whether the other rows say `cp`, and not just that they are no mate


def _is_in(words: pa.Array, some: tuple[str, ...]) -> Array:
    return np.asarray(pc.is_in(words, pa.array(some)).to_numpy(zero_copy_only=False))


def score_types(chunk: Chunk, scores: pa.Array) -> ScoreTypes | None:
    """Find the column that says which of `scores` are moves to mate, if the table has one."""

    def are_distances(rows: Array) -> bool:
        numbers = np.abs(whole_numbers(scores.filter(rows))[0])
        return bool(2 * ((numbers > 0) & (numbers <= _USUAL_MATE)).sum() > len(numbers))

    for slot in chunk.slots("score_type"):
        if pa.types.is_nested(chunk.column(slot).type):
            continue
        words = tags.map_distinct(symbols(chunk.column(slot)), _type_word, pa.string())
        is_mate = _is_in(words, MATE_WORDS)
        is_cp = _is_in(words, CP_WORDS)
        if is_cp.any() or are_distances(is_mate):
            return ScoreTypes(slot, is_mate, is_cp, names_centipawns=True)
        is_mate = _is_in(words, (*_YES, "1"))
        is_other = _is_in(words, (*_NO, "0")) | ~present(words)
        if chunk.key(slot).startswith("ismate") and (is_mate | is_other).any():
            return ScoreTypes(slot, is_mate, is_other, names_centipawns=False)
        # In a column that is just called `mate`, 1 is mate in one, unless the score beside it is the distance.
        is_flag = "mate" in chunk.key(slot) and (is_mate | is_other).all()
        if is_flag and (are_distances(is_mate) or (_is_in(words, _NO).any() and not is_mate.any())):
            return ScoreTypes(slot, is_mate, is_other, names_centipawns=False)
    return None


def are_stand_ins(mates: pa.Array) -> Array:
    """Return which numbers in a column of mates only stand for "winning", as 100 or 10000 often does."""
    sizes = np.abs(whole_numbers(mates)[0])
    given = sizes[~np.isnan(sizes)]
    if len(np.unique(given)) > 1:
        return np.asarray(sizes > _LONGEST_MATE)
    return np.asarray(sizes >= (_ROUND_NUMBER if len(given) >= _SEVERAL else _USUAL_MATE))


def _type_word(text: str) -> str:
    """Return a cell without case or punctuation, but keep a number's sign, so that mate in -1 is no flag."""
    return text.removesuffix(".0") if text[0] in "-0123456789" else header_key(text)
