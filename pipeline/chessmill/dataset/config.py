"""The settings of the `sample` stage, which chooses positions, and of the `shard` stage, which shuffles them."""

from dataclasses import dataclass

from chessmill.errors import require, require_at_least, require_choice

SPLITS = ("train", "validation", "test")
CANDIDATES = "mistake_candidates"  # the detail of a sample's manifest that has this setting for each source
MAX_RATING = 4000  # the highest rating at which a model can be asked to play


def require_rating(rating: int | None) -> None:
    """Raise `ConfigError` unless `rating` is None or one at which a model can be asked to play."""
    require(rating is None or 0 < rating <= MAX_RATING, f"the rating is {rating}; give 1 to {MAX_RATING}")


@dataclass
class SampleConfig:
    """Which positions to take from the games, and how to split them into training, validation and test sets."""

    max_rows: int | None = None  # the limit on training rows
    seed: int = 0  # the seed for choosing the training rows
    side: str = "both"  # whose moves to keep: both, winner, or a player's name (an @ before it is ignored)
    dedupe: str = "none"  # keep one row per position, or per position and move: none, position or position_move
    sharp_weight: float = 1.0  # with `max_rows`, how many times likelier a combination's first position is chosen
    min_ply: int = 0  # skip this many half-moves at the start of each game
    require_eval: bool = False  # keep only the positions that have an evaluation in their game
    split: str = "hash"  # hash, or date to hold out the latest games
    drop_seen: bool = True  # drop validation and test positions that also occur in a training game
    validation_share: float = 0.02  # the share of the games to hold out
    test_share: float = 0.02
    validation_rows: int = 2000  # how many rows to draw from those games, before drop_seen applies
    test_rows: int = 2000
    held_out_seed: int = 0  # the seed for splitting the games and for choosing the validation and test rows
    # Label this many positions for each training row, and keep those where the played move gave most away.
    mistake_candidates: int = 1

    def __post_init__(self) -> None:
        require_at_least(1, "sample", max_rows=self.max_rows, sharp_weight=self.sharp_weight)
        require_at_least(1, "sample", mistake_candidates=self.mistake_candidates)
        for key in ("seed", "min_ply", "validation_rows", "test_rows", "held_out_seed"):
            require_at_least(0, "sample", **{key: getattr(self, key)})
        require_at_least(0, "sample", validation_share=self.validation_share, test_share=self.test_share)
        require(
            self.validation_share + self.test_share < 1,
            "sample.validation_share and sample.test_share leave no games for training; their sum must be under 1",
        )
        require_choice("sample.dedupe", self.dedupe, ("none", "position_move", "position"))
        require_choice("sample.split", self.split, ("hash", "date"))
        require(self.player != "", "sample.side names no player; add sample.side=NAME, as the games spell it")

    @property
    def max_drawn(self) -> int | None:
        """The limit on the training rows that `sample` writes, of which `shard` may keep only the mistakes."""
        return self.max_rows and self.max_rows * self.mistake_candidates

    @property
    def player(self) -> str | None:
        """The player whom `side` names, or None if it is `both` or `winner`."""
        return None if self.side in ("both", "winner") else self.side.strip().lstrip("@")


@dataclass
class ShardConfig:
    """How to shuffle the dataset into Parquet files."""

    rows: int = 500_000  # the approximate number of rows per shard; a worker holds one shard in memory
    seed: int = 0  # the seed of the shuffle

    def __post_init__(self) -> None:
        require_at_least(1, "shard", rows=self.rows)
        require_at_least(0, "shard", seed=self.seed)
