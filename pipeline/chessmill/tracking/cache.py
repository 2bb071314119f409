"""Reading DVC's cache and lock files. Nothing here writes, as opening a `dvc.repo.Repo` would."""

import filecmp
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from chessmill.errors import ConfigError
from chessmill.project.folder import Project
from chessmill.storage.files import read_json

Record: TypeAlias = dict[str, Any]  # of one run of a stage: its `cmd`, `deps`, `params` and `outs`


def md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def parse_yaml(text: str, name: object) -> Any:
    """YAML as DVC reads it, which is version 1.2: there `1e-05` is a number."""
    from dvc.exceptions import DvcException
    from dvc.utils import serialize

    try:
        return serialize.parse_yaml(text, str(name))
    except DvcException as error:
        raise ConfigError(f"{name} is not valid YAML; restore it with Git, or delete it") from error


def read_lock(project: Project) -> dict[str, Record]:
    """Each stage's last run, from `dvc.lock`."""
    path = project.root / "dvc.lock"
    return dict(parse_yaml(path.read_text("utf-8", "replace"), path).get("stages", {})) if path.is_file() else {}


def hashes(record: Record, field: str) -> dict[str, str]:
    """The hash of each path in a record's `deps` or `outs`. A folder's ends in `.dir`."""
    return {entry["path"]: entry.get("md5", "") for entry in record.get(field, [])}


def same_bytes(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and (one.samefile(other) or filecmp.cmp(one, other, shallow=False))


@dataclass(frozen=True)
class Cache:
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
        """The hash of each file of a cached folder, by its name there. Empty if the list is absent or damaged."""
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
        """Whether a cached file was written after the list of its folder, which makes it suspect."""
        cached = self.path(digest)
        return cached.is_file() and cached.stat().st_mtime_ns > self.path(folder_digest).stat().st_mtime_ns

    def holds(self, digest: str) -> bool:
        """Whether all of an output is here, and none of it was changed by a later write."""
        files = self.files(Path(), digest).values()
        present = bool(files) and all(self.path(one).is_file() for one in files)
        return present and all(md5(self.path(one)) == one for one in files if self.written_later(one, digest))

    def runs(self, mentioning: str) -> Iterator[Record]:
        """The runs that DVC remembers and whose record has the given text, newest first."""
        for path in sorted(self.folder.glob("runs/??/*/*"), key=lambda path: -path.stat().st_mtime):
            if mentioning in (text := path.read_text("utf-8", "replace")):
                yield parse_yaml(text, path)


def cached_folders(project: Project) -> dict[Path, str]:
    """The hash that `dvc.lock` gives each folder under `data/`."""
    outs = (out for record in read_lock(project).values() for out in hashes(record, "outs").items())
    return {project.root / path: digest for path, digest in outs if digest.endswith(".dir")}
