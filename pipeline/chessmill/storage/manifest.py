"""The manifest of a stored folder: its kind, format version, and each file's rows and checksum."""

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
    """One file of a stored folder."""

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
        return self.path.is_file() and checksum(self.path) == self.checksum

    def verified(self) -> Path:
        """The file's path. Raises `DamagedError` if its bytes are not the ones that were written."""
        if not self.intact():
            raise DamagedError(f"{self.path} is missing or damaged; {_REPAIR}")
        return self.path

    def link(self, folder: Path, name: str) -> "Part":
        """The same bytes under a name in another folder."""
        link_or_copy(self.verified(), folder / name)
        return Part(folder, name, self.rows, self.checksum)


@dataclass(frozen=True)
class Manifest:
    folder: Path
    kind: str
    all_parts: list[Part]
    details: dict[str, Any] = field(default_factory=dict)  # whatever later readers need to know

    def parts(self, subfolder: str) -> list[Part]:
        """The files of one table or split, in order."""
        return [part for part in self.all_parts if part.name.startswith(f"{subfolder}/")]

    def rows(self, subfolder: str) -> int:
        return sum(part.rows for part in self.parts(subfolder))

    def digest(self, subfolder: str | None = None) -> str:
        """A hash of the content of one table or split, or of the whole folder."""
        if subfolder is not None:
            return digest_of([part.checksum for part in self.parts(subfolder)])
        return digest_of([self.details, [(part.name, part.checksum) for part in self.all_parts]])


def write_manifest(folder: Path, kind: str, parts: Iterable[Part], details: dict[str, Any] | None = None) -> Manifest:
    """Mark a folder as complete. Write this last."""
    manifest = Manifest(folder, kind, list(parts), details or {})
    files = [{key: value for key, value in asdict(part).items() if key != "folder"} for part in manifest.all_parts]
    record = {"kind": kind, "format_version": FORMAT_VERSION, "details": manifest.details, "files": files}
    write_json(folder / MANIFEST, record)
    return manifest


def read_manifest(folder: Path, kind: str) -> Manifest:
    """Open a stored folder of the given kind. Its files are checked one by one, as they are read."""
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
