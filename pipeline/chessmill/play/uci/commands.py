"""Parsing the arguments of the UCI commands `position` and `go`, for the engine in `server.py`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import chess

from chessmill.errors import InputError
from chessmill.play.player import UNBOUNDED, Limits

_NUMBERS = ("wtime", "btime", "winc", "binc", "movestogo", "depth", "nodes", "mate", "movetime")
_KEYWORDS = (*_NUMBERS, "searchmoves", "ponder", "infinite")
_LARGEST = 10**12  # larger numbers are clamped
_OVERHEADS_KEPT = 5  # time is kept back for the overhead of this many moves


def _legal_move(board: chess.Board, uci: str) -> chess.Move | None:
    try:
        return board.parse_uci(uci) or None
    except ValueError:
        return None


def read_position(words: Sequence[str]) -> chess.Board:
    """Return the game that the words after `position` describe. Raises `InputError` if any part is invalid."""
    start = list(itertools.takewhile("moves".__ne__, words))
    if start != ["startpos"] and start[:1] != ["fen"]:
        raise InputError("position takes startpos or fen FEN, and then moves")
    try:
        board = chess.Board(" ".join(start[1:])) if start[0] == "fen" else chess.Board()
    except ValueError as error:
        raise InputError(f"the FEN cannot be read: {error}") from error
    board.castling_rights = board.clean_castling_rights()  # typed FENs often keep the rights of a rook that has gone
    if not board.is_valid():
        raise InputError(f"{' '.join(start[1:])} is not a possible position of standard chess")
    for uci in words[len(start) + 1 :]:
        if not (move := _legal_move(board, uci)):
            raise InputError(f"{uci} is not a legal move in {board.fen()}")
        board.push(move)
    return board


@dataclass
class Go:
    """The arguments of a `go` command. `unread` holds the words that could not be understood."""

    numbers: dict[str, int] = field(default_factory=dict)
    moves: list[str] = field(default_factory=list)
    ponder: bool = False
    infinite: bool = False
    unread: list[str] = field(default_factory=list)

    @property
    def waits(self) -> bool:
        """Whether `bestmove` is held back until `stop` or `ponderhit`."""
        return self.ponder or self.infinite

    def limits(self, board: chess.Board, overhead: float, waited: float) -> Limits:
        """Convert the arguments to the limits of the side to move.

        Args:
            board: The position to search.
            overhead: The seconds that each move loses between the engine and the GUI.
            waited: The seconds that have passed since the command arrived.
        """
        moves = tuple(move for uci in self.moves if (move := _legal_move(board, uci)))
        if self.waits:
            return Limits(nodes=UNBOUNDED, moves=moves)
        given = self.numbers.get
        own, other = "wb" if board.turn == chess.WHITE else "bw"
        clock = given(f"{own}time", given(f"{other}time"))
        fixed = given("movetime")
        depth = given("depth", 2 * mate if (mate := given("mate")) else None)
        nodes = given("nodes")
        return Limits(
            depth=None if depth is None else max(depth, 1),
            nodes=None if nodes is None else max(nodes, 1),
            seconds=None if fixed is None else max(fixed / 1000 - overhead, 0),
            clock=None if clock is None else max(clock / 1000 - _OVERHEADS_KEPT * overhead - waited, 0),
            increment=max(self.numbers.get(f"{own}inc", 0) / 1000 - overhead, 0),
            moves_to_go=max(self.numbers.get("movestogo", 0), 0) or None,
            moves=moves,
        )


def read_go(words: Sequence[str]) -> Go:
    """Parse the words after `go`. Words that cannot be understood are collected, and never raise an error."""
    go = Go(ponder="ponder" in words, infinite="infinite" in words)
    keyword = ""
    for word in words:
        if word in _KEYWORDS:
            keyword = word
        elif keyword == "searchmoves":
            go.moves.append(word)
        else:
            try:
                if keyword not in _NUMBERS:
                    raise ValueError
                go.numbers[keyword] = max(-_LARGEST, min(int(float(word)), _LARGEST))
            except (ValueError, OverflowError):
                go.unread.append(word)
            keyword = ""
    return go
