"""Group the counted games into arms, the choices that the openings study compares.

An arm is a named opening, a family of openings such as the Sicilian Defense, or one move after a given line.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import chess
import numpy as np
import pyarrow as pa

from chessmill.board.jit import Array
from chessmill.board.moves import UCI_OF_CODE
from chessmill.openings.config import OpeningsConfig
from chessmill.openings.examples import sample_examples, usual_moves
from chessmill.openings.tally import FOLDS, NO_GAMES, Record, Tally


@dataclass(frozen=True)
class Arms:
    """All arms, including rare ones, with the most played first. Results are from the side of `colour`."""

    kind: str  # openings, families or moves
    colour: str
    labels: list[str]
    folds: Array  # the wins, draws and losses in each fold of the games, of shape [arms, folds, 3]
    edges: list[int | None]  # for each arm, how far `colour` was rated above the opponent on average

    @property
    def outcomes(self) -> Array:
        return np.asarray(self.folds.sum(axis=1))


def san(board: chess.Board, code: int) -> str:
    return board.san(chess.Move.from_uci(UCI_OF_CODE[code]))


def grouped(records: Iterable[tuple[str, Record]]) -> dict[str, Record]:
    """Add up the records that share a label, and sort the labels by their number of games, largest first."""
    sums: dict[str, Record] = {}
    for label, record in records:
        sums[label] = sums.get(label, NO_GAMES) + record
    return dict(sorted(sums.items(), key=lambda item: (-item[1].games, item[0])))


def _family(name: str) -> str:
    """`Sicilian Defense` for `Sicilian Defense: Closed`, and `Indian Game` for `Indian Game #2`."""
    return re.split(r"[:,|]| #\d", name)[0].strip() or name


def choose_arms(tally: Tally, config: OpeningsConfig) -> Arms:
    """Build the kind of arms that `config` asks for, resolving its `auto` settings."""
    board = config.board()
    kind = config.arms
    named = {name: record for name, record in tally.openings.items() if name is not None}
    if kind == "auto":
        mostly_named = sum(record.games for record in named.values()) > tally.openings.get(None, NO_GAMES).games
        kind = "openings" if mostly_named and not board.move_stack else "moves"
    if kind == "moves":
        records = grouped((san(board, code), record) for code, record in tally.next_moves.items() if code is not None)
    else:
        records = grouped((_family(name) if kind == "families" else name, record) for name, record in named.items())
    colour = config.colour if config.colour != "auto" else chess.COLOR_NAMES[board.turn or kind != "moves"]
    return arms_of(kind, colour, records)


def arms_of(kind: str, colour: str, records: Mapping[str, Record]) -> Arms:
    """Build arms from each label's results, seen from the side of `colour`."""
    sign = 1 if colour == "white" else -1
    folds = np.array([record.outcomes for record in records.values()], np.int64).reshape(-1, FOLDS, 3)
    edges = [round(sign * record.edge / record.rated) if record.rated else None for record in records.values()]
    return Arms(kind, colour, list(records), folds[..., ::sign], edges)


def arm_moves(tally: Tally, kind: str, labels: Iterable[str]) -> dict[str, str]:
    """The usual moves of the named openings or the families with these labels. Arms that are moves need none."""
    rows: dict[str, list[int]] = {}
    for row, name in enumerate(tally.examples["name"].to_pylist()):
        rows.setdefault(_family(name) if kind == "families" else name, []).append(row)
    found = {}
    for label in labels if kind != "moves" else ():
        # A family's sample is drawn again from those of its openings, so that each counts by its number of games.
        examples = tally.examples.take(rows[label])
        found[label] = usual_moves(sample_examples(examples.set_column(0, "name", pa.repeat(label, len(examples)))))
    return found
