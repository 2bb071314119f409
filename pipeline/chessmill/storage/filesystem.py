"""Finding out what a filesystem supports.

Google Drive and exFAT have no links, for example, and Windows drives under WSL may refuse `chmod`.
"""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chessmill.storage.files import PARTIAL_SUFFIX, remove

_PROBE = ".chessmill-probe"


@dataclass(frozen=True)
class Abilities:
    """The features that work in a folder."""

    hard_links: bool
    symbolic_links: bool
    modes: bool  # whether chmod succeeds, though it may have no effect
    locks: bool


def nearest_existing(path: Path) -> Path:
    """Return `path` if it exists, and otherwise the nearest folder above it that does."""
    return next(one for one in (path, *path.absolute().parents) if one.exists())


def _works(action: Callable[[], object]) -> bool:
    try:
        action()
    except OSError:
        return False
    return True


def abilities(folder: Path) -> Abilities:
    """Try each feature in a folder, or in the nearest existing folder above it, and leave no files behind.

    Raises:
        OSError: The folder cannot be written.
    """
    import fcntl

    folder = nearest_existing(folder)
    for leftover in folder.glob(f"{_PROBE}*{PARTIAL_SUFFIX}"):  # of a process that was killed in here
        remove(leftover)
    with tempfile.TemporaryDirectory(prefix=_PROBE, suffix=PARTIAL_SUFFIX, dir=folder) as name:
        file = Path(name, "file")
        with file.open("w") as opened:
            return Abilities(
                hard_links=_works(lambda: os.link(file, file.with_name("hard"))),
                symbolic_links=_works(lambda: file.with_name("symbolic").symlink_to(file.name)),
                modes=_works(lambda: file.chmod(0o644)),
                locks=_works(lambda: fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)),
            )
