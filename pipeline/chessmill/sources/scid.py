"""Converting SCID databases ("bases") to PGN. A base is three files, which may lie in a folder or in a zip."""

import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from chessmill.errors import InputError
from chessmill.runtime.console import say
from chessmill.sources import tkscid
from chessmill.sources.fetched import free_name, safe_name
from chessmill.storage.files import by_rename, checksum, remove
from chessmill.storage.inputs import InputFile, content_hash, input_files
from chessmill.storage.manifest import Part
from chessmill.storage.work import Piece, resume_piece, work_folder

_HEAD_BYTES = 1 << 16
_MAGIC = {b"Scid.si\0": "si4", b"Scid.sn\0": "sn4"}  # the other files of a base have no magic number
_SUFFIX = re.compile(r"\.(s[ign][45])$", re.I)
_TREE_CACHE = ".stc"  # Scid leaves one beside a base
_PGN = re.compile(rb'(\xef\xbb\xbf)?\s*\[\w+\s+"')
# Signs that another file in the zip holds chess data: a PGN tag, opening moves, a FEN, or a compressed format.
_DATA = re.compile(
    rb'\[\w+\s+"|\b1\.\s*N?[a-h][34]|\b[a-h][34] N?[a-h][56]\b|\b[a-h][12][a-h][34]\b'
    rb"|([1-8pnbrqkPNBRQK]{1,8}/){7}"
    rb"|^(PAR1|PK\x03\x04|\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|.\x2a\x4d\x18|\xff\xfe|\xfe\xff)",
    re.S,
)
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)

_Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class _Role:
    """Identifies one of a base's three files."""

    stem: str  # the name less its suffix
    kind: str  # `si4` is the index, `sg4` the games and `sn4` the names; Scid 5 has `si5` and so on

    @property
    def family(self) -> list["_Role"]:
        """The base's three files, the index first."""
        return [_Role(self.stem, f"s{letter}{self.kind[-1]}") for letter in "ign"]

    def __str__(self) -> str:
        return f"{self.stem}.{self.kind}"


def _head(opener: _Opener) -> bytes:
    with opener() as file:
        return file.read(_HEAD_BYTES)


def _role(name: str, head: bytes) -> _Role | None:
    stem = name.removesuffix(PurePosixPath(name).suffix)
    if kind := _MAGIC.get(head[:8]):
        return _Role(stem, kind)
    suffix = _SUFFIX.search(name)
    return _Role(stem, suffix[1].lower()) if suffix and not _PGN.match(head) else None


def _opener(file: InputFile) -> _Opener:
    return lambda: file.path.open("rb")


def _roles(files: Iterable[InputFile]) -> dict[str, _Role]:
    """The role of each file that has one, by name."""
    try:
        found = {file.name: _role(file.name, _head(_opener(file))) for file in files}
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    return {name: role for name, role in found.items() if role}


def with_siblings(files: list[InputFile], work: Path) -> list[InputFile]:
    """Return `files`, adding the other two files of any SCID base that only one or two of them belong to."""
    roles = _roles(files)
    held, result = set(roles.values()), []
    for file in files:
        result.append(file)
        for role in roles[file.name].family if file.name in roles else []:
            for suffix in (f".{role.kind}", f".{role.kind.upper()}"):
                path = file.path.with_suffix(suffix)
                if role not in held and path.is_file():
                    held.add(role)
                    result.append(InputFile(role.stem + suffix, path, content_hash(path, work)))
    return result


def inputs_with_siblings(paths: list[str], base: Path, work: Path) -> list[InputFile]:
    """Return every local file that a source reads for `paths`, including the unnamed files of a SCID base."""
    return with_siblings(input_files(paths, base, work), work)


def _require_family(index: _Role, present: Iterable[_Role], inside: str = "") -> None:
    if missing := [str(role) for role in index.family if role not in present]:
        raise InputError(
            f"a SCID base has three files, and {inside}{' and '.join(missing)}"
            f" {'are' if missing[1:] else 'is'} missing; keep all three in one folder, zip or list of URLs"
        )


def _cached(work: Path, key: object, name: str, write: Callable[[Path], None]) -> InputFile:
    with work_folder(work, "scid", key) as folder:
        file_name = f"games{PurePosixPath(name).suffix}"

        def build() -> Piece:
            with by_rename(folder / file_name) as target:
                write(target)
            return Piece([Part.of(folder, file_name, 0)], {})

        part = resume_piece(folder / "receipt.json", folder, build).parts[0]
    return InputFile(name, part.path, part.checksum)


def _export(label: str, sources: dict[str, tuple[_Opener, str | None]], target: Path) -> None:
    """Export a copy of a base, because Scid opens bases for writing. `sources` has each file's opener and checksum."""
    program, folder = tkscid.find_scid(), target.with_name("copy")
    remove(folder)
    folder.mkdir()
    try:
        for kind, (opener, expected) in sources.items():
            copy = folder / f"{tkscid.STEM}.{kind}"
            with opener() as source, copy.open("wb") as file:
                shutil.copyfileobj(source, file)
            if expected and checksum(copy) != expected:
                raise InputError(f"{label} changed while it was being read; close it in Scid and run again")
        tkscid.export(program, folder, label, target)
    finally:
        remove(folder)


@contextmanager
def _unzipping(file: InputFile) -> Iterator[None]:
    try:
        yield
    except _ZIP_FAULTS as error:
        raise InputError(f"{file.name} is a damaged zip ({error}); fetch or copy it again") from error


def _may_hold_games(name: str, head: bytes) -> bool:
    return not name.endswith(_TREE_CACHE) and bool(_DATA.search(head.replace(b"\0", b"")))


def _survey(file: InputFile) -> dict[str, _Role | bool]:
    """For each visible file in a zip, its role in a base, or else whether it may hold games.

    The result is empty for anything but an intact zip. `ingest` reports a damaged one later.
    """
    if not _head(_opener(file)).startswith(b"PK\x03\x04"):
        return {}
    try:
        with zipfile.ZipFile(file.path) as archive:
            names = (entry.filename for entry in archive.infolist() if not entry.is_dir())
            visible = (name for name in names if not re.search(r"(^|/)(\.[^./]|__MACOSX/)", name))
            heads = ((name, _head(partial(archive.open, name))) for name in visible)
            return {name: _role(name, head) or _may_hold_games(name, head) for name, head in heads}
    except (*_ZIP_FAULTS, OSError, ValueError):
        return {}


def _repack(archive: zipfile.ZipFile, names: list[str], target: Path) -> None:
    with zipfile.ZipFile(target, "w") as packed:
        for name in names:
            entry = zipfile.ZipInfo(name)  # with a fixed date, so that the bytes repeat
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(name) as source, packed.open(entry, "w", force_zip64=True) as out:
                shutil.copyfileobj(source, out)


def _stem(name: str) -> str:
    return safe_name(PurePosixPath(name).stem)


def _convert_zip(file: InputFile, work: Path, taken: set[str]) -> Iterator[InputFile]:
    """Yield each base in a zip as PGN, and then a zip of its other games. Any other file is yielded unchanged."""
    survey = _survey(file)
    members = {role: name for name, role in survey.items() if isinstance(role, _Role)}
    if not members:
        yield file
        return
    folder = f"scid/{_stem(file.name)}"
    with _unzipping(file), zipfile.ZipFile(file.path) as archive:
        for index in dict.fromkeys(role.family[0] for role in members):
            _require_family(index, members, f"in {file.name}, ")
            sources: dict[str, tuple[_Opener, str | None]] = {
                role.kind: (partial(archive.open, members[role]), None) for role in index.family
            }
            key = [tkscid.SCRIPT, file.checksum, str(index)]
            name = free_name(folder, f"{_stem(str(index))}.pgn", taken)
            yield _cached(work, key, name, partial(_export, f"{file.name}/{index}", sources))
        if passed := [name for name, found in survey.items() if found is False]:
            say(f"{file.name}: no games in {', '.join(map(repr, passed))}")
        if games := [name for name, found in survey.items() if found is True]:
            name = free_name(folder, "other-files.zip", taken)
            yield _cached(work, [file.checksum, games], name, partial(_repack, archive, games))


def convert_bases(files: list[InputFile], work: Path) -> list[InputFile]:
    """Return `files` with each SCID base replaced by a PGN file of its games, in the place of the base's first file.

    Exports are kept under `work` by the content of the base, so only a new base needs Scid.
    """
    files = with_siblings(files, work)
    roles = _roles(files)
    members = {roles[file.name]: file for file in files if file.name in roles}
    caches = {role.stem + _TREE_CACHE for role in members}
    taken = {file.name for file in files}
    exported: set[_Role] = set()

    def replacements(file: InputFile) -> Iterator[InputFile]:
        if file.name not in roles:
            if file.name not in caches:
                yield from _convert_zip(file, work, taken)
        elif (index := roles[file.name].family[0]) not in exported:
            exported.add(index)
            _require_family(index, members)
            parts = {role.kind: members[role] for role in index.family}
            key = [tkscid.SCRIPT, {kind: part.checksum for kind, part in parts.items()}]
            sources: dict[str, tuple[_Opener, str | None]] = {
                kind: (_opener(part), part.checksum) for kind, part in parts.items()
            }
            name = free_name("scid", f"{_stem(str(index))}.pgn", taken)
            yield _cached(work, key, name, partial(_export, str(index), sources))

    result = []
    for file in files:
        for replacement in replacements(file):
            taken.add(replacement.name)
            result.append(replacement)
    return result
