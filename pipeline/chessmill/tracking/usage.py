"""What a project uses of DVC: its experiments' names, the cached files that it needs, and its lock.

`dvc gc` and `dvc exp list` know only one project and take a second to start, so DVC's files are read directly.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from filelock import FileLock

from chessmill.project.folder import Project
from chessmill.tracking.cache import Cache
from chessmill.tracking.commands import git

DVC_FOLDER = ".dvc"
EXPERIMENT_REFS = "refs/exps"  # DVC stores each experiment as a Git ref, refs/exps/BASE/COMMIT/NAME

_DIGEST = re.compile(r"\bmd5: ['\"]?([0-9a-f]{32}(?:\.dir)?)")
_RECORDS = ("*dvc.lock", "*.dvc")  # the files in which DVC records hashes


def experiment_names(project: Project) -> set[str]:
    """Return the names of the project's experiments, on whichever commit they were made."""
    refs = git(project.root, "for-each-ref", "--format=%(refname)", EXPERIMENT_REFS).stdout.split()
    return {ref.rpartition("/")[2] for ref in refs}


def default_cache(project: Project) -> Path:
    """Return the folder of the project's DVC cache when no setting moves it."""
    return project.root.resolve() / DVC_FOLDER / "cache"


def temporary_copies(project: Project) -> list[Project]:
    """Return the copies of a project that `dvc exp run --temp` and `--queue` are working in."""
    top = project.root / DVC_FOLDER / "tmp" / "exps"
    return [Project(path.parent) for depth in ("*", "*/*") for path in top.glob(f"{depth}/{DVC_FOLDER}")]


def dvc_lock(project: Project) -> AbstractContextManager[object]:
    """Return the lock that keeps DVC from starting in a project. Entering it raises `Timeout` if it is held."""
    lock = project.root / DVC_FOLDER / "tmp" / "lock"
    return FileLock(lock, blocking=False) if lock.exists() else nullcontext()


def digests_in_use(project: Project, refs: tuple[str, ...]) -> set[str]:
    """Return every hash that DVC has recorded in a project's workspace, its HEAD, and the commits of some Git refs."""
    names = git(project.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *_RECORDS).stdout
    files = {project.root / name for name in (*names.split("\0"), "dvc.lock")}
    texts = [file.read_text("utf-8", "replace") for file in files if file.is_file()]
    commits = git(project.root, "for-each-ref", "--format=%(objectname)", *refs).stdout.split()
    for commit in {"HEAD", *commits}:
        texts.append(git(project.root, "grep", "-h", "--no-color", "md5:", commit, "--", *_RECORDS).stdout)
    return {digest for text in texts for digest in _DIGEST.findall(text)}


def folders_in(cache: Cache) -> Iterator[tuple[str, Mapping[str, str]]]:
    """Yield the hash of each folder in a cache, with the hashes of its files by their names."""
    for digest in cache.digests():
        if digest.endswith(".dir"):
            yield digest, cache.listing(digest)
