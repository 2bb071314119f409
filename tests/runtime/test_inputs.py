import os
import time

import pytest

from chessmill.errors import InputError
from chessmill.storage import inputs
from chessmill.storage.files import checksum
from chessmill.storage.inputs import InputFile, content_hash, unchanged


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "stored"
    path.write_text("1. e4 e5")
    time.sleep(0.02)  # so that the next write gets another timestamp
    return InputFile("games.pgn", path, checksum(path))


def rewrite_keeping_the_time(path, text="1. e4 e5"):
    before = path.stat()
    path.write_text("")
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_with_a_copy(path):
    path.with_name("copy").write_bytes(path.read_bytes())
    path.with_name("copy").replace(path)


def link_and_edit(path):
    os.link(path, path.with_name("link"))
    rewrite_keeping_the_time(path, "1. d4 d5")


CHANGES = [
    lambda path: path.write_text("1. d4"),
    lambda path: path.write_text("1. e4 e5"),
    lambda path: path.unlink(),
    rewrite_keeping_the_time,
    replace_with_a_copy,
    link_and_edit,
]


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_during_the_block_names_the_file(file, change):
    with pytest.raises(InputError, match=r"games\.pgn changed"), unchanged([file]):
        change(file.path)


@pytest.mark.parametrize("remembered", [False, True])
def test_a_change_before_the_block_stops_it_from_starting(file, tmp_path, remembered):
    file.path.write_text("1. d4 d5")
    with pytest.raises(InputError, match=r"games\.pgn changed"), unchanged([file], tmp_path if remembered else None):
        pytest.fail("the block ran")


def test_the_blocks_own_error_does_not_hide_the_change(file):
    def read(change):
        with unchanged([file]):
            change()
            raise EOFError

    with pytest.raises(EOFError):
        read(lambda: None)
    with pytest.raises(InputError, match=r"games\.pgn changed"):
        read(lambda: file.path.write_text(""))


def test_linking_and_protecting_a_file_is_no_change(file):
    with unchanged([file]) as check:
        os.link(file.path, file.path.with_name("in-the-cache"))
        file.path.chmod(0o444)
        check()


def test_the_checksum_of_a_file_that_changed_while_it_was_hashed_is_not_remembered(file, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "_TIMESTAMP_STEP_NS", 0)
    with monkeypatch.context() as patched:
        patched.setattr(inputs, "checksum", lambda path: rewrite_keeping_the_time(path) or "of half the file")
        with pytest.raises(InputError, match="stored changed"):
            content_hash(file.path, tmp_path / "work")
    assert not (tmp_path / "work").exists()
    assert content_hash(file.path, tmp_path / "work") == file.checksum
    monkeypatch.setattr(inputs, "checksum", lambda path: pytest.fail("an untouched file was hashed again"))
    assert content_hash(file.path, tmp_path / "work") == file.checksum
