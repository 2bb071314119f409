"""Reading DVC's cache and `dvc.lock`.

The files are read directly, because opening a `dvc.repo.Repo` takes a second and writes to the project. `dvc.config`
is not part of DVC's public API, but the public `dvc cache dir` would add a DVC start-up to every command.
"""

import filecmp
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from chessmill.errors import ConfigError
from chessmill.project.folder import Project
from chessmill.project.yaml_files import read_yaml
from chessmill.storage.files import read_json

Record: TypeAlias = dict[str, Any]  # one run of a stage, as dvc.lock stores it: its `cmd`, `deps`, `params` and `outs`


def md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def read_lock(project: Project) -> dict[str, Record]:
    """Return the record of each stage's last run, from `dvc.lock`."""
    path = project.root / "dvc.lock"
    return dict((read_yaml(path.read_bytes(), path) or {}).get("stages", {})) if path.is_file() else {}


def hashes(record: Record, field: str) -> dict[str, str]:
    """Return the hash of each path in a record's `deps` or `outs`. The hash of a folder ends in `.dir`."""
    return {entry["path"]: entry.get("md5", "") for entry in record.get(field, [])}


def same_bytes(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and (one.samefile(other) or filecmp.cmp(one, other, shallow=False))


@dataclass(frozen=True)
class Cache:
    """DVC's content-addressed cache. A cached folder is a listing file that gives the hash of each of its files."""

    folder: Path

    @classmethod
    def of(cls, project: Project) -> "Cache":
        from dvc.config import Config
        from dvc.exceptions import DvcException

        try:
            chosen = Config(str(project.root / ".dvc"))["cache"].get("dir")
        except DvcException as error:
            raise ConfigError(f"DVC cannot read its settings: {error}") from error
        return cls(Path(chosen or project.root / ".dvc" / "cache").resolve())

    def path(self, digest: str) -> Path:
        return self.folder / "files" / "md5" / digest[:2] / digest[2:]

    def digests(self) -> list[str]:
        return sorted(path.parent.name + path.name for path in self.folder.glob("files/md5/??/*"))

    def listing(self, digest: str) -> Mapping[str, str]:
        """Return the hash of each file in a cached folder, by name. A missing or damaged listing gives none."""
        try:
            return {entry["relpath"]: entry["md5"] for entry in read_json(self.path(digest))}
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return {}

    def files(self, path: Path, digest: str) -> dict[Path, str]:
        """The hash of each file of the output `path`, which is a file or a folder."""
        if not digest.endswith(".dir"):
            return {path: digest}
        return {path / name: file_digest for name, file_digest in self.listing(digest).items()}

    def written_later(self, digest: str, folder_digest: str) -> bool:
        """Whether a cached file is newer than its folder's listing, which suggests that something overwrote it."""
        cached = self.path(digest)
        return cached.is_file() and cached.stat().st_mtime_ns > self.path(folder_digest).stat().st_mtime_ns

    def holds(self, digest: str) -> bool:
        """Whether the cache has every file of an output, and none has been overwritten since."""
        files = self.files(Path(), digest).values()
        present = bool(files) and all(self.path(one).is_file() for one in files)
        return present and all(md5(self.path(one)) == one for one in files if self.written_later(one, digest))

    def runs(self, mentioning: str) -> Iterator[Record]:
        """Yield the records in DVC's run cache that contain the given text, newest first."""
        for path in sorted(self.folder.glob("runs/??/*/*"), key=lambda path: -path.stat().st_mtime):
            if mentioning in (text := path.read_text("utf-8", "replace")):
                yield read_yaml(text, path)


def cached_folders(project: Project) -> dict[Path, str]:
    """The hash that `dvc.lock` gives each folder under `data/`."""
    outs = (out for record in read_lock(project).values() for out in hashes(record, "outs").items())
    return {project.root / path: digest for path, digest in outs if digest.endswith(".dir")}


def set_cache_folder(project: Project, folder: Path) -> None:
    """Point the project at another DVC cache. The choice is stored in DVC's local config, which Git ignores."""
    from dvc.config import Config

    with Config(str(project.root / ".dvc")).edit("local") as settings:
        settings["cache"]["dir"] = str(folder)
