import base64
import gzip
import hashlib
import json
import logging
import os
import random
import subprocess
import sys
import traceback
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard

from chessmill.errors import ConfigError, DownloadError
from chessmill.sources.positions import PositionsSource
from chessmill.sources.puzzles import fetch_puzzles
from chessmill.sources.urls import UrlSource
from chessmill.storage.files import checksum, files_under
from tests.sources.fetching import fetch
from tests.sources.servers import WEB_PAGE, Reply, cut, pgn, static

GAMES = "".join(pgn(f"old{number}") for number in range(100)).encode()
OTHER = GAMES.replace(b"old", b"new")  # of the same length


def get(work, *urls, **settings):
    return fetch(UrlSource(urls=list(urls), **settings), work, work).files


def content(work, url, **settings):
    [file] = get(work, url, **settings)
    assert file.checksum == checksum(file.path)
    return file.path.read_bytes()


def test_a_file_is_fetched_once_even_by_runs_side_by_side(server, tmp_path):
    url = server.put("/week/games.pgn", GAMES)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: content(tmp_path, url), range(3))) == [GAMES] * 3
    [request] = server.requests
    assert request.headers["user-agent"].startswith("chessmill/")


def test_names_are_safe_distinct_and_free_of_the_port(server, tmp_path):
    paths = ["/a/g.pgn", "/b/g.pgn", "/..%2F..%2F$(x)%20y.pgn", "/%2E%2E", "/", "/a/g.pgn"]
    names = [file.name for file in get(tmp_path, *(server.put(path, GAMES) for path in paths))]
    folders = ["127.0.0.1", "127.0.0.1-2", "127.0.0.1", "127.0.0.1", "127.0.0.1-2"]
    assert names == list(map("/".join, zip(folders, ["g.pgn", "g.pgn", "_x_y.pgn", "file", "file"], strict=True)))


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified"])
def test_a_download_outlasts_many_cuts_and_resumes_at_each(server, tmp_path, validator):
    url = server.put("/g", GAMES, validator=validator)
    server.faults = [cut(500)] * 10
    assert content(tmp_path, url) == GAMES
    assert [r.headers["range"] for r in server.requests[1:]] == [f"bytes={500 * n}-" for n in range(1, 11)]


def test_a_later_run_resumes_after_the_retries_have_run_out(server, pauses, tmp_path):
    url = server.put("/g", GAMES)
    server.faults = [cut(1000)] + [Reply(503)] * 5
    with pytest.raises(DownloadError, match=r"503 Service Unavailable.*run again"):
        get(tmp_path, url)
    assert pauses == [1, 2, 4, 8, 16]
    assert content(tmp_path, url) == GAMES
    assert server.requests[-1].headers["range"] == "bytes=1000-"


@pytest.mark.parametrize("seed", range(40))
def test_any_server_with_any_faults_gives_one_whole_version(server, tmp_path, seed):
    choose = random.Random(seed)
    behaviour = {
        "validator": choose.choice(["ETag", "Last-Modified", None]),
        "ranges": choose.random() < 0.7,
        "if_range": choose.random() < 0.7,
        "framing": choose.choice(["length", "chunked", "close"]),
    }
    url = server.put("/g", GAMES, **behaviour)

    def cut_and_change(reply):
        server.put("/g", OTHER, **behaviour)
        return cut(3000)(reply)

    later = [cut(choose.randrange(1, 2000)), Reply(500, WEB_PAGE), Reply(429)]
    server.faults = [cut_and_change, *choose.sample(later, 2)]
    assert content(tmp_path, url) == OTHER


def test_a_download_that_is_killed_resumes(server, tmp_path):
    body = random.Random(0).randbytes(1 << 20)
    url = server.put("/g", body)
    server.faults = [cut(300_000), Reply(429)]
    code = (
        "import pathlib, sys; from chessmill.sources.puzzles import fetch_puzzles;"
        " fetch_puzzles(sys.argv[1], pathlib.Path(sys.argv[2]))"
    )
    with subprocess.Popen([sys.executable, "-c", code, url, tmp_path], stderr=subprocess.PIPE) as run:
        assert b"trying again" in run.stderr.readline()
        run.kill()
    assert content(tmp_path, url) == body
    assert server.requests[-1].headers["range"] == "bytes=300000-"


def test_a_weak_etag_is_not_trusted_for_resuming(server, tmp_path):
    url = server.put("/g", GAMES, validator=None, headers={"ETag": 'W/"1"'})
    server.faults = [cut(1000)]
    assert content(tmp_path, url) == GAMES
    assert "range" not in server.requests[1].headers


def test_a_range_that_starts_elsewhere_is_not_appended(server, tmp_path):
    url = server.put("/g", GAMES)
    span = {"Content-Range": f"bytes 0-{len(GAMES) - 1}/{len(GAMES)}"}
    server.faults = [cut(1000), lambda reply: Reply(206, GAMES, reply.headers | span)]
    assert content(tmp_path, url) == GAMES


def test_rate_limits_are_honoured(server, pauses, tmp_path):
    url = server.put("/g", GAMES)
    dated = {"Date": "Mon, 01 Jan 2024 10:00:00 GMT", "Retry-After": "Mon, 01 Jan 2024 10:02:00 GMT"}
    server.faults = [Reply(429), Reply(429, headers={"Retry-After": 7}), Reply(503, headers=dated)]
    assert content(tmp_path, url) == GAMES
    assert pauses == [60, 7, 120]
    server.faults = [Reply(429, headers={"Retry-After": 7200})]
    with pytest.raises(DownloadError, match="120 minutes"):
        get(tmp_path / "other", url)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(404, WEB_PAGE), "404 Not Found; check the URL"),
        (Reply(401), "source.token_env"),
        (Reply(204), "204"),
        (Reply(200, WEB_PAGE), "web page"),
        (Reply(200, b'<?xml version="1.0"?><Error/>'), "web page"),
        (Reply(200, b'{"error": "no game e4"}'), "web page"),
        (Reply(200, b"Too many downloads today.\n"), "web page"),
        (Reply(200, b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a21\nsize 12\n"), "web page"),
        (Reply(200, b""), "web page"),
        (Reply(200, GAMES, {"Content-Encoding": "br"}), "Content-Encoding"),
        (Reply(200, gzip.compress(GAMES)[:-20], {"Content-Encoding": "gzip"}), "Content-Encoding"),
        (Reply(200, zlib.compress(GAMES)[:-20], {"Content-Encoding": "deflate"}), "Content-Encoding"),
        (Reply(302, headers={"Location": "/g"}), "redirect"),
    ],
)
def test_what_is_not_data_is_refused_and_not_kept(server, tmp_path, reply, message):
    server.routes["/g"] = lambda _: reply
    with pytest.raises(DownloadError, match=message):
        get(tmp_path, f"{server.url}/g")
    assert content(tmp_path, server.put("/g", GAMES)) == GAMES


@pytest.mark.parametrize("body", [b"1. e4 e5 *", b"8/8/8/8/8/8/8/K1k5 w - -", b"moves\ne2e4\n", GAMES])
def test_data_is_told_by_content_and_not_by_content_type(server, tmp_path, body):
    assert content(tmp_path, server.put("/g", body, headers={"Content-Type": "text/html"})) == body


@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstandard.compress)]
)
def test_a_content_encoding_is_undone_after_resuming(server, tmp_path, encoding, pack):
    url = server.put("/g", pack(GAMES), headers={"Content-Encoding": encoding})
    server.faults = [cut(300)]
    assert content(tmp_path, url) == GAMES
    assert server.requests[1].headers["range"] == "bytes=300-"


def test_checksums(server, tmp_path):
    packed = gzip.compress(GAMES)
    url = server.put("/g.pgn.gz", packed, headers={"Content-Encoding": "gzip"})
    for expected in (packed, GAMES):
        assert content(tmp_path, url, sha256=[hashlib.sha256(expected).hexdigest()]) == expected
    with pytest.raises(DownloadError, match="SHA-256"):
        get(tmp_path, url, sha256=["0" * 64])


@pytest.mark.parametrize("validator", ["ETag", "Last-Modified"])
def test_a_refresh_fetches_only_a_changed_file_and_spares_links_to_the_old(server, tmp_path, validator):
    url = server.put("/g", GAMES, validator=validator)
    os.link(get(tmp_path, url)[0].path, tmp_path / "raw")
    assert content(tmp_path, url, refresh=1) == GAMES
    server.put("/g", OTHER, validator=validator)
    assert content(tmp_path, url, refresh=1) == GAMES
    assert [request.status for request in server.requests] == [200, 304]
    assert content(tmp_path, url, refresh=2) == OTHER
    assert (tmp_path / "raw").read_bytes() == GAMES


@pytest.mark.parametrize("victim", ["data", "receipt"])
def test_damage_in_the_work_folder_is_repaired(server, tmp_path, victim):
    url = server.put("/g", GAMES)
    path = get(tmp_path, url)[0].path
    (path if victim == "data" else path.with_name("receipt.json")).write_bytes(b"[1")
    assert content(tmp_path, url) == GAMES


def test_a_token_stays_with_its_host(server, start_server, tmp_path, monkeypatch):
    monkeypatch.setenv("GAMES_TOKEN", "hunter2\n")
    mirror = start_server()
    elsewhere = mirror.put("/g", GAMES)
    server.routes["/g"] = lambda _: Reply(302, headers={"Location": elsewhere})
    assert content(tmp_path, f"{server.url}/g", token_env="GAMES_TOKEN") == GAMES
    assert server.requests[0].headers["authorization"] == "Bearer hunter2"
    assert "authorization" not in mirror.requests[0].headers
    with pytest.raises(ConfigError, match="several hosts"):
        get(tmp_path, f"{server.url}/g", elsewhere, token_env="GAMES_TOKEN")
    with pytest.raises(ConfigError, match="not set"):
        get(tmp_path, elsewhere, token_env="CHESSMILL_NO_SUCH_TOKEN")


def test_a_token_is_not_sent_unencrypted(server, tmp_path, monkeypatch):
    monkeypatch.setenv("GAMES_TOKEN", "hunter2")
    monkeypatch.setattr("chessmill.sources.web.is_loopback", lambda _: False)
    with pytest.raises(ConfigError, match="https://"):
        get(tmp_path, server.put("/g", GAMES), token_env="GAMES_TOKEN")
    assert not server.requests


def test_a_secret_url_leaves_no_trace(server, start_server, tmp_path, monkeypatch, capsys, caplog):
    caplog.set_level(logging.INFO)
    mirror = start_server()
    server.routes["/hunter2"] = lambda _: Reply(302, headers={"Location": mirror.put("/g", GAMES)})
    monkeypatch.setenv("GAMES_URL", server.url.replace("//", "//me:hunter2@") + "/hunter2?sig=hunter2")
    server.faults = [Reply(500), Reply(403)]
    with pytest.raises(DownloadError) as caught:
        get(tmp_path, "env:GAMES_URL")
    [file] = get(tmp_path, "env:GAMES_URL")
    assert (file.name, file.path.read_bytes()) == ("env/GAMES_URL", GAMES)
    assert server.requests[0].headers["authorization"] == f"Basic {base64.b64encode(b'me:hunter2').decode()}"
    assert "authorization" not in mirror.requests[0].headers
    stored = [f"{path}{path.read_bytes()}" for path in files_under(tmp_path)]
    traces = [*capsys.readouterr(), caplog.text, *traceback.format_exception(caught.value), *stored]
    assert "hunter2" not in "".join(traces)


def test_positions_come_from_paths_and_then_urls_and_stop_early(server, tmp_path):
    noise = random.Random(0)
    lines = [json.dumps({"fen": noise.randbytes(100).hex()}).encode() + b"\n" for _ in range(9000)]
    packed = zstandard.compress(b"".join(lines))
    (tmp_path / "own.epd").write_text("8/8/8/8/8/8/8/K1k5 w - - ce 0;\n")
    config = PositionsSource(paths=["own.epd"], urls=[server.put("/eval.jsonl.zst", packed)], max_games=10)
    fetched = fetch(config, tmp_path / "work", tmp_path)
    assert [file.name for file in fetched.files] == ["own.epd", "127.0.0.1/first-10-of-eval.jsonl.zst"]
    assert zstandard.decompress(fetched.files[1].path.read_bytes()) == b"".join(lines[:10])
    assert len(fetched.caps) == 1
    assert sum(path.stat().st_size for path in files_under(tmp_path)) < len(packed) / 2
    assert fetch(config, tmp_path / "work", tmp_path) == fetched
    assert len(server.requests) == 1


def test_other_formats_are_fetched_whole_whatever_the_cap(server, tmp_path):
    for body in (GAMES, zstandard.compress(GAMES), zstandard.compress(b"{a}\n{b}\n" + GAMES)):
        assert content(tmp_path, server.put(f"/{len(body)}", body), max_games=1) == body


def test_the_puzzle_database_is_fetched_once(server, tmp_path):
    packed = zstandard.compress(b"PuzzleId,FEN,Moves\n")
    server.routes["/lichess_db_puzzle.csv.zst"] = static(packed)
    first = fetch_puzzles("lichess", tmp_path, server.url)
    assert (first.path.read_bytes(), first.checksum) == (packed, checksum(first.path))
    assert fetch_puzzles(f"{server.url}/lichess_db_puzzle.csv.zst", tmp_path) == first
    assert len(server.requests) == 1
