"""The user's input files: finding them, computing their checksums, and noticing when they change.

Stored results are keyed by the checksums of their inputs. A result must therefore never be stored if its input
changed while it was being read, because every later run on the intact file would reuse it.
"""

import glob
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from chessmill.errors import InputError
from chessmill.storage.files import checksum, digest_of, write_text

# The coarsest file timestamps (FAT's) step by two seconds. Two writes within one step can get the same timestamp.
_TIMESTAMP_STEP_NS = 2_000_000_000


class InputChangedError(InputError):
    """An input file changed while it was being read, so nothing that was read from it can be trusted."""


@dataclass(frozen=True)
class InputFile:
    """A file to read, with the checksum that it had when it was found."""

    name: str  # the name in messages and reports, which is the same in every checkout of the project
    path: Path
    checksum: str


def _visible_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.is_file())
    return sorted(p for p in found if not any(name.startswith(".") for name in p.relative_to(folder).parts))


def find_files(patterns: Sequence[str], base: Path) -> dict[str, Path]:
    """Expand a list of files, folders and glob patterns, keeping their order and listing each file once.

    Args:
        patterns: Paths or glob patterns. A folder stands for all the files below it, except hidden ones.
        base: The folder that relative patterns start from.

    Returns:
        Each file's path, keyed by its name as the user would write it, which is the same in another checkout.

    Raises:
        InputError: A pattern matches nothing, or matches something other than a regular file.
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


def _changed_error(name: str | Path) -> InputChangedError:
    return InputChangedError(f"{name} changed while it was being read; wait until nothing writes to it, and run again")


def _was_touched(path: Path, before: os.stat_result) -> bool:
    """Whether a file was written, replaced or deleted since its status was `before`."""
    try:
        now = path.stat()
    except OSError:
        return True
    if (now.st_ino, now.st_size, now.st_mtime_ns) != (before.st_ino, before.st_size, before.st_mtime_ns):
        return True
    # Only ctime reveals a write that restored the modification time, as `cp -p` and wget do. But ctime also moves
    # when chessmill or DVC hard-links a file, so it says nothing about a file that has several names.
    has_one_name = now.st_nlink == before.st_nlink == 1
    return has_one_name and now.st_ctime_ns != before.st_ctime_ns


def content_hash(path: Path, work: Path) -> str:
    """Return a file's checksum, which is remembered in the folder `work` for as long as the file is not touched.

    Raises:
        InputChangedError: The file changed while it was being hashed.
    """
    status = path.stat()
    identity = [str(path.resolve()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    memo = work / "checksums" / digest_of(identity)
    with suppress(FileNotFoundError):
        if remembered := memo.read_text():
            return remembered
    next_write_will_show = abs(time.time_ns() - status.st_ctime_ns) > _TIMESTAMP_STEP_NS
    digest = checksum(path)
    if _was_touched(path, status):
        raise _changed_error(path)
    if next_write_will_show:
        write_text(memo, digest)
    return digest


def input_files(patterns: Sequence[str], base: Path, work: Path) -> list[InputFile]:
    """Find files as `find_files` does, and compute the checksum of each."""
    return [InputFile(name, path, content_hash(path, work)) for name, path in find_files(patterns, base).items()]


@contextmanager
def unchanged(files: Iterable[InputFile], work: Path | None = None) -> Iterator[Callable[[], None]]:
    """Guard a block that reads `files` against any change to them, even one that is undone again.

    Args:
        files: The files that the block reads.
        work: The work folder. With it, remembered checksums are used, so the files need not be read an extra time.

    Yields:
        A function that makes the check at once, at the cost of one `stat` per file. Call it before storing a
        partial result that would survive a kill.

    Raises:
        InputChangedError: A file does not have its recorded checksum at the start, or was touched during the block.
            This replaces any exception from the block, which the change has probably caused.
    """

    def has_its_checksum(file: InputFile) -> bool:
        return file.checksum == (checksum(file.path) if work is None else content_hash(file.path, work))

    watched = []
    for file in files:
        try:
            watched.append((file, file.path.stat()))
            intact = has_its_checksum(file)
        except (FileNotFoundError, InputChangedError):
            intact = False
        if not intact:
            raise _changed_error(file.name)

    def check() -> None:
        for file, before in watched:
            if _was_touched(file.path, before):
                raise _changed_error(file.name)

    try:
        yield check
    finally:
        check()
    for file, before in watched:
        # A hard-linked file whose ctime alone moved was probably just linked again. Its content settles that.
        if file.path.stat().st_ctime_ns != before.st_ctime_ns and not has_its_checksum(file):
            raise _changed_error(file.name)
