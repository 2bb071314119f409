"""Building rows of the positions table from a user's file, with the checks that every such row must pass."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.bits import BLACK
from chessmill.board.fen import FEN_PROBLEMS, write_fens
from chessmill.board.jit import Array
from chessmill.board.moves import CODES, NO_MOVE, code_column, uci_column
from chessmill.board.position import START, TURN
from chessmill.board.scores import MATE, NO_SCORE, cp_and_mate
from chessmill.games.batch import Batch, Rejection
from chessmill.games.pgn.replay import read_moves
from chessmill.games.rows import ROWS
from chessmill.games.schema import conform
from chessmill.games.tables.castling import parse_lenient_fens
from chessmill.games.tables.cells import present, symbols, whole_numbers, words
from chessmill.games.tables.chunks import batch_of
from chessmill.games.tables.legal import can_move, legal_lines
from chessmill.games.tables.scores import MATE_ZERO, UNREADABLE
from chessmill.games.tables.text import excerpt

_MAX_DEPTH = np.iinfo(np.int16).max
_MOVE_BITS, _SCORE_BITS = 16, 17  # for packing a row's index and a move or a score into one sort key


def first_moves(lines: pa.Array) -> pa.Array:
    """Return the first move of each line of play, without its move number."""
    text = symbols(lines)
    if not pc.any(pc.match_substring_regex(text, r"^[^a-h]|[,\t\n]")).as_py():
        return pc.list_element(pc.split_pattern(text, " ", max_splits=1), 0)
    return pc.replace_substring_regex(text, r"(?s)^[\['\"]*(?:\d+ ?\.[. ]*)?([^\s,'\"\]]+).*", r"\1")


class Labelled:
    """A group of positions whose labels are added step by step. The first problem found in a row sets it aside.

    Some methods can take several values per position. Their argument `owners` then gives the row of each value.

    Attributes:
        positions: The parsed positions. An invalid FEN is replaced by the starting position.
        kept: Which rows have had no problem so far.
    """

    def __init__(self, file: str, lines: Array, fens: pa.Array) -> None:
        self._file = file
        self._lines = lines
        self._rows = np.arange(len(lines))
        self._rejected: list[Rejection] = []
        self._columns = {"repetitions": pa.array(np.ones(len(lines), np.int8))}
        self._has_label = np.zeros(len(lines), bool)
        self.kept = np.ones(len(lines), bool)
        fens = symbols(fens).fill_null("")
        self.positions, problems, self._lost_rights = parse_lenient_fens(fens)
        self.positions[problems != 0] = START  # the kernels must never see an impossible position
        self.reject(problems != 0, "bad_fen", lambda at: f"{excerpt(fens[at])}: {FEN_PROBLEMS[problems[at]]}")
        self.reject(~can_move(self.positions), "no_legal_move", lambda _: "it is checkmate or stalemate")

    def reject(self, faulty: Array, reason: str, detail: Callable[[int], str], owners: Array | None = None) -> None:
        """Set aside the rows for which `faulty` is true. `detail` explains one, given its index in `faulty`."""
        rows = self._rows if owners is None else owners
        for at in np.flatnonzero(faulty).tolist():
            if self.kept[rows[at]]:
                self.kept[rows[at]] = False
                self._rejected.append(Rejection(self._file, int(self._lines[rows[at]]), reason, detail(at)))

    def moves(self, texts: pa.Array, owners: Array | None = None) -> Array:
        """Return the codes of moves in UCI or SAN, with `NO_MOVE` for a null. An illegal move sets its row aside."""
        positions = self.positions if owners is None else self.positions[owners]
        codes = legal_lines(positions, code_column(texts), np.arange(len(texts) + 1))
        given = present(texts)
        if len(others := np.flatnonzero(given & (codes == NO_MOVE))):
            codes[others] = read_moves(write_fens(positions[others]), texts.take(others))
        faulty = given & (codes == NO_MOVE)
        self.reject(faulty, "illegal_move", lambda at: f"{excerpt(texts[at])} is not one legal move", owners)
        return codes

    def scores(self, scores: Array, sources: Sequence[pa.Array], white: bool, owners: Array | None = None) -> Array:
        """Return `scores` for the side to move, and set aside the rows that have a bad one.

        Args:
            scores: The scores as they were read.
            sources: The columns that they were read from, to quote in a rejection.
            white: Whether they are from White's point of view.
            owners: The row of each score.
        """

        def cells(at: int) -> str:
            return " with ".join(excerpt(column[at]) for column in sources if column[at].as_py())

        forms = "write a number in the unit's range or a mate such as #-4, and no point between thousands"
        self.reject(scores == UNREADABLE, "bad_score", lambda at: f"{cells(at)} is no score; {forms}", owners)
        self.reject(scores == MATE_ZERO, "bad_score", lambda _: "mate in 0, but there is a legal move", owners)
        turns = self.positions[self._rows if owners is None else owners, TURN]
        return np.where((turns == BLACK) & (scores != NO_SCORE), -scores, scores) if white else scores

    def set_move(self, name: str, codes: Array) -> None:
        """Store move codes in the column `best_move` or `played_move`."""
        self._columns[name] = uci_column(codes)
        self._has_label |= codes != NO_MOVE

    def set_score(self, scores: Array) -> None:
        """Store each position's score in the columns `cp` and `mate`."""
        self._columns["cp"], self._columns["mate"] = cp_and_mate(scores)
        self._has_label |= scores != NO_SCORE

    def set_result(self, results: pa.Array) -> None:
        """Store the result of each position's game. That alone is enough to keep a row, for an engine to label."""
        self._columns["result"] = results
        self._has_label |= pc.not_equal(results, "*").fill_null(False).to_numpy(zero_copy_only=False)

    def set_columns(self, columns: Mapping[str, pa.Array]) -> None:
        """Store columns that are not labels, such as the ratings."""
        self._columns.update(columns)

    def set_depth(self, column: pa.Array) -> None:
        """Store the search depths. One that cannot be read becomes null, and its row is kept."""
        depths, _ = whole_numbers(column)
        known = (depths >= 0) & (depths <= _MAX_DEPTH)
        self._columns["depth"] = pa.array(np.where(known, depths, 0).astype(np.int16), mask=~known)

    def set_scored_moves(self, owners: Array, codes: Array, scores: Array) -> tuple[Array, Array]:
        """Store each position's scored moves, best first. A move that is given twice keeps its first score.

        Returns:
            Each row's best move and that move's score.
        """
        wide_owners = owners.astype(np.int64)
        _, firsts = np.unique(wide_owners << _MOVE_BITS | codes, return_index=True)
        firsts.sort()
        order = firsts[np.argsort((wide_owners[firsts] << _SCORE_BITS) - scores[firsts], kind="stable")]
        offsets = np.searchsorted(owners[order], np.arange(len(self._rows) + 1)).astype(np.int32)
        empty = offsets[:-1] == offsets[1:]
        for name, values in (("scored_moves", codes), ("scores", scores)):
            self._columns[name] = pa.ListArray.from_arrays(offsets, values[order], mask=pa.array(empty))
        best_codes = np.full(len(empty), NO_MOVE, np.uint16)
        best_scores = np.full(len(empty), NO_SCORE, np.int16)
        tops = order[offsets[:-1][~empty]]
        best_codes[~empty] = codes[tops]
        best_scores[~empty] = scores[tops]
        return best_codes, best_scores

    def set_listed_moves(self, moves: pa.Array, scores: pa.Array, otherwise: tuple[Array, Array, Array]) -> None:
        """Store the lists of scored moves that chessmill's own files have.

        Args:
            moves: Each row's list of moves, as codes or as text.
            scores: Each row's list of their scores.
            otherwise: The owners, codes and scores of the moves to store for the rows that have no list.
        """
        move_items, owners = words(moves)
        score_items, score_owners = words(scores)
        move_counts, score_counts = (np.bincount(each, minlength=len(self._rows)) for each in (owners, score_owners))
        uneven = move_counts != score_counts
        self.reject(uneven, "bad_score", lambda at: f"{move_counts[at]} scored moves have {score_counts[at]} scores")
        move_items = move_items.filter(~uneven[owners])
        score_items = score_items.filter(~uneven[score_owners])
        owners = owners[~uneven[owners]]
        if pa.types.is_integer(move_items.type):
            numbers = np.nan_to_num(whole_numbers(move_items)[0])
            move_items = uci_column(np.clip(numbers, NO_MOVE, CODES - 1).astype(np.uint16))
        codes = self.moves(move_items.fill_null("0000"), owners)
        values, _ = whole_numbers(score_items)
        values = np.where(np.abs(values) < MATE, values, UNREADABLE).astype(np.int16)
        listed = (owners, codes, self.scores(values, (score_items,), white=False, owners=owners))
        other_owners, other_codes, other_scores = otherwise
        needed = (move_counts[other_owners] == 0) & (other_codes != NO_MOVE) & (other_scores != NO_SCORE)
        self.set_scored_moves(*(np.concatenate([a, b[needed]]) for a, b in zip(listed, otherwise, strict=True)))

    def batch(self, rejected: Iterable[Rejection] = ()) -> Batch:
        """Return the rows that passed every check, with the rejections of the others and those in `rejected`."""
        self.reject(~self._has_label, "no_label", lambda _: "the position has no move, score or result")
        table = conform(self._columns | {"fen": write_fens(self.positions)}, ROWS).filter(self.kept)
        batch = batch_of(table, self._lines[self.kept], [*rejected, *self._rejected])
        return dataclasses.replace(batch, repaired=+Counter(castling_rights=int(self._lost_rights[self.kept].sum())))
