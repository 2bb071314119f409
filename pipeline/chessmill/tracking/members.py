"""A list of the projects that share one DVC cache, so that cleaning one project spares the files of the others."""

from pathlib import Path

from chessmill.project.folder import Project
from chessmill.storage.files import digest_of, read_json, write_json
from chessmill.tracking.cache import Cache

PROJECTS = "chessmill-projects"  # a folder in the cache, with one file per project


def _entry(project: Project, cache: Cache) -> Path:
    return cache.folder / PROJECTS / f"{digest_of(str(project.root.resolve()))[:24]}.json"


def join(project: Project, cache: Cache) -> None:
    """Add the project to a cache's list, if the cache lies outside the project."""
    entry = _entry(project, cache)
    if not (cache.folder.is_relative_to(project.root.resolve()) or entry.is_file()):
        write_json(entry, {"project": str(project.root.resolve())})


def leave(project: Project, cache: Cache) -> None:
    """Take the project off a cache's list."""
    _entry(project, cache).unlink(missing_ok=True)


def other_projects(project: Project, cache: Cache) -> dict[Path, Project]:
    """Return the other projects on a cache's list, keyed by their entry's file. Some may have been deleted since."""
    entries = sorted(set((cache.folder / PROJECTS).glob("*.json")) - {_entry(project, cache)})
    return {entry: Project(Path(read_json(entry)["project"])) for entry in entries}
