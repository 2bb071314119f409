"""Ingesting the parts of a mixed source, each with its own settings, into one folder."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from chessmill.executors.base import Executor
from chessmill.games.ingest import ingest
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.ingest_output import REJECTED, REPORT, TABLES
from chessmill.games.mix import MixPart, mix_details, naming_part
from chessmill.storage.files import remove, write_json
from chessmill.storage.inputs import InputFile
from chessmill.storage.manifest import read_manifest, write_manifest
from chessmill.storage.parquet import part_name
from chessmill.storage.spill import spill_folder


def _joined(reports: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Add up the parts' reports."""
    joined: dict[str, Any] = {}
    for key in (*TABLES, "rejected"):
        joined[key] = sum(report.get(key, 0) for report in reports.values())
    for key in ("reasons", "repaired"):
        joined[key] = dict(sum((Counter(report.get(key)) for report in reports.values()), Counter[str]()))
    for key in ("files", "skipped"):
        joined[key] = [item for report in reports.values() for item in report[key]]
    for key in ("caps", "notes"):
        joined[key] = [f"in {name}, {text}" for name, report in reports.items() for text in report.get(key, [])]
    return joined


def ingest_mix(
    files: Mapping[str, Sequence[InputFile]],
    mix: Mapping[str, MixPart],
    out: Path,
    config: IngestConfig,
    executor: Executor,
    work: Path,
    code: str = "",
) -> dict[str, Any]:
    """Read each part's `files` into `out/games/NAME` or `out/positions/NAME`. `ingest` describes the rest."""
    remove(out)
    out.mkdir(parents=True)
    shards = []
    reports = {}
    with spill_folder(out.parent) as spill, (out / REJECTED).open("wb") as rejected:
        for name, part in mix.items():
            folder = spill / name
            own_config = replace(config, **part.ingest)
            with naming_part(name):
                reports[name] = ingest(
                    files[name],
                    folder,
                    own_config,
                    executor,
                    work,
                    code=code,
                    max_games=part.max_games,
                    table=part.table,
                )
            for index, shard in enumerate(read_manifest(folder, "games").all_parts):
                shards.append(shard.link(out, part_name(f"{part.table}/{name}", index)))
            with (folder / REJECTED).open("rb") as file:
                shutil.copyfileobj(file, rejected)
    report = _joined(reports)
    write_json(out / REPORT, report)
    write_manifest(out, "games", shards, mix_details(mix))
    return report
