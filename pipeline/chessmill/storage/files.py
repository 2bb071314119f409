"""Basic file operations: atomic writes, checksums, and linking or copying folders.

Every write goes to a temporary name first and is then renamed, so a killed process leaves the whole file or none.
"""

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

PARTIAL_SUFFIX = ".partial"  # marks a file or folder that is still being written


def remove(path: Path) -> None:
    """Delete a file, link or folder. A path that does not exist is no error."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def require_empty(out: Path, but_for: Collection[str] = ()) -> None:
    """Raise `InputError` unless `out` does not exist or is an empty folder.

    The names in `but_for` are ignored, and so are the hidden files that macOS and Jupyter leave behind.
    """
    harmless = {".DS_Store", ".ipynb_checkpoints", *but_for}
    if out.exists() and (not out.is_dir() or any(path.name not in harmless for path in out.iterdir())):
        raise InputError(f"{out} already exists and is not an empty folder; choose a new one")


@contextmanager
def by_rename(path: Path) -> Iterator[Path]:
    """Yield a temporary path. The file or folder that the block makes there replaces `path` if the block succeeds."""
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
    """Write a UTF-8 file atomically, creating its folder if need be."""
    with by_rename(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: object) -> None:
    """Write a JSON file atomically, creating its folder if need be."""
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def checksum(path: Path) -> str:
    """Return the XXH3-128 hash of a file's bytes. It is fast, and detects accidents but not deliberate forgery."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def digest_of(value: object) -> str:
    """Return a hash of any JSON value. The order of a dictionary's keys does not matter.

    >>> digest_of({"a": 1, "b": 2}) == digest_of({"b": 2, "a": 1})
    True
    """
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def link_or_copy(source: Path, target: Path) -> None:
    """Make `target` a hard link to `source`, or a copy of it where the filesystem cannot link them."""
    with by_rename(target) as partial:
        try:
            os.link(source.resolve(), partial)
        except OSError:
            shutil.copyfile(source, partial)


def files_under(folder: Path) -> list[Path]:
    """Return every file below a folder, sorted, except those that are still being written."""
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in found if PARTIAL_SUFFIX not in str(path.relative_to(folder)))


def link_tree(source: Path, target: Path) -> None:
    """Replace the folder `target` with links to the files of `source`."""
    remove(target)
    target.mkdir(parents=True)
    for path in files_under(source):
        link_or_copy(path, target / path.relative_to(source))


def copy_tree(source: Path, target: Path) -> None:
    """Copy the files of `source` into `target`. Permissions are not copied, because cached files are read-only."""
    target.mkdir(parents=True, exist_ok=True)
    for path in files_under(source):
        with by_rename(target / path.relative_to(source)) as partial:
            shutil.copyfile(path, partial)
