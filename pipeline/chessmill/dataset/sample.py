"""The `sample` stage: splitting games into training, validation and test sets, and writing positions from them.

`choose` decides which positions to take. This module builds their rows, and packs them into files of a useful size.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from chessmill.board.fen import read_positions
from chessmill.board.hashing import position_hashes
from chessmill.board.jit import Array
from chessmill.dataset.choose import PartChoice, choose
from chessmill.dataset.config import SPLITS, SampleConfig
from chessmill.dataset.pools import open_pool
from chessmill.errors import InputError
from chessmill.executors.base import Executor
from chessmill.storage.manifest import Manifest, Part, write_manifest
from chessmill.storage.parquet import part_name, read_part, write_part
from chessmill.storage.spill import spill_folder
from chessmill.storage.work import Piece, resume_piece

_PART_ROWS = 400_000  # the most rows per file, and so the most that a later stage's worker holds at once
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class _Task:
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
                    name = part_name(SPLITS[split], task.choice.index, f"-{number}.parquet")
                    parts.append(write_part(pool.rows(some, task.extra_columns), task.work / "pieces", name))
        return Piece(parts, {})

    return resume_piece(task.work / "receipts" / f"{task.choice.index}.json", task.work / "pieces", build)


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
        source: The filtered games or imported positions.
        out: The output folder.
        config: The sampling settings.
        executor: Runs one task per shard.
        work: The folder for partial results, so that a killed run can resume.
        keep_out: A dataset whose test positions must stay out of the training and validation sets.
        extra_columns: More columns of the games table to copy to each row.

    Returns:
        The report, with the size of each split and how many positions were left out for each reason.

    Raises:
        InputError: If no position is left for training.
    """
    with spill_folder(work) as spill:
        choices, dropped = choose(source.all_parts, config, _test_positions(keep_out), executor, spill)
        written = executor.map(_write_rows, [_Task(choice, extra_columns, work) for choice in choices], "Sampling")
    pieces = Manifest(work / "pieces", "positions", [part for piece in written for part in piece.parts])
    if not pieces.rows("train"):
        if config.player and source.parts("games"):
            _require_player(source.parts("games"), config.player)
        causes = [
            f"sample.{key} ruled out {dropped[key]:,}" for key in ("side", "min_ply", "require_eval") if dropped[key]
        ]
        cause = ", ".join(causes) or "every game fell in validation or test; use more games, or lower their shares"
        raise InputError(f"no position is left for training: {cause}")
    merges = [
        (group, out, part_name(split, index))
        for split in SPLITS
        for index, group in enumerate(_groups(pieces.parts(split)))
    ]
    manifest = write_manifest(out, "positions", executor.map(_merge, merges, "Packing"))
    rows = {split: manifest.rows(split) for split in SPLITS}
    cut = f"sample.max_rows kept {rows['train']:,} training positions and left out {dropped['max_rows']:,}"
    return {
        "rows_in": sum(rows.values()) + dropped.total(),
        "rows_out": sum(rows.values()),
        **{f"{split}_rows": count for split, count in rows.items()},
        "dropped": dict(sorted(dropped.items())),
        "caps": [cut] if dropped["max_rows"] else [],
    }
