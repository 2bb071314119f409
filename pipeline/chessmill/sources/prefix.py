"""Downloading only the first records of a huge zstd file, such as the first games of a Lichess month."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import zstandard

from chessmill.errors import DownloadError
from chessmill.games.streams import decompressed
from chessmill.sources.download import Download
from chessmill.storage.files import by_rename
from chessmill.storage.inputs import InputFile

_FIRST_BYTES = 1 << 18  # enough to learn how many bytes a record takes
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Prefix:
    """The start of a download, cut after a whole number of records."""

    file: InputFile
    records: int
    cut: bool  # False if `file` is the whole download


def _blocks(path: Path) -> Iterator[bytes]:
    """Decompress as much as possible of a partial download."""
    with path.open("rb") as file, decompressed(file, "zstd", allow_truncated=True) as reader:
        while block := reader.read(_BLOCK_BYTES):
            yield block


def _measure(path: Path, opening: bytes, limit: int) -> tuple[int, int | None]:
    """Count the records in a file, up to `limit`. Also return the offset of the next record, if there is one."""
    marker = b"\n" + opening
    records, offset, tail = 0, -1, b"\n"  # `offset` is that of `tail`
    for block in _blocks(path):
        text = tail + block
        count = text.count(marker)
        if records + count > limit:
            return limit, offset + len(text) - len(text.split(marker, limit - records + 1)[-1]) - len(opening)
        records += count
        tail = text[-len(opening) :]
        offset += len(text) - len(tail)
    return records, None


def _copy_start(source: Path, target: Path, size: int) -> None:
    compressor = zstandard.ZstdCompressor(level=3, write_checksum=True)
    with target.open("wb") as file, compressor.stream_writer(file, size) as writer:
        for block in _blocks(source):
            writer.write(block[:size])
            size -= len(block)
            if size <= 0:
                break


def _cut_name(name: str, limit: int) -> str:
    folder, slash, file = name.rpartition("/")
    return f"{folder}{slash}first-{limit}-of-{file}"


def starts_with(download: Download, opening: bytes) -> bool:
    """Whether the resource is zstd, and its content starts with `opening`."""
    whole = download.kept(download.resource.label)
    if whole is None:
        download.transfer.extend(_FIRST_BYTES)
    try:
        return next(_blocks(whole.path if whole else download.transfer.path), b"").startswith(opening)
    except ValueError:
        return False


def kept_prefix(download: Download, name: str, limit: int) -> Prefix | None:
    """What an earlier call of `first_records` cut, if it is still there."""
    file = download.kept(_cut_name(name, limit), f"first {limit}")
    return Prefix(file, limit, cut=True) if file else None


def first_records(download: Download, name: str, opening: bytes, limit: int, sha256: str | None) -> Prefix:
    """Return a zstd file of the first `limit` records. A record begins with a line that starts with `opening`.

    The file's bytes do not depend on how much had been downloaded before. The partial download is kept, so a larger
    limit continues from it. `sha256` can be checked only if the download reaches the end of the file.
    """
    if prefix := kept_prefix(download, name, limit):
        return prefix
    transfer, wanted = download.transfer, _FIRST_BYTES
    while True:
        whole = download.kept(name)
        if whole is None:
            transfer.extend(wanted)
            if transfer.complete() or transfer.version.encoding:
                whole = download.whole(name, sha256)
        source = whole.path if whole else transfer.path
        try:
            records, end = _measure(source, opening, limit)
        except ValueError as error:
            transfer.discard()
            raise DownloadError(
                f"{download.resource.label} is not the zstd file that was expected ({error}); run again"
            ) from error
        if end is not None:
            with by_rename(download.folder / "cut") as partial:
                _copy_start(source, partial, end)
            file = download.keep(download.folder / "cut", _cut_name(name, limit), f"first {limit}")
            return Prefix(file, limit, cut=True)
        if whole:
            return Prefix(whole, records, cut=False)
        wanted = int(transfer.size() * (1.02 * limit / records if records else 2)) + _FIRST_BYTES
