"""Moving a project's DVC cache and work folder to a scratch disk.

Everything is copied before the project is pointed at the copy, and deleted only after that. The link `.work`
changes last, so a move that was killed leaves a working project, and the same command finishes it.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from chessmill.errors import ChessmillError, InputError, require
from chessmill.experiments.disk import activity as sharing
from chessmill.project.folder import Project
from chessmill.runtime.console import progress, say
from chessmill.storage.files import PARTIAL_SUFFIX, remove
from chessmill.storage.filesystem import abilities
from chessmill.tracking import members
from chessmill.tracking.cache import Cache, cached_folders, same_bytes

CACHE, WORK = "chessmill-cache", "chessmill-work"  # in the scratch folder, which may hold other things


def _entries(folder: Path, skipped: tuple[str, ...] = ()) -> Iterator[Path]:
    """Every file, link and folder below a folder. Links are not followed."""
    for parent, subfolders, files in os.walk(folder, onerror=_unless_absent):
        subfolders[:] = [name for name in subfolders if name not in skipped]
        yield from (Path(parent, name) for name in (*subfolders, *files) if name not in skipped)


def _unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


def _draft(path: Path) -> Path:
    """A free name beside `path`. It is always the same, so what a killed move left there is replaced."""
    draft = path.with_name(f".{path.name}{PARTIAL_SUFFIX}")
    draft.parent.mkdir(parents=True, exist_ok=True)
    draft.unlink(missing_ok=True)
    return draft


def _copy_file(source: Path, target: Path, twin: Path) -> None:
    """`twin` has the same bytes, and is on the target's filesystem if anything is."""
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
    """Add what `target` lacks or has an older version of. Hard links stay hard links."""
    entries = [(path, path.lstat()) for path in _entries(source, (members.PROJECTS,))]
    copies: dict[int, Path] = {}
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
    draft = _draft(link)
    draft.symlink_to(target)
    draft.replace(link)


def _relink(project: Project, cache: Cache, moves: dict[Path, Path]) -> None:
    """Point links at the new place, and turn outputs into links. `dvc checkout --relink` would keep copies."""
    links = [*_entries(project.root, (".git", ".dvc", ".venv", ".work")), *_entries(cache.folder.with_name(WORK))]
    for link in filter(Path.is_symlink, links):
        for old, new in moves.items():
            if link.readlink().is_relative_to(old):
                _point(link, new / link.readlink().relative_to(old))
    for folder, folder_digest in cached_folders(project).items():
        for file, digest in cache.files(folder, folder_digest).items():
            cached = cache.path(digest)
            if not file.is_symlink() and same_bytes(file, cached) and not file.samefile(cached):
                _point(file, cached)


def _set_cache(project: Project, cache: Cache) -> None:
    from dvc.config import Config

    with Config(str(project.root / ".dvc")).edit("local") as settings:
        settings["cache"]["dir"] = str(cache.folder)


def _places(project: Project) -> list[tuple[Path, Path]]:
    """Each cache and work folder that may hold something of the project's: several, after a killed move."""
    root, cache = project.root.resolve(), Cache.of(project).folder
    own_cache, link = root / ".dvc" / "cache", root / ".work"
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
    """The scratch folder's full path, if a project can use it."""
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
    """Move the cache and the work folder into `folder`, which projects may share, and return its full path."""
    folder, link = check_scratch(project.root, folder), project.root.resolve() / ".work"
    cache, work = Cache(folder / CACHE), folder / WORK
    places = [place for place in _places(project) if place[0] != cache.folder]
    moves = {old: new for place in places for old, new in zip(place, (cache.folder, work), strict=True)}
    moves = {old: new for old, new in moves.items() if not old.is_symlink()}
    with sharing.keeping_dvc_out([project], {link, project.work}) as idle:
        if not idle:
            raise ChessmillError(
                "a run or a sweep is using this project or its work folder; wait for it to end, or stop it"
            )
        work.mkdir(parents=True, exist_ok=True)
        members.join(project, cache)
        for old, new in moves.items():
            _copy_tree(old, new)
        _relink(project, cache, moves)
        _set_cache(project, cache)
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
