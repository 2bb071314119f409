import hashlib
import random
import struct
from functools import cache

import pytest
import zstandard

from chessmill.errors import DownloadError
from chessmill.games.streams import members
from chessmill.sources import prefix
from chessmill.sources.lichess import LichessSource
from chessmill.storage.files import files_under
from tests.sources.fetching import fetch
from tests.sources.servers import WEB_PAGE, Reply, cut
from tests.support import shared

SIZES = {"2013-01": 40, "2013-02": 6000, "2013-03": 30}


@cache
def games_of(month):
    noise = random.Random(month)
    tags = (f'[Event "{month}"]\n[Site "{noise.randbytes(200).hex()}"]' for _ in range(SIZES[month]))
    return [f"{text}\n\n1. e4 1-0\n\n".encode() for text in tags]


@cache
def dump_of(month):
    """As pzstd writes it: a skippable frame before each frame, and frames that end in mid-game."""
    text = b"".join(games_of(month))
    frames = [zstandard.compress(text[start : start + 200_001]) for start in range(0, len(text), 200_001)]
    return b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)


def path_of(month):
    return f"/standard/lichess_db_standard_rated_{month}.pgn.zst"


def publish(server, dumps):
    sums = [f"{hashlib.sha256(dump).hexdigest()}  {path_of(month)[10:]}\n" for month, dump in dumps.items()]
    server.put("/standard/sha256sums.txt", "".join(sums).encode())
    for month, dump in dumps.items():
        server.put(path_of(month), dump)


@pytest.fixture
def get(server, tmp_path):
    publish(server, {month: dump_of(month) for month in SIZES})

    def get(months, max_games=None, work="work"):
        config = LichessSource(months=months, max_games=max_games, base_url=server.url)
        return fetch(config, tmp_path / work, tmp_path)

    return get


def text_of(fetched):
    """Read as ingest does, which refuses a truncated file."""
    return b"".join(part.stream.read() for file in fetched.files for part in members(file.path, file.name))


def test_an_added_month_fetches_only_itself_and_a_stored_one_needs_no_network(get, server):
    first = get("2013-01")
    assert first.files[0].name == "lichess/lichess_db_standard_rated_2013-01.pgn.zst"
    server.requests.clear()
    both = get("2013-01..2013-02")
    assert (both.files[0], both.caps) == (first.files[0], [])
    assert both.files[1].path.read_bytes() == dump_of("2013-02")
    assert get("2013-01..2013-02") == both
    assert [request.path for request in server.requests] == ["/standard/sha256sums.txt", path_of("2013-02")]


@pytest.mark.parametrize("max_games", [None, 35])
def test_a_month_that_fails_its_checksum_is_refused_and_not_kept(get, server, max_games):
    server.put(path_of("2013-01"), dump_of("2013-03"))
    with pytest.raises(DownloadError, match="SHA-256"):
        get("2013-01", max_games)
    server.put(path_of("2013-01"), dump_of("2013-01"))
    assert text_of(get("2013-01")) == b"".join(games_of("2013-01"))


def test_bad_bytes_from_an_earlier_run_are_fetched_again(get, tmp_path):
    get("2013-02", 5)
    [partial] = tmp_path.rglob("incoming")
    partial.write_bytes(bytes(1000))
    assert get("2013-02").files[0].path.read_bytes() == dump_of("2013-02")


def test_an_unpublished_month_is_refused_before_any_download(get, server):
    server.faults = [Reply(200, WEB_PAGE)]
    with pytest.raises(DownloadError, match=r"not published 2013-04.*between 2013-01 and 2013-03"):
        get(["2013-01", "2013-04"])
    assert {request.path for request in server.requests} == {"/standard/sha256sums.txt"}


def test_a_cap_stops_the_download_and_a_larger_one_goes_on_from_there(get, server, tmp_path):
    server.faults = [None, cut(70_000)]
    small = get("2013-02", 100)
    assert text_of(small) == b"".join(games_of("2013-02")[:100])
    assert "cannot be checked" in small.caps[0]
    assert sum(path.stat().st_size for path in files_under(tmp_path)) < len(dump_of("2013-02")) / 3
    server.requests.clear()
    assert get("2013-02", 100) == small
    assert not server.requests
    assert text_of(get("2013-02", 3000)) == b"".join(games_of("2013-02")[:3000])
    assert get("2013-02").files[0].path.read_bytes() == dump_of("2013-02")
    assert {request.status for request in server.requests if request.path == path_of("2013-02")} == {206}


@pytest.mark.parametrize(
    ("max_games", "caps"), [(1, 2), (39, 2), (40, 1), (41, 2), (2500, 2), (6040, 1), (6069, 1), (6070, 0)]
)
def test_a_cap_is_exact_across_months_and_gives_the_same_bytes_cold_or_warm(get, max_games, caps):
    cold = get(list(SIZES), max_games)
    assert text_of(cold) == b"".join([game for month in SIZES for game in games_of(month)][:max_games])
    assert len(cold.caps) == caps
    get(list(SIZES), work="warm")
    warm = get(list(SIZES), max_games, work="warm")
    assert [(f.name, f.checksum) for f in warm.files] == [(f.name, f.checksum) for f in cold.files]


@pytest.mark.parametrize("block", [1, 7, 8, 9, 443])
def test_a_game_may_start_anywhere_in_a_block(get, monkeypatch, block):
    monkeypatch.setattr(prefix, "_BLOCK_BYTES", block)
    assert text_of(get("2013-01", 17)) == b"".join(games_of("2013-01")[:17])


def test_a_prefix_of_a_real_dump(get, server):
    real = shared("games/lichess-2013.pgn.zst")
    publish(server, {"2013-01": real.read_bytes()})
    text, whole = text_of(get("2013-01", 2000)), next(iter(m.stream.read() for m in members(real, "real")))
    assert text.count(b"[Event ") == 2000
    assert whole.startswith(text + b"[Event ")
