"""Writing files so that a kill leaves either the whole file or none, and checksums of them."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from chessmill.errors import InputError

PARTIAL_SUFFIX = ".partial"


def remove(path: Path) -> None:
    """Delete a file, link or folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def require_empty(out: Path, but_for: Collection[str] = ()) -> None:
    """Refuse to write to anything but a new or empty folder. What Finder and Jupyter leave does not count."""
    harmless = {".DS_Store", ".ipynb_checkpoints", *but_for}
    if out.exists() and (not out.is_dir() or any(path.name not in harmless for path in out.iterdir())):
        raise InputError(f"{out} already exists and is not an empty folder; choose a new one")


@contextmanager
def by_rename(path: Path) -> Iterator[Path]:
    """Yield a free name beside `path`. The file or folder made there replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        if partial.is_dir():
            remove(path)
        partial.replace(path)
    finally:
        remove(partial)


def write_text(path: Path, text: str) -> None:
    with by_rename(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def checksum(path: Path) -> str:
    """The XXH3-128 of a file's bytes, at several GB a second."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def digest_of(value: object) -> str:
    """A hash of anything that JSON can hold. The order of keys does not matter."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def link_or_copy(source: Path, target: Path) -> None:
    """Give a file a second name, or copy it where the filesystem cannot."""
    with by_rename(target) as partial:
        try:
            os.link(source.resolve(), partial)
        except OSError:
            shutil.copyfile(source, partial)


def files_under(folder: Path) -> list[Path]:
    """Every file below a folder, sorted, less those that are still being written."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if PARTIAL_SUFFIX not in str(path.relative_to(folder)))


def link_tree(source: Path, target: Path) -> None:
    """Replace the folder `target` with links to the files of `source`."""
    remove(target)
    target.mkdir(parents=True)
    for path in files_under(source):
        link_or_copy(path, target / path.relative_to(source))


def copy_tree(source: Path, target: Path) -> None:
    """Copy the files of `source` into `target`, without their modes: they may be read-only, and chmod may fail."""
    target.mkdir(parents=True, exist_ok=True)
    for path in files_under(source):
        with by_rename(target / path.relative_to(source)) as partial:
            shutil.copyfile(path, partial)
