from collections import Counter

import chess
import pytest

from chessmill.errors import InputError
from chessmill.storage.manifest import write_manifest
from chessmill.storage.parquet import write_part
from tests.data import game_row, random_rows, rows_of, sampled, sharded, stored_games, table_of
from tests.support import boards_of, random_game

NO_HELD_OUT = {"validation_share": 0, "test_share": 0}


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    rows = [row | {"white": f"Ann{index % 2}", "black": "Bo"} for index, row in enumerate(random_rows(150, 12))]
    return stored_games(tmp_path_factory.mktemp("games"), rows)


def keys(manifest, split="train"):
    return {(row["game_id"], row["ply"]) for row in rows_of(manifest, split)}


def positions(manifest, split):
    return [row["fen"].rsplit(" ", 2)[0] for row in rows_of(manifest, split)]


def test_rows_agree_with_python_chess(tmp_path):
    shuffle = chess.Board()
    for move in ["Nf3", "Nf6", "Ng1", "Ng8"] * 2 + ["e4"]:
        shuffle.push_san(move)
    finals = [shuffle, chess.Board(), random_game(1, 200, "4k3/8/8/8/8/8/8/R3K3 b Q - 7 30"), random_game(2, 200)]
    sample, _ = sampled(tmp_path, stored_games(tmp_path, list(map(game_row, finals)), 2), **NO_HELD_OUT)
    expected = [
        (board.fen(), ply, move.uci(), max(n for n in range(1, 12) if board.is_repetition(n)))
        for final in finals
        for ply, (board, move) in enumerate(zip(boards_of(final), final.move_stack, strict=False))
    ]
    assert [(r["fen"], r["ply"], r["played_move"], r["repetitions"]) for r in rows_of(sample, "train")] == expected
    assert expected[8][3] == 3


def test_an_eval_belongs_to_the_next_position_and_its_mover(tmp_path):
    rows = [game_row(random_game(0, 4), evals=[30, None, -31998, 5], clocks=[60, 59, None, 57])]
    games = stored_games(tmp_path, [game_row(random_game(1, 2)), *rows], 1)
    found = rows_of(sampled(tmp_path, games, **NO_HELD_OUT)[0], "train")
    assert [row["pgn_score"] for row in found] == [None, None, None, -30, None, 31998]
    assert [row["clock"] for row in found] == [None, None, 60, 59, None, 57]
    assert [r["ply"] for r in rows_of(sampled(tmp_path, games, require_eval=True, **NO_HELD_OUT)[0], "train")] == [1, 3]


@pytest.mark.parametrize("dedupe", ["none", "position_move", "position"])
def test_a_larger_sample_contains_a_smaller_and_keeps_the_held_out_sets(tmp_path, games, dedupe):
    (small, report), (large, _), (whole, _) = (
        sampled(tmp_path, games, max_rows=cap, dedupe=dedupe) for cap in (200, 400, None)
    )
    assert (small.rows("train"), large.rows("train")) == (200, 400)
    assert keys(small) < keys(large) < keys(whole)
    assert small.digest("test") == whole.digest("test")
    assert report["rows_in"] == 150 * 12
    assert "sample.max_rows kept 200" in report["caps"][0]
    pairs = list(zip(positions(whole, "train"), table_of(whole, "train")["played_move"].to_pylist(), strict=True))
    assert (len(set(pairs)) == len(pairs)) == (dedupe != "none")
    assert (len(set(positions(whole, "train"))) == len(pairs)) == (dedupe == "position")


def test_dedupe_looks_further_when_most_positions_repeat(tmp_path):
    same = [game_row(random_game(0, 20), round=str(number)) for number in range(300)]
    sample, _ = sampled(tmp_path, stored_games(tmp_path, same + random_rows(3)), max_rows=100, dedupe="position")
    assert len(set(positions(sample, "train"))) == sample.rows("train") == 100


def test_no_game_or_position_lies_in_two_splits(tmp_path, games):
    sample, report = sampled(tmp_path, games, validation_rows=999, test_rows=999)
    splits = ("train", "validation", "test")
    for groups in (
        [{game for game, _ in keys(sample, s)} for s in splits],
        [set(positions(sample, s)) for s in splits],
    ):
        assert all(groups)
        assert sum(map(len, groups)) == len(set.union(*groups))
    assert report["dropped"].keys() == {"held_out_overlap"}
    assert Counter(ply for _, ply in keys(sample))[0] == len({game for game, _ in keys(sample)})


def test_the_seed_moves_only_the_training_rows(tmp_path, games):
    (first, _), (second, _) = (sampled(tmp_path, games, max_rows=100, seed=seed) for seed in (0, 1))
    assert len(keys(first) & keys(second)) < 30
    assert first.digest("validation") == second.digest("validation")


def test_sides(tmp_path, games):
    winners = rows_of(sampled(tmp_path, games, side="winner", min_ply=2)[0], "train")
    assert {(row["result"], row["fen"].split()[1]) for row in winners} == {("1-0", "w"), ("0-1", "b")}
    assert min(row["ply"] for row in winners) == 2
    named = rows_of(sampled(tmp_path, games, side="ann1", extra_columns=["white"])[0], "train")
    twice = table_of(sampled(tmp_path, games, extra_columns=["result", "white", "white"])[0], "train")
    assert twice.column_names == list(named[0])
    assert {(row["white"], row["fen"].split()[1]) for row in named} == {("Ann1", "w")}
    with pytest.raises(InputError, match=r"'Nobody', who is in no game .* frequent players are 'Bo'"):
        sampled(tmp_path, games, side="Nobody")


def test_a_fixed_test_set_stays_out_of_training(tmp_path, games):
    fixed = sharded(tmp_path, sampled(tmp_path, games, held_out_seed=5)[0])
    assert set(positions(fixed, "test")) & set(positions(sampled(tmp_path, games)[0], "train"))
    sample, _ = sampled(tmp_path, games, keep_out=fixed)
    assert not set(positions(fixed, "test")) & set(positions(sample, "train") + positions(sample, "validation"))


def test_rows_with_no_game_split_by_position(tmp_path, games):
    rows = table_of(sampled(tmp_path, games, **NO_HELD_OUT)[0], "train")
    rows = rows.set_column(1, "game_id", [[None] * len(rows)]).cast(rows.schema)
    source = write_manifest(tmp_path, "games", [write_part(rows, tmp_path, "positions/0.parquet")])
    sample, report = sampled(tmp_path, source, validation_rows=999, test_rows=999)
    assert report["rows_out"] == len(rows)
    assert positions(sample, "test")
    assert not set(positions(sample, "test")) & set(positions(sample, "train"))
