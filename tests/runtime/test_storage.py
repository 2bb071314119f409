import pyarrow as pa
import pytest

from chessmill.errors import DamagedError, InputError
from chessmill.storage.files import by_rename, read_json, write_json
from chessmill.storage.inputs import content_hash, find_files
from chessmill.storage.manifest import MANIFEST, read_manifest, write_manifest
from chessmill.storage.parquet import read_part, write_part
from chessmill.storage.spill import database, rows_of_part, save_by_part, scan
from chessmill.storage.work import Piece, resume_piece, work_folder

TABLE = pa.table({"n": [1, 2, 3]})


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), by_rename(tmp_path / "file") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}


def test_a_piece_is_built_once_and_again_only_if_damaged(tmp_path):
    builds = []

    def build():
        builds.append(1)
        return Piece([write_part(TABLE, tmp_path, "a/0.parquet")], {"count": 3})

    first = resume_piece(tmp_path / "receipt", tmp_path, build)
    assert resume_piece(tmp_path / "receipt", tmp_path, build) == first
    assert len(builds) == 1
    first.parts[0].path.write_bytes(b"damage")
    with pytest.raises(DamagedError, match=r"0\.parquet"):
        read_part(first.parts[0])
    assert read_part(resume_piece(tmp_path / "receipt", tmp_path, build).parts[0]) == TABLE


def test_a_work_folder_belongs_to_its_key_and_sheds_half_written_files(tmp_path):
    with work_folder(tmp_path, "kind", {"depth": 1}) as folder:
        (folder / "done").touch()
        (folder / ".left.partial").touch()
    with work_folder(tmp_path, "kind", {"depth": 1}) as folder:
        assert [path.name for path in folder.iterdir()] == ["done"]
    with work_folder(tmp_path, "kind", {"depth": 2}) as folder:
        assert not list(folder.iterdir())


def test_a_manifest_refuses_another_kind_and_a_newer_format(tmp_path):
    written = write_manifest(tmp_path, "games", [write_part(TABLE, tmp_path, "games/0.parquet")])
    assert read_manifest(tmp_path, "games") == written
    with pytest.raises(InputError, match="is a games folder"):
        read_manifest(tmp_path, "model")
    write_json(tmp_path / MANIFEST, read_json(tmp_path / MANIFEST) | {"format_version": 2})
    with pytest.raises(InputError, match="upgrade chessmill"):
        read_manifest(tmp_path, "games")


def test_queries_take_any_folder_name(tmp_path):
    folder = tmp_path / "it's [a] n=7 *"
    file = write_part(TABLE, folder, "t.parquet").path
    with database(folder) as connection:
        assert save_by_part(connection, f"SELECT n % 2 AS part, n AS row FROM {scan([file])}", folder / "out") == 3
    assert [rows_of_part(folder / "out", part)["row"].to_pylist() for part in range(3)] == [[2], [1, 3], []]


def test_inputs_are_files_folders_or_globs_each_once(tmp_path):
    for name in ("b.pgn", "a [1].pgn", "more/c.pgn", "more/.hidden"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    assert list(find_files(["b.pgn", "a [1].pgn", "*.pgn", "more"], tmp_path)) == ["b.pgn", "a [1].pgn", "more/c.pgn"]
    with pytest.raises(InputError, match=r"no file matches '\*\.zst'"):
        find_files(["*.zst"], tmp_path)


def test_a_remembered_checksum_follows_the_content(tmp_path):
    file = tmp_path / "games.pgn"
    file.write_text("one")
    before = content_hash(file, tmp_path / "work")
    assert content_hash(file, tmp_path / "work") == before
    file.write_text("other")
    assert content_hash(file, tmp_path / "work") != before
