"""Writing the results of `ingest` into a folder that may hold an older result, or the user's own files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow.parquet as pq

from chessmill.errors import InputError
from chessmill.storage.files import PARTIAL_SUFFIX, remove
from chessmill.storage.manifest import MANIFEST

TABLES = ("games", "positions")
REPORT, REJECTED = "report.json", "rejected.jsonl"
_STAGING = f".ingest{PARTIAL_SUFFIX}"
_PARTS = "part-[0-9][0-9][0-9][0-9][0-9][0-9].parquet"


def result_files(out: Path) -> list[Path]:
    """Return the files in `out` that are named like the results of `ingest`, with the manifest first."""
    parts = [path for table in TABLES for path in sorted((out / table).glob(_PARTS))]
    return [path for path in (out / MANIFEST, out / REPORT, out / REJECTED, *parts) if path.exists()]


def _is_ours(path: Path) -> bool:
    """Whether a file's content shows that `ingest` wrote it."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        if path.name == MANIFEST:
            return bool(json.loads(path.read_bytes())["kind"] == "games")
        if path.name == REPORT:
            return {"rejected", "reasons", "files", "caps"} <= set(json.loads(path.read_bytes()))
        if path.name == REJECTED:
            with path.open("rb") as file:
                line = file.readline()
            return not line or list(json.loads(line)) == ["file", "line", "reason", "detail"]
        return b"chessmill_format" in pq.read_schema(path).metadata
    return False


def _require_replaceable(out: Path, table: str) -> None:
    for folder in (out, out / table):
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, where a folder is needed; choose another --out")
    listed = set()  # a damaged shard is still ours if the manifest lists it
    with suppress(OSError, ValueError, TypeError, KeyError):
        listed = {out / file["name"] for file in json.loads((out / MANIFEST).read_bytes())["files"]}
    for path in result_files(out):
        if path not in listed and not _is_ours(path):
            raise InputError(f"{path} was not written by chessmill ingest; move it, or choose another --out")


@contextmanager
def replacing_results(out: Path, table: str) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the results in `out` if the block succeeds.

    Nothing else in `out` is touched. The old manifest is deleted first and the new one is moved in last, so a folder
    that has a manifest is complete.
    """
    _require_replaceable(out, table)
    existed = out.exists()
    staging = out / _STAGING
    remove(staging)
    staging.mkdir(parents=True)
    try:
        yield staging
        for path in result_files(out):
            path.unlink()
        for name in TABLES:
            with suppress(OSError):
                (out / name).rmdir()
        (out / table).mkdir(exist_ok=True)
        for path in reversed(result_files(staging)):
            path.replace(out / path.relative_to(staging))
    finally:
        remove(staging)
        if not existed:
            with suppress(OSError):
                out.rmdir()
