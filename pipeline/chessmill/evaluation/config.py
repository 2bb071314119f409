"""The settings of the `evaluate` stage, which `conf/evaluate/default.yaml` fills in."""

from dataclasses import dataclass, field

from chessmill.errors import require, require_at_least


@dataclass
class EvaluateConfig:
    dataset: str | None = None  # another run's dataset folder, whose test split is scored in place of this run's
    puzzles: str | None = None  # a Lichess puzzle CSV, its URL, or `lichess` for the whole database
    skip_puzzles: int = 0  # puzzles to skip at the start of the file, such as those used to choose settings
    max_puzzles: int | None = 10_000  # the most puzzles to score
    games: int = 100  # games against the random mover and against each of `opponents`, with colours alternating
    ladder_games: int = 0  # games against each level of the Stockfish ladder, which give the model a rating
    avoid_repetition: bool = True  # avoid moves that repeat a position, unless the model stands worse
    seed: int = 0  # the seed of the random mover and of the openings
    opponents: list[str] = field(default_factory=list)  # more players to play, described as for `chessmill match`

    def __post_init__(self) -> None:
        require_at_least(1, "evaluate", max_puzzles=self.max_puzzles)
        require_at_least(0, "evaluate", games=self.games, seed=self.seed)
        require_at_least(0, "evaluate", skip_puzzles=self.skip_puzzles, ladder_games=self.ladder_games)
        require(self.ladder_games % 2 == 0, "evaluate.ladder_games must be even, as each opening is played twice")
        require(
            not self.opponents or (self.games > 0 and self.games % 2 == 0),
            f"evaluate.games is {self.games}; evaluate.opponents needs an even number, as each opening is played twice",
        )
