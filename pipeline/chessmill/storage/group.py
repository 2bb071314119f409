"""Setting permissions so that the members of a Unix group can share a work folder."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def share_with_group(folder: Path) -> None:
    """If a folder is set up for a Unix group (mode g+ws), make every new file of this process group-writable."""
    shared = stat.S_ISGID | stat.S_IWGRP
    with suppress(OSError):
        if folder.stat().st_mode & shared == shared:
            os.umask(os.umask(0o077) & ~stat.S_IRWXG)


def match_folder(files: Iterable[Path]) -> None:
    """Give files their folder's read and write permissions. safetensors writes files that only the owner can read."""
    for file in files:
        with suppress(OSError):  # not every filesystem has modes
            file.chmod(file.parent.stat().st_mode & 0o666)
