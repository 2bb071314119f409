"""Remembering that a slow check of an input has passed, so that later runs skip it."""

from collections.abc import Callable

from chessmill.project.folder import Project
from chessmill.storage.files import digest_of, write_json


def check_once(project: Project, key: object, check: Callable[[], object]) -> None:
    """Run `check`, unless it has passed before for the same key."""
    memo = project.work / "checked" / digest_of(key)
    if not memo.is_file():
        check()
        write_json(memo, True)
