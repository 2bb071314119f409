"""`chessmill scratch`: moving a project's DVC cache and work folder to a scratch disk.

Everything is copied before the project is pointed at the copy, and deleted only after that. The link `.work`
changes last, so a move that was killed leaves a working project, and the same command finishes it.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from chessmill.errors import ChessmillError, InputError, require
from chessmill.experiments.disk import activity
from chessmill.project.folder import Project
from chessmill.runtime.console import progress, say
from chessmill.storage.files import PARTIAL_SUFFIX, remove
from chessmill.storage.filesystem import abilities
from chessmill.tracking import members
from chessmill.tracking.cache import Cache, cached_folders, same_bytes, set_cache_folder
from chessmill.tracking.usage import DVC_FOLDER, default_cache

# The two folders that chessmill makes in the scratch folder, which may hold other things too.
CACHE = "chessmill-cache"
WORK = "chessmill-work"


def _entries(folder: Path, skipped: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield every file, link and folder below a folder, except those named in `skipped`. Links are not followed."""
    for parent, subfolders, files in os.walk(folder, onerror=_unless_absent):
        subfolders[:] = [name for name in subfolders if name not in skipped]
        yield from (Path(parent, name) for name in (*subfolders, *files) if name not in skipped)


def _unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _draft(path: Path) -> Path:
    """Return a temporary name beside `path`. It is always the same, so that what a killed move left is replaced."""
    draft = path.with_name(f".{path.name}{PARTIAL_SUFFIX}")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    return draft


def _copy_file(source: Path, target: Path, twin: Path) -> None:
    """Make `target` a hard link to `twin`, a file with the same bytes as `source`, or else a copy of `source`."""
    draft = _draft(target)
    try:
        os.link(twin, draft)
    except OSError:
        shutil.copyfile(source, draft)
        with suppress(OSError):  # not every filesystem has modes
            shutil.copystat(source, draft)
        with draft.open("rb") as file:
            os.fsync(file.fileno())
    draft.replace(target)


def _copy_tree(source: Path, target: Path) -> None:
    """Copy the files that `target` lacks, or has older versions of. Files that are hard-linked stay hard-linked."""
    entries = [(path, path.lstat()) for path in _entries(source, (members.PROJECTS,))]
    copies: dict[int, Path] = {}  # by the inode of the original
    with progress(f"Copying {source.name}", sum(status.st_size for _, status in entries)) as advance:
        for path, status in entries:
            copy = target / path.relative_to(source)
            if path.is_symlink():
                _point(copy, path.readlink())
            elif path.is_dir():
                copy.mkdir(parents=True, exist_ok=True)
            elif path.is_file() and (not copy.exists() or copy.stat().st_mtime_ns < status.st_mtime_ns):
                _copy_file(path, copy, copies.get(status.st_ino, path))
                copies[status.st_ino] = copy
            advance(status.st_size)


def _point(link: Path, target: Path) -> None:
    """Atomically replace `link` with a symbolic link to `target`."""
    draft = _draft(link)
    draft.symlink_to(target)
    draft.replace(link)


def _relink(project: Project, cache: Cache, moves: dict[Path, Path]) -> None:
    """Point symbolic links at the moved folders, and replace the files in `data/` with links into the new cache.

    `dvc checkout --relink` would leave copies of those files on the project's disk.
    """
    links = [*_entries(project.root, (".git", DVC_FOLDER, ".venv", ".work")), *_entries(cache.folder.with_name(WORK))]
    for link in filter(Path.is_symlink, links):
        for old, new in moves.items():
            if link.readlink().is_relative_to(old):
                _point(link, new / link.readlink().relative_to(old))
    for folder, folder_digest in cached_folders(project).items():
        for file, digest in cache.files(folder, folder_digest).items():
            cached = cache.path(digest)
            if not file.is_symlink() and same_bytes(file, cached) and not file.samefile(cached):
                _point(file, cached)


def _places(project: Project) -> list[tuple[Path, Path]]:
    """Return each pair of a cache and a work folder that may hold the project's files. A killed move leaves several."""
    cache = Cache.of(project).folder
    own_cache = default_cache(project)
    link = project.root.resolve() / ".work"
    require(
        cache == own_cache or cache.name == CACHE,
        f"DVC's cache was set to {cache} by hand, and others may use it; keep it and move just the work folder with"
        " CHESSMILL_WORK, or undo that first (`dvc cache dir --unset`, with --local if need be)",
    )
    require(
        not link.is_symlink() or link.resolve().name == WORK,
        f"{link} is a link that chessmill did not make; replace it with the folder that it points to, or delete it",
    )
    scratches = {path.parent for path in (cache, link.resolve()) if path.name in (CACHE, WORK)}
    return [(own_cache, link), *((scratch / CACHE, scratch / WORK) for scratch in sorted(scratches))]


def check_scratch(project_root: Path, folder: Path) -> Path:
    """Return the full path of a scratch folder, or raise if the project cannot use it."""
    folder = folder.expanduser().resolve()
    if folder.is_relative_to(project_root.resolve()) or {CACHE, WORK} & set(folder.parts):
        raise InputError(f"{folder} lies inside the project, its cache or its work folder; choose a folder outside")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; choose a folder")
    require(
        abilities(project_root).symbolic_links,
        f"{project_root} cannot hold the symbolic links that lead to a scratch disk; set CHESSMILL_WORK, and"
        " `dvc cache dir --local DIR`, to folders there",
    )
    return folder


def use_scratch(project: Project, folder: Path) -> Path:
    """Move a project's cache and work folder into `folder`, which several projects may share.

    Returns:
        The full path of `folder`.

    Raises:
        ChessmillError: The folder is unsuitable, the project's cache was placed by hand, or the project is in use.
    """
    folder = check_scratch(project.root, folder)
    link = project.root.resolve() / ".work"
    cache = Cache(folder / CACHE)
    work = folder / WORK
    places = [place for place in _places(project) if place[0] != cache.folder]
    moves = {old: new for place in places for old, new in zip(place, (cache.folder, work), strict=True)}
    moves = {old: new for old, new in moves.items() if not old.is_symlink()}
    with activity.keeping_dvc_out([project], {link, project.work}) as idle:
        if not idle:
            raise ChessmillError(
                "a run or a sweep is using this project or its work folder; wait for it to end, or stop it"
            )
        work.mkdir(parents=True, exist_ok=True)
        members.join(project, cache)
        for old, new in moves.items():
            _copy_tree(old, new)
        _relink(project, cache, moves)
        set_cache_folder(project, cache.folder)
        for old_cache, old_work in places:
            members.leave(project, Cache(old_cache))
            if others := members.other_projects(project, Cache(old_cache)):
                say(f"{old_cache} stays, for {', '.join(str(other.root) for other in others.values())}")
            else:
                remove(old_cache)
            if old_work in moves and (old_work == link or not others):
                remove(old_work)
        _point(link, work)
    return folder
