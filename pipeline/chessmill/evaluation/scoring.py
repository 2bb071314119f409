"""Scoring any player on a fixed test set, in the report format of the `evaluate` stage.

The stage and the command `chessmill evaluate` both build their reports from the sections here.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from chessmill.dataset.shard import hash_of_test_rows
from chessmill.evaluation.held_out import HeldOut, score_choices, score_split
from chessmill.evaluation.outcomes import pack_outcomes
from chessmill.evaluation.puzzles import puzzle_report, solve_puzzles
from chessmill.evaluation.strength import climb_ladder, ladder_rating
from chessmill.games.tables.puzzles import Puzzle, read_puzzles
from chessmill.play.kinds import PlayerKind
from chessmill.play.player import Player
from chessmill.play.policy import PolicyPlayer
from chessmill.storage.files import checksum, digest_of
from chessmill.storage.manifest import Manifest

Report: TypeAlias = dict[str, Any]

# The measures whose outcome on each row is kept, so that two runs can be compared row by row.
_PAIRED = ("best_move_accuracy", "played_move_accuracy", "win_probability_lost")


def held_out_section(test: HeldOut, test_hash: str) -> Report:
    """Return the report's keys for a dataset's test split."""
    outcomes = [
        {"metric": name, "items": pack_outcomes(test.outcomes[name])} for name in _PAIRED if name in test.outcomes
    ]
    return {
        "test_hash": test_hash,
        "test": test.overall,
        "test_phases": test.phases,
        "calibration": test.calibration,
        "outcomes": outcomes,
    }


def puzzle_section(player: Player, puzzles: Sequence[Puzzle], file_checksum: str, skipped: int) -> Report:
    """Solve puzzles, and return the report's keys for them."""
    solved = solve_puzzles(player, puzzles)
    found = puzzle_report(puzzles, solved)
    return {
        "puzzles": len(puzzles),
        "puzzles_skipped": skipped,
        "puzzles_hash": file_checksum,
        "puzzle_accuracy": found["accuracy"],
        "puzzle_rating": found["rating"],
        "puzzle_bands": found["bands"],
        "puzzle_themes": found["themes"],
        "outcomes": [{"metric": "puzzle_accuracy", "items": pack_outcomes(solved)}],
    }


def ladder_section(player: Player, games: int, seed: int) -> Report:
    """Play the ladder, and return the report's keys for it."""
    levels = climb_ladder(player, games, seed)
    rating = ladder_rating(levels)
    return {"ladder": levels} | ({"ladder_rating": rating} if rating else {})


def joined(sections: Sequence[Report]) -> Report:
    """Merge sections into one report, which ends with all their `outcomes`."""
    report = {key: value for section in sections for key, value in section.items() if key != "outcomes"}
    return report | {"outcomes": [outcome for section in sections for outcome in section.get("outcomes", [])]}


@dataclass(frozen=True)
class TestSet:
    """What several players are scored on. Each part is optional.

    Attributes:
        dataset: A dataset, whose test split is used.
        puzzles: A puzzle file in Lichess's format.
        skip_puzzles: How many puzzles to skip at the start of the file.
        max_puzzles: The most puzzles to score.
        ladder_games: The number of games against each level of the ladder.
        seed: The seed of the ladder's openings.
    """

    dataset: Manifest | None = None
    puzzles: Path | None = None
    skip_puzzles: int = 0
    max_puzzles: int | None = 10_000
    ladder_games: int = 0
    seed: int = 0

    @functools.cached_property
    def test_hash(self) -> str:
        return hash_of_test_rows(self.dataset) if self.dataset else ""

    @functools.cached_property
    def puzzles_hash(self) -> str:
        return checksum(self.puzzles) if self.puzzles else ""

    @functools.cached_property
    def chosen_puzzles(self) -> list[Puzzle]:
        return read_puzzles(self.puzzles, self.max_puzzles, self.skip_puzzles) if self.puzzles else []

    @property
    def id(self) -> str:
        """A short hash of the content, which does not depend on where the files are."""
        puzzles = self.puzzles and [self.puzzles_hash, self.skip_puzzles, len(self.chosen_puzzles)]
        return digest_of([self.test_hash, puzzles, self.ladder_games and [self.ladder_games, self.seed]])[:8]

    @property
    def title(self) -> str:
        """The set in words."""
        parts = []
        if self.dataset:
            parts.append(f"{self.dataset.rows('test'):,} test positions of {self.dataset.folder}")
        if self.puzzles:
            last = self.skip_puzzles + len(self.chosen_puzzles)
            parts.append(f"puzzles {self.skip_puzzles + 1:,} to {last:,} of {self.puzzles.name}")
        if self.ladder_games:
            parts.append(f"{self.ladder_games:,} games per ladder level")
        return "; ".join(parts)


def score_player(kind: PlayerKind, test_set: TestSet) -> Report:
    """Score a player on a test set.

    A model with no options is scored exactly as the `evaluate` stage scores it, losses included. Any other player is
    asked for its move and its value in each position.

    Args:
        kind: The player, from `describe_player`.
        test_set: The positions, puzzles and games.

    Returns:
        A report with the keys of the `evaluate` stage, for the parts that the set has.
    """
    model = kind.plain_model()
    with PolicyPlayer(model, name=kind.name) if model else kind.open() as player:
        sections: list[Report] = [{"search": player.searches}]
        if dataset := test_set.dataset:
            test = score_split(model, dataset, "test") if model else score_choices(player, dataset, "test")
            sections.append(held_out_section(test, test_set.test_hash))
        if puzzles := test_set.chosen_puzzles:
            sections.append(puzzle_section(player, puzzles, test_set.puzzles_hash, test_set.skip_puzzles))
        if test_set.ladder_games:
            sections.append(ladder_section(player, test_set.ladder_games, test_set.seed))
    return joined(sections)
