"""The `download` stage: have the chosen source fetch or generate its games.

Downloaded and generated files are stored in `data/raw`. The user's own files are only listed there with their
checksums, because DVC would otherwise keep a copy of each.
"""

from pathlib import Path

from chessmill.errors import InputError
from chessmill.games.mix import mix_details
from chessmill.project.params import build_chosen
from chessmill.sources.base import FetchContext
from chessmill.sources.registry import SOURCES
from chessmill.stages.context import Report, Stage
from chessmill.storage.files import link_or_copy
from chessmill.storage.manifest import Part, write_manifest


def run(stage: Stage) -> Report:
    source = build_chosen(SOURCES, "source", stage.params["source"])
    with stage.work() as work:
        fetched = source.fetch(FetchContext(stage.locations, work, stage.executor))
        if not fetched.files:
            raise InputError(f"the source {source.name} gave no files")
        parts = []
        listed = []
        for index, file in enumerate(fetched.files):
            is_users_own = file.path == stage.project.base / file.name
            stored = None if is_users_own else f"files/{index:04d}-{Path(file.name).name}"
            if stored:
                link_or_copy(file.path, work / "out" / stored)
                parts.append(Part(work / "out", stored, 0, file.checksum))
            listed.append({"name": file.name, "checksum": file.checksum, "stored": stored})
        for entry, name in zip(listed, fetched.part_of_file, strict=False):
            entry["part"] = name
        details = {"table": source.table, "inputs": listed, **mix_details(fetched.mix)}
        write_manifest(work / "out", "raw", parts, details)
        size = sum(file.path.stat().st_size for file in fetched.files)
    return {"files": len(listed), "bytes": size, "caps": fetched.caps}
