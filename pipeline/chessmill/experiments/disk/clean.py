"""`chessmill clean`: measuring how much space each kind of stored file takes, and deleting the chosen kinds."""

import os
from collections.abc import Collection, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from chessmill.experiments.disk import activity
from chessmill.experiments.disk.inventory import KINDS, Holding, cache_holdings, work_holdings
from chessmill.experiments.disk.scratch import CACHE
from chessmill.project.folder import STAGES, Project
from chessmill.storage.files import remove
from chessmill.tracking import members
from chessmill.tracking.cache import Cache
from chessmill.tracking.commands import git
from chessmill.tracking.usage import EXPERIMENT_REFS, digests_in_use, temporary_copies

FREED_BY_DEFAULT = ("old_data", "finished")
_BLOCK_BYTES = 512  # the unit of `st_blocks`
_KEPT_REFS = ("refs/heads", "refs/tags", "refs/stash")  # the outputs of these Git refs are never deleted


@dataclass
class Cleaning:
    """What `clean` found and did."""

    work: Path
    cache: Path
    sizes: dict[str, int] = field(default_factory=dict)  # bytes by kind, before anything was deleted
    freed: list[str] = field(default_factory=list)  # the kinds that were deleted, or that would be
    notes: list[str] = field(default_factory=list)


def _files(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield a file, or each file below a folder, with its status. Symbolic links are not followed."""
    below = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
    for file in below if path.is_dir() and not path.is_symlink() else [path]:
        try:
            yield file, file.lstat()
        except FileNotFoundError:  # a running stage may have deleted it
            continue


def _sizes(holdings: list[Holding]) -> dict[str, int]:
    """Return how many bytes deleting each kind would free, supposing that the less valuable kinds are deleted too.

    A file with several hard links counts once, under its most valuable kind. If one of its links is not among the
    holdings, deleting the others would free nothing, so it counts as in use.
    """
    names: dict[tuple[int, int], set[Path]] = {}
    first: dict[tuple[int, int], tuple[str, os.stat_result]] = {}
    for held in sorted(holdings, key=lambda held: list(KINDS).index(held.kind)):
        for file, status in _files(held.path):
            inode = status.st_dev, status.st_ino
            names.setdefault(inode, set()).add(file)
            first.setdefault(inode, (held.kind, status))
    sizes = dict.fromkeys(KINDS, 0)
    for inode, (kind, status) in first.items():
        sizes[kind if len(names[inode]) >= status.st_nlink else "in_use"] += status.st_blocks * _BLOCK_BYTES
    return sizes


def _delete(path: Path) -> bool:
    """Delete a path, and return whether it is gone. If it has a lock, take that first, in case a run has just begun."""
    lock = path.with_name(f"{path.name}.lock")
    with suppress(Timeout, PermissionError), FileLock(lock, blocking=False) if lock.is_file() else nullcontext():
        remove(path)
    return not path.exists()


def _why_keep_cache(project: Project, cache: Cache, others: dict[Path, Project]) -> str | None:
    """Return the reason why it cannot be known which cached files are needed, or None if it can."""
    if not (cache.folder.is_relative_to(project.root.resolve()) or cache.folder.name == CACHE):
        return "its location was set by hand, so any project may use it; see `dvc gc --projects`"
    for entry, other in others.items():
        if not (other.root / "dvc.yaml").is_file():
            return f"it is shared with {other.root}, which is not there; if that project is gone, delete {entry}"
    for user in (project, *others.values()):
        if git(user.root, "rev-parse", "HEAD").returncode:
            return f"Git cannot read {user.root}, so what its commits need is unknown; see `git status` there"
    return None


def _cached(project: Project, cache: Cache, others: dict[Path, Project], retry: bool) -> list[Holding]:
    """List the cache's files. What other projects' experiments use stays. `retry` says that a sweep is unfinished."""
    in_use = digests_in_use(project, _KEPT_REFS)
    for other in (*others.values(), *temporary_copies(project)):
        in_use |= digests_in_use(other, (*_KEPT_REFS, EXPERIMENT_REFS))
    return cache_holdings(cache, in_use, "sweeps" if retry else "old_data")


def clean(project: Project, kinds: Collection[str], *, dry_run: bool = False) -> Cleaning:
    """Measure everything that chessmill has stored for a project, and delete some kinds of it.

    Nothing is deleted while a run or a sweep is using the work folder or the cache.

    Args:
        project: The project to clean.
        kinds: The kinds to delete, from `inventory.KINDS`.
        dry_run: Only report what would be deleted.
    """
    cache = Cache.of(project)
    result = Cleaning(project.work.resolve(), cache.folder)
    others = members.other_projects(project, cache)
    projects = [project, *others.values()]
    works = {project.work.resolve(), *((user.root / ".work").resolve() for user in projects)}
    with activity.keeping_dvc_out(projects, works) as idle:
        sweeps = [sweep for work in works for sweep in activity.sweeps_in(work)]
        if reason := _why_keep_cache(project, cache, others):
            result.notes.append(f"The cache is left alone: {reason}")
            cached = [Holding(held.path, "in_use") for held in cache_holdings(cache, set(), "in_use")]
        else:
            cached = _cached(project, cache, others, retry=not all(map(activity.is_done, sweeps)))
        holdings = [*work_holdings(project.work), *cached]
        holdings += [Holding(sweep.folder, "sweeps") for sweep in sweeps if sweep.project == project]
        holdings += [Holding(project.output(stage), "in_use") for stage, folder in STAGES.items() if folder]
        result.sizes = _sizes(holdings)
        if not idle:
            result.notes.append("Nothing can be freed now: a run or a sweep is using the work folder or the cache.")
            return result
        result.freed = [kind for kind in KINDS if kind in kinds and kind != "in_use"]
        if not dry_run:
            left = [held for held in holdings if held.kind in result.freed and not _delete(held.path)]
            result.notes += [f"{held.path} is in use, or not yours to delete, and stays" for held in left]
    return result
