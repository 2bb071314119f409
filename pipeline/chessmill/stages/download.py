"""`download`: fetch or generate the games. The user's own files are only listed, as DVC would copy them."""

from pathlib import Path

from chessmill.project.params import build_named
from chessmill.sources.config import SOURCES, PositionsConfig, SelfplayConfig
from chessmill.sources.fetch import Fetched, fetch
from chessmill.sources.selfplay import generate
from chessmill.stages.context import Report, Stage
from chessmill.storage.files import link_or_copy
from chessmill.storage.inputs import InputFile
from chessmill.storage.manifest import Part, write_manifest


def _selfplay(stage: Stage, config: SelfplayConfig, work: Path) -> Fetched:
    games = generate(config, work / "selfplay.pgn", stage.executor, work)
    part = Part.of(work, "selfplay.pgn", games)
    caps = [f"source.max_games stopped self-play at {games:,} of {config.games:,} games"]
    return Fetched([InputFile(part.name, part.path, part.checksum)], caps if games < config.games else [])


def run(stage: Stage) -> Report:
    config, project = build_named(SOURCES, "source", stage.params["source"]), stage.project
    with stage.work() as work:
        if isinstance(config, SelfplayConfig):
            fetched = _selfplay(stage, config, work)
        else:
            fetched = fetch(config, project.work, project.base)
        parts, listed = [], []
        for index, file in enumerate(fetched.files):
            is_users = file.path == project.base / file.name
            stored = None if is_users else f"files/{index:04d}-{Path(file.name).name}"
            if stored:
                link_or_copy(file.path, work / "out" / stored)
                parts.append(Part(work / "out", stored, 0, file.checksum))
            listed.append({"name": file.name, "checksum": file.checksum, "stored": stored})
        table = "positions" if isinstance(config, PositionsConfig) else "games"
        write_manifest(work / "out", "raw", parts, {"table": table, "inputs": listed})
        size = sum(file.path.stat().st_size for file in fetched.files)
    return {"files": len(listed), "bytes": size, "caps": fetched.caps}
