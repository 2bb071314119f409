"""Manifests, which describe the folders that stages write.

A folder's `_manifest.json` gives its kind, its format version, and the row count and checksum of each of its files.
It is written last, so a folder that has one is complete. Readers check each file against it before they use the file.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from chessmill.errors import DamagedError, InputError
from chessmill.storage.files import checksum, digest_of, link_or_copy, read_json, write_json

MANIFEST = "_manifest.json"  # Parquet readers skip names that start with an underscore
FORMAT_VERSION = 1
_REPAIR = "in its project run `chessmill repair` and then `dvc repro`; if it is a copy, copy it again"


@dataclass(frozen=True)
class Part:
    """One file that a manifest lists, usually a shard of a table."""

    folder: Path
    name: str  # relative to the folder, with forward slashes
    rows: int
    checksum: str

    @classmethod
    def of(cls, folder: Path, name: str, rows: int) -> "Part":
        """Describe a file that has just been written."""
        return cls(folder, name, rows, checksum(folder / name))

    @property
    def path(self) -> Path:
        return self.folder / self.name

    def intact(self) -> bool:
        """Whether the file exists and has the recorded checksum. This reads the whole file."""
        return self.path.is_file() and checksum(self.path) == self.checksum

    def verified(self) -> Path:
        """Return the file's path, or raise `DamagedError` if it is missing or does not have the recorded checksum."""
        if not self.intact():
            raise DamagedError(f"{self.path} is missing or damaged; {_REPAIR}")
        return self.path

    def link(self, folder: Path, name: str) -> "Part":
        """Link or copy the file into another folder, and return the description of the new file."""
        link_or_copy(self.verified(), folder / name)
        return Part(folder, name, self.rows, self.checksum)


@dataclass(frozen=True)
class Manifest:
    """The description of a complete folder. Each table or split in it is a subfolder of shards."""

    folder: Path
    kind: str  # such as games, dataset, tokens or model
    all_parts: list[Part]
    details: dict[str, Any] = field(default_factory=dict)  # JSON values that later stages need

    def parts(self, subfolder: str) -> list[Part]:
        """Return the shards of one table or split, in order."""
        return [part for part in self.all_parts if part.name.startswith(f"{subfolder}/")]

    def rows(self, subfolder: str) -> int:
        """Return the number of rows in one table or split."""
        return sum(part.rows for part in self.parts(subfolder))

    def digest(self, subfolder: str | None = None) -> str:
        """Return a hash of the content of one table or split, or of the whole folder."""
        if subfolder is not None:
            return digest_of([part.checksum for part in self.parts(subfolder)])
        return digest_of([self.details, [(part.name, part.checksum) for part in self.all_parts]])


def write_manifest(folder: Path, kind: str, parts: Iterable[Part], details: dict[str, Any] | None = None) -> Manifest:
    """Write a folder's manifest and return it. Do this last, because it marks the folder as complete."""
    manifest = Manifest(folder, kind, list(parts), details or {})
    files = [{key: value for key, value in asdict(part).items() if key != "folder"} for part in manifest.all_parts]
    record = {"kind": kind, "format_version": FORMAT_VERSION, "details": manifest.details, "files": files}
    write_json(folder / MANIFEST, record)
    return manifest


def read_manifest(folder: Path, kind: str) -> Manifest:
    """Read a folder's manifest. The files that it lists are not checked until they are read.

    Args:
        folder: A folder that a stage or a command has written.
        kind: The kind that the folder must have, such as `dataset`.

    Raises:
        InputError: The folder has no manifest, is of another kind, or was written by a later version of chessmill.
        DamagedError: The manifest cannot be parsed.
    """
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a chessmill {kind} folder: it has no {MANIFEST}")
    try:
        record = read_json(folder / MANIFEST)
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format version {record['format_version']}; upgrade chessmill")
        if record["kind"] != kind:
            raise InputError(f"{folder} is a {record['kind']} folder, where a {kind} folder is needed")
        return Manifest(folder, kind, [Part(folder, **file) for file in record["files"]], record["details"])
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedError(f"{folder / MANIFEST} is damaged ({error!r}); {_REPAIR}") from error
