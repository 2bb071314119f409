"""What a filesystem can do. Google Drive and exFAT have no links, and Windows drives under WSL may have no modes."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chessmill.storage.files import PARTIAL_SUFFIX, remove

_PROBE = ".chessmill-probe"


@dataclass(frozen=True)
class Abilities:
    hard_links: bool
    symbolic_links: bool
    modes: bool  # chmod does not fail; it may still do nothing
    locks: bool


def nearest_existing(path: Path) -> Path:
    """`path`, or the folder that it would be made in."""
    return next(one for one in (path, *path.absolute().parents) if one.exists())


def _works(action: Callable[[], object]) -> bool:
    try:
        action()
    except OSError:
        return False
    return True


def abilities(folder: Path) -> Abilities:
    """Try each in a folder, or where it would be made, and leave nothing. Raises `OSError` if it is not writable."""
    import fcntl

    folder = nearest_existing(folder)
    for killed in folder.glob(f"{_PROBE}*{PARTIAL_SUFFIX}"):
        remove(killed)
    with tempfile.TemporaryDirectory(prefix=_PROBE, suffix=PARTIAL_SUFFIX, dir=folder) as name:
        file = Path(name, "file")
        with file.open("w") as opened:
            return Abilities(
                hard_links=_works(lambda: os.link(file, file.with_name("hard"))),
                symbolic_links=_works(lambda: file.with_name("symbolic").symlink_to(file.name)),
                modes=_works(lambda: file.chmod(0o644)),
                locks=_works(lambda: fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)),
            )
