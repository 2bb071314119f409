"""The `sample` stage: splitting games into training, validation and test sets, and writing positions from them.

`choose` decides which positions to take. This module builds their rows, and packs them into files of a useful size.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from chessmill.board.fen import read_positions
from chessmill.board.hashing import position_hashes
from chessmill.board.jit import Array
from chessmill.dataset.choose import PartChoice, choose
from chessmill.dataset.choose_mix import SourceChoice, choose_mix
from chessmill.dataset.config import CANDIDATES, SPLITS, SampleConfig
from chessmill.dataset.pools import open_pool
from chessmill.errors import InputError
from chessmill.executors.base import Executor
from chessmill.games.mix import SOURCE_COLUMN, mix_of, naming_part, part_of
from chessmill.storage.manifest import Manifest, Part, write_manifest
from chessmill.storage.parquet import part_name, read_part, write_part
from chessmill.storage.spill import spill_folder
from chessmill.storage.work import Piece, resume_piece

_PART_ROWS = 400_000  # the most rows per file, and so the most that a later stage's worker holds at once
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class _Task:
    index: int  # among the shards of all sources
    choice: PartChoice
    extra_columns: Sequence[str]
    work: Path


def _write_rows(task: _Task) -> Piece:
    def build() -> Piece:
        pool = open_pool(task.choice.part)
        parts = []
        for split, chosen in task.choice.rows(pool).items():
            for number, some in enumerate(np.array_split(chosen, len(chosen) // _PART_ROWS + 1)):
                if len(some):
                    rows = pool.rows(some, task.extra_columns)
                    if source := part_of(task.choice.part):
                        rows = rows.append_column(SOURCE_COLUMN, pa.repeat(source, len(rows)))
                    name = part_name(SPLITS[split], task.index, f"-{number}.parquet")
                    parts.append(write_part(rows, task.work / "pieces", name))
        return Piece(parts, {})

    return resume_piece(task.work / "receipts" / f"{task.index}.json", task.work / "pieces", build)


def _groups(pieces: list[Part]) -> Iterator[list[Part]]:
    """Group consecutive files that fit into one. A small sample of many games would otherwise be many tiny files."""
    group: list[Part] = []
    rows = 0
    for piece in pieces:
        if group and rows + piece.rows > _PART_ROWS:
            yield group
            group = []
            rows = 0
        group.append(piece)
        rows += piece.rows
    if group:
        yield group


def _merge(task: tuple[list[Part], Path, str]) -> Part:
    pieces, out, name = task
    if len(pieces) == 1:
        return pieces[0].link(out, name)
    return write_part(pa.concat_tables(map(read_part, pieces)), out, name)


def _test_positions(dataset: Manifest | None) -> Array:
    parts = dataset.parts("test") if dataset else []
    hashes = [position_hashes(read_positions(read_part(part, ["fen"])["fen"])) for part in parts]
    return np.unique(np.concatenate([np.empty(0, np.uint64), *hashes]))


def _require_player(games: Sequence[Part], player: str) -> None:
    """Raise `InputError` if `player` has no game, and suggest the most frequent names."""
    frequent = Counter[str]()
    for part in games:
        table = read_part(part, ["white", "black"])
        names = Counter(filter(None, table["white"].to_pylist() + table["black"].to_pylist()))
        if player.lower() in map(str.lower, names):
            return
        frequent.update(dict(names.most_common(_NAMES_SHOWN)))
    likeliest = ", ".join(repr(name) for name, _ in frequent.most_common(_NAMES_SHOWN)) or "not named"
    raise InputError(
        f"sample.side is {player!r}, who is in no game that `filter` kept; frequent players are {likeliest}"
    )


def _explain_empty(chosen: SourceChoice) -> InputError:
    """Return the error for a source that gives no training row."""
    games = [choice.part for choice in chosen.choices if choice.part.name.startswith("games/")]
    if chosen.config.player and games:
        _require_player(games, chosen.config.player)
    dropped = chosen.dropped
    causes = [f"sample.{key} ruled out {dropped[key]:,}" for key in ("side", "min_ply", "require_eval") if dropped[key]]
    cause = ", ".join(causes) or "every game fell in validation or test; use more games, or lower their shares"
    return InputError(f"no position is left for training: {cause}")


def _caps(config: SampleConfig, chosen: Mapping[str, SourceChoice], drawn: Mapping[str, int]) -> Iterator[str]:
    """Yield a sentence for each limit that cut the training rows. `drawn` has their number for each source."""
    if left_out := sum(found.dropped["max_rows"] for found in chosen.values()):
        limit = "sample.max_rows" if config.max_rows else "the weights of source.parts"
        yield f"{limit} kept {sum(drawn.values()):,} training positions and left out {left_out:,}"
    for name, found in chosen.items():
        if name and config.max_rows and drawn[name] < (wanted := found.config.max_drawn or 0):
            yield f"{name} has only {drawn[name]:,} of the {wanted:,} positions that its weight asks for; add games"


def sample(
    source: Manifest,
    out: Path,
    config: SampleConfig,
    executor: Executor,
    work: Path,
    *,
    keep_out: Manifest | None = None,
    extra_columns: Sequence[str] = (),
) -> dict[str, Any]:
    """Write the three splits to `out`.

    Args:
        source: The filtered games or imported positions. If they are a mix, each row gets the column `source`.
        out: The output folder.
        config: The sampling settings.
        executor: Runs one task per shard.
        work: The folder for partial results, so that a killed run can resume.
        keep_out: A dataset whose test positions must stay out of the training and validation sets.
        extra_columns: More columns of the games table to copy to each row.

    Returns:
        The report, with the size of each split and how many positions were left out for each reason.

    Raises:
        InputError: If no position is left for training, or none of one part of a mix.
    """
    reserved = _test_positions(keep_out)
    with spill_folder(work) as spill:
        if mix_of(source):
            chosen = choose_mix(source, config, reserved, executor, spill)
        else:
            chosen = {"": SourceChoice(config, *choose(source.all_parts, config, reserved, executor, spill))}
        choices = [choice for found in chosen.values() for choice in found.choices]
        tasks = [_Task(index, choice, extra_columns, work) for index, choice in enumerate(choices)]
        written = executor.map(_write_rows, tasks, "Sampling")
    drawn = Counter[str]()
    for choice, piece in zip(choices, written, strict=True):
        drawn[part_of(choice.part)] += sum(part.rows for part in piece.parts if part.name.startswith("train/"))
    for name, found in chosen.items():
        if not drawn[name]:
            with naming_part(name):
                raise _explain_empty(found)
    pieces = Manifest(work / "pieces", "positions", [part for piece in written for part in piece.parts])
    merges = [
        (group, out, part_name(split, index))
        for split in SPLITS
        for index, group in enumerate(_groups(pieces.parts(split)))
    ]
    details = dict(source.details)
    if any(found.config.mistake_candidates > 1 for found in chosen.values()):
        details[CANDIDATES] = {name: found.config.mistake_candidates for name, found in chosen.items()}
    manifest = write_manifest(out, "positions", executor.map(_merge, merges, "Packing"), details)
    rows = {split: manifest.rows(split) for split in SPLITS}
    dropped = sum((found.dropped for found in chosen.values()), Counter[str]())
    return {
        "rows_in": sum(rows.values()) + dropped.total(),
        "rows_out": sum(rows.values()),
        **{f"{split}_rows": count for split, count in rows.items()},
        "dropped": dict(sorted(dropped.items())),
        "caps": list(_caps(config, chosen, drawn)),
    }
