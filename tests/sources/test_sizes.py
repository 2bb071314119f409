import gzip

import pytest

from chessmill.fingerprints.dependencies import Locations
from chessmill.sources.chesscom import ChesscomSource
from chessmill.sources.files import FilesSource
from chessmill.sources.lichess import LichessSource
from chessmill.sources.positions import PositionsSource
from tests.projects import write_games
from tests.support import shared


def source_size(source, folder):
    return source.size(Locations(folder, folder))


def test_small_files_are_counted_and_large_ones_judged_by_their_start(tmp_path):
    text = write_games(tmp_path / "few.pgn", 10).read_bytes()
    (tmp_path / "many.pgn.gz").write_bytes(gzip.compress(text * 2000, 0))
    (tmp_path / "positions.epd").write_text("4k3/8/8/8/8/8/8/4K3 w - - ce 0;\n" * 7)
    assert source_size(FilesSource(paths=["few.pgn"]), tmp_path).rows == 10
    assert source_size(FilesSource(paths=["*.gz"]), tmp_path).rows == pytest.approx(20_000, 0.1)
    assert source_size(FilesSource(max_games=50, paths=["*.gz"]), tmp_path).rows == 50
    assert source_size(PositionsSource(paths=["*.epd"]), tmp_path).rows == 7


@pytest.mark.parametrize(
    ("name", "games"),
    [("games/lichess-2013.pgn.zst", 150_000), ("games/masters.pgn.zst", 145_716), ("games/kaggle-games.zip", 20_058)],
)
def test_real_files_come_out_within_a_third(tmp_path, name, games):
    assert source_size(FilesSource(paths=[str(shared(name))]), tmp_path).rows == pytest.approx(games, 0.33)


def test_remote_sources_are_sized_without_asking_them(tmp_path):
    first = source_size(LichessSource(), tmp_path)
    assert (first.rows, first.fetched_bytes) == pytest.approx((121_332, 17.8e6), 0.05)
    assert source_size(LichessSource(max_games=1000, months="2024"), tmp_path).fetched_bytes < 1e6
    assert source_size(ChesscomSource(user="someone"), tmp_path).guessed
