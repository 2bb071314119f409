"""One position's label, as a teacher gives it and the label store keeps it."""

from collections.abc import Mapping
from typing import NamedTuple

from chessmill.board.moves import CODE_OF_UCI
from chessmill.board.scores import MATE
from chessmill.errors import InputError


class Label(NamedTuple):
    """The scores of some or all of a position's legal moves."""

    position: str  # the first four fields of the FEN
    depth: int  # of the search, or 0 for none
    scored_moves: list[int]  # move codes, best first
    scores: list[int]  # for the side to move, encoded as in `board.scores`

    @classmethod
    def from_scores(cls, position: str, scores: Mapping[str, float], depth: int = 0) -> "Label":
        """Make a label from the scores of moves.

        Args:
            position: The first four fields of the FEN.
            scores: Centipawns for the side to move, by move in UCI notation. For a mate use `board.scores.mate_score`.
            depth: The depth of the search that found them.

        Raises:
            InputError: There is no move, a move is illegal, or a score is out of range.

        >>> Label.from_scores("4k3/8/8/8/8/8/4P3/4K3 w - -", {"e2e3": 40, "e2e4": 55}).scores
        [55, 40]
        """
        import chess

        legal = {move.uci() for move in chess.Board(position).legal_moves}
        if not scores:
            raise InputError(f"the teacher scored no move in {position}")
        for move, score in scores.items():
            if move not in legal:
                raise InputError(f"the teacher scored {move!r}, which is not a legal move in UCI in {position}")
            if not abs(score) <= MATE:
                raise InputError(f"the teacher gave {move} the score {score} in {position}; the limit is {MATE}")
        ranked = sorted(scores, key=lambda move: -scores[move])
        return cls(position, depth, [CODE_OF_UCI[move] for move in ranked], [round(scores[move]) for move in ranked])


class ValuedLabel(NamedTuple):
    """A `Label` for a teacher that scores the position itself, instead of giving it the best move's score."""

    position: str
    depth: int
    scored_moves: list[int]
    scores: list[int]
    value: int


AnyLabel = Label | ValuedLabel  # a teacher gives the same kind for every position
