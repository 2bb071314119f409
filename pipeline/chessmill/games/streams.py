"""Open a user's file as streams of plain bytes, whatever it is packed in.

`members` recognises compression, archives and UTF-16 by a file's content, never by its name. `decompressed` undoes
one known compression. Both notice a file that ends early, which some of the libraries' own readers do not.
"""

import bz2
import codecs
import io
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any

import zstandard

from chessmill.errors import InputError
from chessmill.games.binary.bullet_records import is_bullet

HEAD_BYTES = 1 << 16  # how much `Member.stream.peek()` returns at the start, unless the member is shorter
MAX_LAYERS = 6  # of archives and compression around one file
# zlib and zstandard return all their output at once. With this little input per call, that is at most 64 MB.
_FEED_BYTES = 2048
_ZSTD_WINDOW = 1 << 31  # `zstd --long=31`
_GZIP_FRAMING = 16 + zlib.MAX_WBITS
_DAMAGE = (OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError, zipfile.BadZipFile, tarfile.TarError)

_ZSTD_MAGIC = (
    b"\x28\xb5\x2f\xfd",
    *(bytes([skippable]) + b"\x2a\x4d\x18" for skippable in range(0x50, 0x60)),
)
_COMPRESSION_MAGIC = {
    "zstd": _ZSTD_MAGIC,
    "gzip": (b"\x1f\x8b",),
    "bzip2": tuple(b"BZh%d" % level for level in range(1, 10)),
    "xz": (b"\xfd7zXZ\x00",),
}
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "zstd": lambda: zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW).decompressobj(),
    "gzip": lambda: zlib.decompressobj(_GZIP_FRAMING),
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
    "deflate": zlib.decompressobj,  # HTTP's name for zlib's format; it is never recognised by content
}
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_TAR_MAGIC = (b"ustar\x00", b"ustar  \x00")
_TAR_MAGIC_AT = 257
_OTHER_ARCHIVES = {b"7z\xbc\xaf\x27\x1c": "7z", b"Rar!\x1a\x07": "RAR"}


@dataclass(frozen=True)
class Member:
    """The content of a plain file, or of one file in an archive. Read it before asking for the next member."""

    name: str  # `games.zip/week1.pgn` inside an archive
    stream: "io.BufferedReader[Any]"
    path: Path | None = None  # set if the stream is this file unchanged, for readers that must seek
    cuts: list[str] = field(default_factory=list)  # while reading, collects the names of files that end early
    position: Callable[[], int] = int  # how many bytes of the file on disk have been read


def record_cut(name: str, cuts: list[str], allow_truncated: bool) -> None:
    """Add a file that ends early to a `Member`'s `cuts`, or raise `InputError` if that is not allowed."""
    if not allow_truncated:
        raise InputError(
            f"{name} is truncated; fetch it again, or read up to the cut with --allow-truncated"
            " (ingest.allow_truncated=true)"
        )
    cuts.append(name)


class _Joined(io.RawIOBase):
    """Presents blocks of bytes as one stream. Only the last read returns fewer bytes than were asked for."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target, filled = memoryview(buffer).cast("B"), 0
        while filled < len(target):
            if not self._rest:
                if (block := next(self._blocks, None)) is None:
                    break
                self._rest = memoryview(block)
            size = min(len(self._rest), len(target) - filled)
            target[filled : filled + size] = self._rest[:size]
            self._rest, filled = self._rest[size:], filled + size
        return filled


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    while block := file.read(HEAD_BYTES):
        yield block


def _decompressed(file: IO[bytes], new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Decompress every frame of a file. Raises `EOFError` if the file ends inside a frame."""
    data = b""
    while data or (data := file.read(_FEED_BYTES)):
        if not (data := data.lstrip(b"\0")):  # padding between frames
            continue
        decompressor = new_decompressor()
        bounds_its_output = hasattr(decompressor, "needs_input")
        while True:
            if bounds_its_output:
                yield decompressor.decompress(data, HEAD_BYTES)
                while not (decompressor.eof or decompressor.needs_input):
                    yield decompressor.decompress(b"", HEAD_BYTES)
            elif block := decompressor.decompress(data):
                yield block
            if decompressor.eof:
                break
            if not (data := file.read(_FEED_BYTES)):
                raise EOFError
        data = decompressor.unused_data


def decompressed(file: IO[bytes], compression: str, allow_truncated: bool = False) -> "io.BufferedReader[Any]":
    """Undo one known compression, and nothing else that the content may be packed in.

    Args:
        file: The compressed bytes, in one frame or several.
        compression: `zstd`, `gzip`, `bzip2`, `xz` or `deflate`.
        allow_truncated: Whether a file that ends early is read as far as it goes.

    Returns:
        A stream of the content. Reading it raises `ValueError` if the data is damaged or ends early.

    Raises:
        ValueError: The compression is unknown.
    """
    if compression not in _DECOMPRESSORS:
        raise ValueError(f"chessmill knows {', '.join(_DECOMPRESSORS)}")

    def blocks() -> Iterator[bytes]:
        try:
            yield from _decompressed(file, _DECOMPRESSORS[compression])
        except EOFError:
            if not allow_truncated:
                raise ValueError("the data ends early") from None
        except _DAMAGE as error:
            raise ValueError(str(error)) from error

    return io.BufferedReader(_Joined(blocks()), HEAD_BYTES)


def _wide_encoding(head: bytes) -> str | None:
    """Recognise UTF-16 or UTF-32 by its byte order mark, or else by the zero bytes between ASCII characters."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        sample = head[:256].decode(encoding, "replace")
        if sample and sum(" " <= letter <= "~" or letter in "\t\r\n" for letter in sample) > 0.7 * len(sample):
            return encoding
    return None


def _transcoded(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    return (text.encode() for text in codecs.iterdecode(_blocks(file), encoding, "replace"))


def _is_hidden(name: str) -> bool:
    return any(part == "__MACOSX" or (part.startswith(".") and part != "..") for part in PurePosixPath(name).parts)


@dataclass
class _Unpacker:
    """Removes the compression and archives around one file's content, layer by layer."""

    allow_truncated: bool
    position: Callable[[], int]
    cuts: list[str] = field(default_factory=list)

    def unpack(self, name: str, stream: "io.BufferedReader[Any]", path: Path | None, layers: int) -> Iterator[Member]:
        if layers > MAX_LAYERS:
            raise InputError(f"{name} is packed more than {MAX_LAYERS} times over; unpack it first")
        head = stream.peek(HEAD_BYTES)
        for magic, kind in _OTHER_ARCHIVES.items():
            if head.startswith(magic):
                raise InputError(f"{name} is a {kind} archive, which chessmill does not open; unpack it first")
        for name_inside, blocks in self._contents(name, stream, head):
            if blocks is None:
                yield Member(name, stream, path, self.cuts, self.position)
            else:
                inner = io.BufferedReader(_Joined(self._checked(name_inside, blocks)), HEAD_BYTES)
                yield from self.unpack(name_inside, inner, None, layers + 1)

    def _contents(self, name: str, stream: IO[bytes], head: bytes) -> Iterator[tuple[str, Iterator[bytes] | None]]:
        """Remove the outermost layer, and yield each name and content under it. The content is None for plain data."""
        compression = next((kind for kind, magic in _COMPRESSION_MAGIC.items() if head.startswith(magic)), None)
        if is_bullet(head):  # it starts with a bitboard, which can equal a byte order mark or a magic number
            yield name, None
        elif compression:
            yield name, _decompressed(stream, _DECOMPRESSORS[compression])
        elif head.startswith(_ZIP_MAGIC):
            yield from self._zip_contents(name, stream)
        elif head.startswith(_TAR_MAGIC, _TAR_MAGIC_AT):
            yield from self._tar_contents(name, stream)
        else:
            encoding = _wide_encoding(head)
            yield name, _transcoded(stream, encoding) if encoding else None

    def _checked(self, name: str, blocks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from blocks
        except (EOFError, tarfile.ReadError):
            record_cut(name, self.cuts, self.allow_truncated)
        except _DAMAGE as error:
            raise InputError(f"{name} is damaged ({error}); fetch or copy it again") from error

    def _zip_contents(self, name: str, stream: IO[bytes]) -> Iterator[tuple[str, Iterator[bytes]]]:
        if not stream.seekable():
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                yield from self._zip_contents(name, copy)
            return
        try:
            with zipfile.ZipFile(stream) as archive:
                for entry in archive.infolist():
                    if not (entry.is_dir() or _is_hidden(entry.filename)):
                        with archive.open(entry) as file:
                            yield f"{name}/{entry.filename}", _blocks(file)
        except RuntimeError as error:  # encrypted, or packed by a method that Python lacks
            raise InputError(f"{name} needs a password or another unzip program; unpack it first") from error
        except (*_DAMAGE, ValueError) as error:
            raise InputError(f"{name} is a truncated or damaged zip ({error}); fetch it again") from error

    def _tar_contents(self, name: str, stream: IO[bytes]) -> Iterator[tuple[str, Iterator[bytes]]]:
        try:
            with tarfile.open(fileobj=stream, mode="r|") as archive:
                for entry in archive:
                    if entry.isfile() and not _is_hidden(entry.name) and (file := archive.extractfile(entry)):
                        yield f"{name}/{entry.name}", _blocks(file)
            while stream.read(HEAD_BYTES):  # the compression around it has its checksum at the very end
                pass
        except tarfile.ReadError:
            record_cut(name, self.cuts, self.allow_truncated)


def members(path: Path, name: str, allow_truncated: bool = False) -> Iterator[Member]:
    """Open each file that `path` holds, in order. There is only one unless it is an archive.

    Args:
        path: The file on disk.
        name: What messages call the file.
        allow_truncated: Whether an archive that ends early is read as far as it goes.

    Yields:
        Each member, decompressed. UTF-16 and UTF-32 are converted to UTF-8.

    Raises:
        InputError: The file cannot be opened, is damaged or ends early. Reading a member can raise this too.
    """
    try:
        file = io.BufferedReader(io.FileIO(path), HEAD_BYTES)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
    with file:
        yield from _Unpacker(allow_truncated, file.tell).unpack(name, file, path, 0)
