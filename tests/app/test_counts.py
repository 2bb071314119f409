import json
import shutil
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import chess
import pytest

from chessmill.app.counts import MoveCounts
from chessmill.app.served import open_models
from chessmill.errors import DamagedError, InputError
from chessmill.storage.files import files_under
from chessmill.tracking.cache import Cache, md5
from chessmill.tracking.training_data import find_train_split, read_provenance
from tests.app.trained import card_for, write_dataset
from tests.experiments.recorded import make_run, new_repository, record_run
from tests.support import boards_of, random_game


def test_counts_equal_a_plain_count_across_shards_and_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("chessmill.app.counts._ROW_GROUP_ROWS", 2048)
    rows, expected, boards = [], {}, []
    for game in (random_game(seed, 12) for seed in range(400)):
        for board, move in zip(boards_of(game), game.move_stack, strict=False):
            boards.append(board)
            rows.append({"fen": board.fen(), "played_move": move.uci()})
            expected.setdefault(board.epd(), Counter())[move.uci()] += 1
    expected[chess.Board().epd()].update(["e2e4", None])
    dataset = write_dataset(tmp_path / "it's [odd]", ["e4"], [*rows, {"fen": chess.STARTING_FEN}])
    with closing(MoveCounts(dataset.parts("train"))) as counts:
        for board in [
            *boards[::97],
            chess.Board(),
            *(max(boards, key=key) for key in (chess.Board.epd, chess.Board.ply)),
        ]:
            assert counts.at(board) == expected[board.epd()]
        assert counts.rows == len(rows) + 2 and counts.at(random_game(1, 40)) == {}


def test_transpositions_are_one_position_unless_the_rights_differ(tmp_path):
    lines = ["e4 e5 Nf3 Nc6 Bb5", "Nf3 Nc6 e4 e5 Bc4", "e4 e5 Ke2 Nc6 Ke1 Nb8 Nf3 Nc6 d4"]
    board = chess.Board("r1bqkbnr/pppp1ppp/2n5/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R w KQkq - 9 40")
    with closing(MoveCounts(write_dataset(tmp_path, lines).parts("train"))) as counts:
        assert counts.at(board) == {"f1b5": 1, "f1c4": 1}


def test_an_index_is_kept_and_a_damaged_shard_is_never_counted(tmp_path):
    parts = write_dataset(tmp_path / "dataset", ["e4"]).parts("train")
    for _ in range(2):
        with closing(MoveCounts(parts, tmp_path / "work")) as counts:
            assert counts.at(chess.Board()) == {"e2e4": 1}
        write_dataset(tmp_path / "dataset", ["d4"])
    with closing(MoveCounts(parts)) as counts, pytest.raises(DamagedError):
        counts.wait()


def test_only_the_models_own_dataset_is_taken(tmp_path, folders, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(folders["squares"], "model")
    write_dataset(tmp_path / "dataset", ["c4"])  # a later run's, beside the model
    with open_models(["model", folders["blind"]]) as (copied, cardless):
        assert "was not found" in copied.counts and "does not say" in cardless.counts
    with pytest.raises(InputError, match="none of these models was trained"), open_models(["model"], [Path("dataset")]):
        pass
    with open_models(["model"], [Path(folders["squares"]).with_name("dataset")]) as (copied,):
        assert copied.counts.at(chess.Board()) == {"e2e4": 3, "d2d4": 1}


def test_a_recorded_runs_dataset_is_read_from_the_dvc_cache(tmp_path):
    project = new_repository(tmp_path / "project")
    cache, hashes = Cache(project.root / ".dvc" / "cache"), {}
    for name in ("e4", "d4"):
        run = make_run(name, params={"train.seed": name})
        record_run(project, replace(run, hashes=run.hashes | {"shard": f"{name}run.dir"}))
    for name in ("e4", "d4"):
        dataset = write_dataset(tmp_path / name, [name])
        hashes[name], files = dataset.digest("train"), files_under(dataset.folder)
        listing = [{"relpath": file.relative_to(dataset.folder).as_posix(), "md5": md5(file)} for file in files]
        contents = {md5(file): file.read_bytes() for file in files} | {f"{name}run.dir": json.dumps(listing).encode()}
        for digest, content in contents.items():
            cache.path(digest).parent.mkdir(parents=True, exist_ok=True)
            cache.path(digest).write_bytes(content)
    (tmp_path / "README.md").write_text(card_for(hashes["d4"]))
    assert find_train_split("exp:e4", tmp_path, [], project) is None
    for model_dir in ("exp:d4", "a-copy"):
        parts = find_train_split(model_dir, tmp_path, [], project)
        with closing(MoveCounts(parts)) as counts:
            assert counts.at(chess.Board()) == {"d2d4": 1}
    parts[0].path.unlink()
    assert find_train_split("exp:d4", tmp_path, [], project) is None


def test_the_manifest_gives_the_provenance_whatever_the_readme_says(tmp_path, models):
    models["blind"].save_pretrained(tmp_path, card_for("edited"), {"train_split": "0123", "base": "4567"})
    assert read_provenance(tmp_path) == ("0123", True)


def test_a_card_tells_of_a_base_model(tmp_path, folders):
    (tmp_path / "README.md").write_text(card_for("0123", Path(folders["squares"])))
    assert read_provenance(tmp_path) == ("0123", True)
    assert not read_provenance(Path(folders["squares"])).has_base
