"""Choosing the rows of a mixed source: each part gives its share, and nothing leaks from one part to another.

Each part holds out the rows that it would hold out alone. The training rows of all parts are then chosen from what
shares no position and no game with any of those. So a part that gives only training rows leaves the validation and test
sets as they were, and runs with and without it can be compared.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from chessmill.board.jit import Array
from chessmill.dataset.choose import Footprint, PartChoice, choose
from chessmill.dataset.config import SampleConfig
from chessmill.dataset.pools import TEST, TRAIN, VALIDATION, open_pool
from chessmill.executors.base import Executor
from chessmill.games.mix import MixPart, mix_of, naming_part, part_of
from chessmill.storage.manifest import Manifest


@dataclass(frozen=True)
class SourceChoice:
    """The rows that were chosen from one source."""

    config: SampleConfig  # with the source's own settings, and its share of the rows
    choices: list[PartChoice]
    dropped: Counter[str]


def _divide(total: int, weights: Mapping[str, float]) -> dict[str, int]:
    """Divide a number of rows in proportion to weights. The largest remainders are rounded up.

    >>> _divide(10, {"a": 1, "b": 1, "c": 1})
    {'a': 4, 'b': 3, 'c': 3}
    """
    exact = {name: total * weight / sum(weights.values()) for name, weight in weights.items()}
    rows = {name: math.floor(share) for name, share in exact.items()}
    for name in sorted(rows, key=lambda name: rows[name] - exact[name])[: total - sum(rows.values())]:
        rows[name] += 1
    return rows


def _own_configs(mix: Mapping[str, MixPart], config: SampleConfig) -> dict[str, SampleConfig]:
    """Return each part's settings. The parts that do not set their own number of held-out rows share the run's."""
    settings = {name: dict(part.sample) for name, part in mix.items()}
    for key in ("validation_rows", "test_rows"):
        sharing = {name: part.weight for name, part in mix.items() if key not in part.sample}
        for name, rows in _divide(getattr(config, key), sharing).items():
            settings[name][key] = rows
    configs = {}
    for name, own in settings.items():
        with naming_part(name):
            configs[name] = replace(config, **own)
    return configs


def _inspect(choice: PartChoice) -> tuple[int, dict[int, Footprint]]:
    """Return the number of a shard's training rows, and the footprints of its held-out rows."""
    pool = open_pool(choice.part)
    rows = choice.rows(pool)
    return len(rows[TRAIN]), {split: Footprint.of(pool, rows[split]) for split in (VALIDATION, TEST)}


def _apart_from_test(task: tuple[PartChoice, Footprint]) -> PartChoice:
    """Leave out the validation rows that share a position or a game with the test rows of any part."""
    choice, test = task
    rows = choice.held_out[VALIDATION]
    if len(rows):
        rows = rows[~test.touches(open_pool(choice.part), choice.config.drop_seen)[rows]]
    return replace(choice, held_out=choice.held_out | {VALIDATION: rows})


def choose_mix(
    source: Manifest, config: SampleConfig, reserved: Array, executor: Executor, spill: Path
) -> dict[str, SourceChoice]:
    """Choose the rows of each part of a mix, by name. `choose` describes the arguments.

    The weights divide `max_rows`, and a part that has too few positions gives all that it has. Without `max_rows`, the
    sample is the largest one that has the weights' shares.
    """
    mix = mix_of(source)
    configs = _own_configs(mix, config)

    def choose_part(name: str, max_rows: int | None, barred: Footprint | None) -> SourceChoice:
        own = replace(configs[name], max_rows=max_rows)
        shards = [shard for shard in source.all_parts if part_of(shard) == name]
        (spill / name).mkdir(exist_ok=True)
        with naming_part(name):
            return SourceChoice(own, *choose(shards, own, reserved, executor, spill / name, barred))

    # The first pass finds the held-out rows. It counts the training rows only if no limit says how many to take.
    held_out: list[dict[int, Footprint]] = []
    totals = []  # for each part, the size of the training set in which it would give all its rows
    for name, part in mix.items():
        alone = choose_part(name, 1 if config.max_rows else None, None)
        counts, footprints = zip(*executor.map(_inspect, alone.choices, "Listing held-out rows"), strict=True)
        held_out += footprints
        share = part.weight / sum(other.weight for other in mix.values())
        totals.append(round(sum(counts) / alone.config.mistake_candidates / share))
    test = Footprint.union([footprints[TEST] for footprints in held_out])
    barred = Footprint.union([test, *(footprints[VALIDATION] for footprints in held_out)])

    chosen = {}
    weights = {name: part.weight for name, part in mix.items()}
    for name, rows in _divide(config.max_rows or min(totals), weights).items():
        found = choose_part(name, max(rows, 1), barred)
        apart = executor.map(_apart_from_test, [(choice, test) for choice in found.choices], "Checking for leaks")
        for before, after in zip(found.choices, apart, strict=True):
            found.dropped["held_out_overlap"] += len(before.held_out[VALIDATION]) - len(after.held_out[VALIDATION])
        chosen[name] = SourceChoice(found.config, apart, +found.dropped)
    return chosen
