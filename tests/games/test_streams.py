import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile
import zlib

import pytest
import zstandard

from chessmill.errors import InputError
from chessmill.games.streams import decompressed, members

TEXT = f'[White "Zoë"]\n{random.Random(0).randbytes(150_000).hex()}\n'.encode()
COMPRESSORS = {
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress,
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
}
every_compressor = pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        (tmp_path / "f").write_bytes(data)
        return {member.name: member.stream.read() for member in members(tmp_path / "f", "f", **options)}

    return read


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


@every_compressor
def test_every_frame_is_read(read, compress):
    assert read(compress(TEXT[:11]) + compress(b"") + compress(TEXT[11:]) + bytes(8)) == {"f": TEXT}


@every_compressor
def test_a_cut_is_refused_unless_allowed(read, compress):
    data = compress(TEXT) + compress(TEXT)
    for cut in (data[:-1], data[:-5000]):
        with pytest.raises(InputError, match=r"f is truncated.*--allow-truncated"):
            read(cut)
        text = read(cut, allow_truncated=True)["f"]
        assert len(text) >= len(TEXT) and (TEXT * 2).startswith(text)


@every_compressor
def test_a_damaged_later_frame_is_always_refused(read, compress):
    with pytest.raises(InputError, match="f is damaged"):
        read(compress(TEXT) + b"?" + compress(TEXT)[1:], allow_truncated=True)


@pytest.mark.parametrize(
    ("name", "compress"), [("zstd", COMPRESSORS["zst"]), ("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_one_named_compression_is_undone(name, compress):
    inner = gzip.compress(TEXT)
    data = compress(inner)
    assert decompressed(io.BytesIO(data), name).read() == inner
    start = decompressed(io.BytesIO(data[:-100]), name, allow_truncated=True).read()
    assert start and inner.startswith(start)
    for bad in (data[:-100], data + b"trailing", b"<html>"):
        with pytest.raises(ValueError, match=r"\w"):
            decompressed(io.BytesIO(bad), name).read()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_wide_encodings_become_utf8(read, encoding):
    assert read(gzip.compress(TEXT.decode().encode(encoding))) == {"f": TEXT}


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_archives_nest_and_hidden_members_are_left_out(read, pack):
    files = {"b.gz": gzip.compress(TEXT), "__MACOSX/._b": b"x", "./a.zip": zipped({"c": b"inner"})}
    assert read(gzip.compress(pack(files))) == {"f/b.gz": TEXT, "f/./a.zip/c": b"inner"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (zipped({"a": TEXT})[:-30], "truncated or damaged zip"),
        (zipped({"a": TEXT})[:900] + b"??" + zipped({"a": TEXT})[902:], "f/a is damaged"),
        (tarred({"a": TEXT})[:100_000], "truncated"),
        (b"7z\xbc\xaf\x27\x1c\0", "7z archive"),
    ],
    ids=["cut zip", "damaged zip", "cut tar", "7z"],
)
def test_bad_archives(read, data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_only_a_plain_file_has_a_path(tmp_path):
    (tmp_path / "plain").write_bytes(TEXT)
    (tmp_path / "packed").write_bytes(gzip.compress(TEXT))
    paths = [member.path for name in ("plain", "packed") for member in members(tmp_path / name, name)]
    assert paths == [tmp_path / "plain", None]
