"""The projects that have joined a DVC cache outside them."""

from pathlib import Path

from chessmill.project.folder import Project
from chessmill.storage.files import digest_of, read_json, write_json
from chessmill.tracking.cache import Cache

PROJECTS = "chessmill-projects"  # in the cache, a file for each


def _entry(project: Project, cache: Cache) -> Path:
    return cache.folder / PROJECTS / f"{digest_of(str(project.root.resolve()))[:24]}.json"


def join(project: Project, cache: Cache) -> None:
    """Note in a cache outside the project that the project uses it, so that others' `clean` spares its files."""
    entry = _entry(project, cache)
    if not (cache.folder.is_relative_to(project.root.resolve()) or entry.is_file()):
        write_json(entry, {"project": str(project.root.resolve())})


def leave(project: Project, cache: Cache) -> None:
    _entry(project, cache).unlink(missing_ok=True)


def other_projects(project: Project, cache: Cache) -> dict[Path, Project]:
    """The other projects that have joined a cache, by the file that says so. They may be gone since."""
    entries = sorted(set((cache.folder / PROJECTS).glob("*.json")) - {_entry(project, cache)})
    return {entry: Project(Path(read_json(entry)["project"])) for entry in entries}
