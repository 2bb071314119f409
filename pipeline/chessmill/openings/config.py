"""The settings of the openings study."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from chessmill.errors import ConfigError, require, require_at_least, require_choice

if TYPE_CHECKING:
    import chess


@dataclass
class OpeningsConfig:
    """What the study compares, and how. An arm is one of the choices compared, and a pull tries an arm once.

    Except for `min_games` and `keep_duplicates`, the defaults follow the paper "Finding the best opening in chess
    with multi-armed bandit algorithm".
    """

    names: str | None = None  # a table of opening names and their moves, used instead of the games' Opening tags
    arms: str = "auto"  # openings, families or moves; auto is openings if most games have a name and there is no line
    line: str = ""  # compare only games that start with these moves, such as 1. e4 c5
    colour: str = "auto"  # whose results count: white or black; auto is the side to move for moves, else White
    min_elo: int | None = None  # applies to both players
    max_elo: int | None = None
    max_elo_gap: int | None = None  # the largest rating difference between the two players
    keep_duplicates: bool = False
    min_games: int = 10  # an arm with fewer games is left out
    pulls: int = 10_000
    runs: int = 10
    test_periods: list[int] = field(
        default_factory=lambda: [300, 2000]
    )  # how many pulls A/B testing explores for; one simulation each
    epsilons: list[float] = field(default_factory=lambda: [0.1, 0.02])
    seed: int = 0
    figures: bool = True  # whether the figures are also saved as PNG files
    enabled: bool = False  # whether a project's runs do the study; `chessmill openings` ignores it

    def __post_init__(self) -> None:
        require_choice("openings.arms", self.arms, ("auto", "openings", "families", "moves"))
        require_choice("openings.colour", self.colour, ("auto", "white", "black"))
        require_at_least(0, "openings", min_elo=self.min_elo, max_elo_gap=self.max_elo_gap, seed=self.seed)
        require_at_least(self.min_elo or 0, "openings", max_elo=self.max_elo)
        require_at_least(1, "openings", min_games=self.min_games, pulls=self.pulls, runs=self.runs)
        require_at_least(1, "openings", test_periods=min(self.test_periods, default=None))
        for epsilon in self.epsilons:
            require(0 <= epsilon <= 1, f"openings.epsilons has {epsilon}; each must be from 0 to 1")
        if self.line:
            self.board()

    def board(self) -> "chess.Board":
        """The board after the moves of `line`. Raises `ConfigError` if one of them is not legal."""
        import chess

        board = chess.Board()
        for word in re.sub(r"(?<![\w-])\d+(\.+|…)|[!?,]", " ", self.line).split():
            try:
                move = board.parse_san(word)
            except ValueError:
                move = chess.Move.null()
            if not move:
                place = f"{'White' if board.turn else 'Black'}'s move {board.fullmove_number}"
                raise ConfigError(
                    f"openings.line has {word!r}, which is not one legal move as {place}; write the line from the"
                    " start, as in '1. e4 c5'"
                )
            board.push(move)
        return board
