"""The `ingest` stage: parse the raw files, and replay every game to check its moves."""

from typing import Any

from chessmill.errors import InputError
from chessmill.games.ingest import ingest
from chessmill.games.ingest_config import IngestConfig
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
    table = raw.details["table"]
    with stage.work(raw) as work:
        report = ingest(
            [_input_file(stage, raw, listed) for listed in raw.details["inputs"]],
            work / "out",
            build(IngestConfig, "ingest", stage.params["ingest"]),
            stage.executor,
            stage.project.work,
            code=digest_of(stage.work_key()),
            max_games=stage.params["source.max_games"],
            table=table,
        )
    kept, rejected = report[table], report["rejected"]
    return {
        "rows_in": kept + rejected,
        "rows_out": kept,
        "dropped": report["reasons"],
        "caps": report["caps"],
        **{key: report[key] for key in ("notes", "repaired") if key in report},
    }
