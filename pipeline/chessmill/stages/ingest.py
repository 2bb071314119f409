"""The `ingest` stage: parse the raw files, and replay every game to check its moves."""

from typing import Any

from chessmill.errors import InputError
from chessmill.games.ingest import ingest
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.ingest_mix import ingest_mix
from chessmill.games.ingest_output import TABLES
from chessmill.games.mix import mix_of
from chessmill.project.params import build
from chessmill.stages.context import Report, Stage
from chessmill.storage.files import digest_of
from chessmill.storage.inputs import InputFile, content_hash
from chessmill.storage.manifest import Manifest, Part


def _input_file(stage: Stage, raw: Manifest, listed: dict[str, Any]) -> InputFile:
    """Find a file that `download` listed: in `data/raw`, or where the user keeps it."""
    name, checksum = listed["name"], listed["checksum"]
    if listed["stored"]:
        return InputFile(name, Part(raw.folder, listed["stored"], 0, checksum).verified(), checksum)
    path = stage.project.base / name
    if content_hash(path, stage.project.work) != checksum:
        raise InputError(f"{name} changed while the pipeline was running; run it again")
    return InputFile(name, path, checksum)


def run(stage: Stage) -> Report:
    raw = stage.input("download", "raw")
    config = build(IngestConfig, "ingest", stage.params["ingest"])
    code = digest_of(stage.work_key())

    def files_of(part: str | None) -> list[InputFile]:
        return [_input_file(stage, raw, listed) for listed in raw.details["inputs"] if listed.get("part") == part]

    with stage.work(raw) as work:
        if mix := mix_of(raw):
            files = {name: files_of(name) for name in mix}
            report = ingest_mix(files, mix, work / "out", config, stage.executor, stage.project.work, code)
        else:
            report = ingest(
                files_of(None),
                work / "out",
                config,
                stage.executor,
                stage.project.work,
                code=code,
                max_games=stage.params["source.max_games"],
                table=raw.details["table"],
            )
    kept = sum(report.get(table, 0) for table in TABLES)
    rejected = report["rejected"]
    return {
        "rows_in": kept + rejected,
        "rows_out": kept,
        "dropped": report["reasons"],
        "caps": report["caps"],
        **{key: report[key] for key in ("notes", "repaired") if key in report},
    }
