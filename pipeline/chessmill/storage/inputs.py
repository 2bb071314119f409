"""The user's own input files: finding them, and hashing each only once."""

import glob
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chessmill.errors import InputError
from chessmill.storage.files import checksum, digest_of, write_text


@dataclass(frozen=True)
class InputFile:
    name: str  # as messages and reports call it; the same in every checkout
    path: Path
    checksum: str


def _visible_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(p for p in found if not any(name.startswith(".") for name in p.relative_to(folder).parts))


def find_files(patterns: Sequence[str], base: Path) -> dict[str, Path]:
    """Expand files, folders and globs in order, each file once. Relative ones start at `base`.

    The keys name the files as the user would, so that they are the same in another checkout.
    """
    found: dict[Path, str] = {}
    for pattern in patterns:
        expanded = os.path.expanduser(pattern)  # noqa: PTH111 (a pattern is not yet a path)
        literal = bool(expanded) and (base / expanded).exists()
        matches = [expanded] if literal else sorted(glob.glob(expanded, root_dir=base, recursive=True))  # noqa: PTH207
        names = []
        for match in map(Path, matches):
            path = base / match
            names += [match / p.relative_to(path) for p in _visible_files(path)] if path.is_dir() else [match]
        if not names:
            raise InputError(f"no file matches {pattern!r} (relative paths start at {base})")
        for name in names:
            if not (base / name).is_file():
                raise InputError(f"{name} is not a regular file; save its content to a file first")
            found.setdefault((base / name).resolve(), name.as_posix())
    return {name: base / name for name in found.values()}


def content_hash(path: Path, work: Path) -> str:
    """A file's checksum, remembered in the work folder for as long as the file is not touched."""
    status = path.stat()
    identity = [str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    memo = work / "checksums" / digest_of(identity)
    with suppress(FileNotFoundError):
        if remembered := memo.read_text():
            return remembered
    digest = checksum(path)
    write_text(memo, digest)
    return digest


def input_files(patterns: Sequence[str], base: Path, work: Path) -> list[InputFile]:
    """`find_files`, with each file's checksum."""
    return [InputFile(name, path, content_hash(path, work)) for name, path in find_files(patterns, base).items()]
