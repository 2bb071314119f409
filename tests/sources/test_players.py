import json
import random
import re
from datetime import UTC, datetime
from email.utils import format_datetime

import pytest

from chessmill.errors import ConfigError, DamagedError, DownloadError
from chessmill.sources.chesscom import ChesscomSource
from chessmill.sources.lichess_user import LichessUserSource
from chessmill.storage.files import files_under
from tests.sources.fetching import fetch
from tests.sources.servers import WEB_PAGE, Reply, cut, lichess_api, pgn, static


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def sites(fetched):
    return [site for file in fetched.files for site in re.findall(r'Site "(.*)"', file.path.read_text())]


def identity(fetched):
    return [(file.name, file.checksum) for file in fetched.files], fetched.caps


class Lichess:
    def __init__(self, server, folder):
        self.server, self.folder, self.games = server, folder, []
        server.routes["/api/games/user/ann"] = lichess_api(self.games)

    def play(self, name, began, status="mate"):
        self.games[:] = [game for game in self.games if game["id"] != name]
        time = int(moment(began).timestamp() * 1000)
        text = pgn(name, "*" if status == "started" else "1-0")
        self.games.append({"id": name, "createdAt": time, "status": status, "pgn": text})

    def get(self, work="work", user="Ann", **settings):
        config = LichessUserSource(user=user, base_url=self.server.url, **settings)
        return fetch(config, self.folder / work, self.folder)


class Chesscom:
    def __init__(self, server, folder):
        self.server, self.folder, self.months = server, folder, {}
        self.today = "2024-03-20"
        server.routes["/pub/player/ann/games/archives"] = self._archives

    def _archives(self, request):
        if "contact: " not in request.headers["user-agent"]:
            return Reply(403, WEB_PAGE)
        urls = [f"{self.server.url}/pub/player/ann/games/{month}" for month in self.months]
        return Reply(200, json.dumps({"archives": urls}).encode())

    def play(self, name, ended, has_pgn=True):
        month = ended[:7].replace("-", "/")
        games = self.months.setdefault(month, [])
        games.append(
            {"url": name, "end_time": int(moment(ended).timestamp())} | ({"pgn": pgn(name)} if has_pgn else {})
        )
        self.server.routes[f"/pub/player/ann/games/{month}"] = lambda request: static(
            json.dumps({"games": games}).encode(), headers={"Date": format_datetime(moment(self.today))}
        )(request)

    def get(self, work="work", user="Ann", **settings):
        config = ChesscomSource(user=user, base_url=self.server.url, **settings)
        return fetch(config, self.folder / work, self.folder)


def with_games(service):
    times = ["2024-01-05", "2024-01-31 23:59:59", "2024-02-01", "2024-03-10"]
    for name, time in zip("abcd", times, strict=True):
        service.play(name, time)
    return service


@pytest.fixture
def lichess(server, tmp_path):
    return with_games(Lichess(server, tmp_path))


@pytest.fixture
def chesscom(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CHESSMILL_CONTACT", "ann@example.org")
    return with_games(Chesscom(server, tmp_path))


@pytest.fixture(params=["lichess", "chesscom"])
def service(request):
    return request.getfixturevalue(request.param)


def test_games_come_oldest_first_in_a_file_a_month_and_then_need_no_network(service, server):
    fetched = service.get()
    assert (sites(fetched), fetched.caps) == (list("abcd"), [])
    assert [file.name.partition("/")[2] for file in fetched.files] == [f"ann/2024-0{m}.pgn" for m in "123"]
    server.requests.clear()
    assert service.get() == fetched
    assert not server.requests


@pytest.mark.parametrize(
    ("settings", "expected", "caps"),
    [
        ({"until": "2024-01"}, "ab", 0),
        ({"since": "2024-01-31", "until": "2024-02-01"}, "bc", 0),
        ({"since": 2001, "until": 2999}, "abcd", 0),
        ({"max_games": 2}, "ab", 1),
        ({"max_games": 4}, "abcd", 0),
        ({"since": "2024-02", "max_games": 1}, "c", 1),
    ],
)
def test_a_choice_of_games_is_the_same_cold_or_warm(service, settings, expected, caps):
    cold = service.get(**settings)
    assert (sites(cold), len(cold.caps)) == (list(expected), caps)
    service.get("warm", since="2024-03")
    assert identity(service.get("warm", **settings)) == identity(cold)
    assert sites(service.get()) == list("abcd")


def test_a_refresh_changes_only_the_months_with_new_games(service):
    before = service.get()
    old = before.files[-1].path.read_bytes()
    service.play("e", "2024-03-21")
    after = service.get(refresh=1)
    assert sites(after) == list("abcde")
    assert after.files[:2] == before.files[:2]
    assert before.files[-1].path.read_bytes() == old


def test_settings_keep_their_games_when_others_fetch_later_ones(service):
    before = service.get()
    service.play("e", "2024-04-10")
    service.play("f", "2024-06-10")
    assert sites(service.get(since="2024-06")) == ["f"]
    assert service.get() == before
    assert sites(service.get(refresh=1)) == list("abcdef")


def test_faults_lose_and_double_nothing(service, server, pauses):
    server.faults = [Reply(429), cut(150), Reply(200, WEB_PAGE), None, cut(200), Reply(502)]
    assert sites(service.get()) == list("abcd")
    assert pauses[0] == 60


def test_an_unknown_player_no_games_and_a_damaged_store_are_named(service, tmp_path):
    with pytest.raises(DownloadError, match=r"404.*check source.user"):
        service.get(user="nobody")
    with pytest.raises(DownloadError, match="no finished games"):
        service.get(until=2011)
    for database in tmp_path.rglob("games.sqlite"):
        database.write_bytes(b"x" * 1000)
    with pytest.raises(DamagedError, match="delete it"):
        service.get()


def test_lichess_is_asked_only_for_new_games_and_those_that_were_in_progress(lichess, server):
    lichess.play("slow", "2024-01-10", "started")
    assert sites(lichess.get()) == list("abcd")
    lichess.play("slow", "2024-01-10")
    server.requests.clear()
    assert sites(lichess.get(refresh=1)) == ["a", "slow", "b", "c", "d"]
    again, onwards = (request.query for request in server.requests)
    assert int(again["until"]) - int(again["since"]) == 2
    assert int(onwards["since"]) > moment("2024-03-09").timestamp() * 1000


@pytest.mark.parametrize("seed", range(4))
def test_any_history_of_lichess_refreshes_equals_a_cold_fetch(lichess, server, seed):
    choose, playing = random.Random(seed), {}
    for day in range(11, 19):
        for name in choose.sample(sorted(playing), len(playing) // 2):
            lichess.play(name, playing.pop(name), choose.choice(["mate", "draw", "aborted"]))
        for number in range(3):
            name, began = f"{day}-{number}", f"2024-03-{day} 12:00:0{choose.randrange(2)}"
            playing[name] = began
            lichess.play(name, began, "started")
        settings = {"refresh": day, "max_games": choose.choice([None, 5, 8])}
        server.faults = [cut(choose.randrange(900)) for _ in range(2)]
        assert identity(lichess.get(**settings)) == identity(lichess.get(f"cold{day}", **settings))


def test_a_lichess_stream_that_ends_unmarked_is_asked_for_again(lichess, server):
    server.faults = [lambda reply: Reply(200, b"\n".join(reply.body.split(b"\n")[:3]), framing="close")]
    assert sites(lichess.get()) == list("abcd")


def test_a_unicode_line_end_in_a_game_splits_nothing(lichess):
    lichess.games[0]["pgn"] = lichess.games[0]["pgn"].replace("Rated game", "Gr\u00fcn\u2028\x85Arena")
    assert "Gr\u00fcn\u2028\x85Arena".encode() in lichess.get().files[0].path.read_bytes()


def test_the_lichess_token_goes_only_to_lichess(lichess, server, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LICHESS_TOKEN", "hunter2")
    server.faults = [Reply(401)]
    with pytest.raises(DownloadError, match="renew or unset LICHESS_TOKEN"):
        lichess.get()
    lichess.get()
    assert server.requests[-1].headers["authorization"] == "Bearer hunter2"
    assert not any(b"hunter2" in path.read_bytes() for path in files_under(tmp_path))
    assert "hunter2" not in "".join(capsys.readouterr())
    monkeypatch.setenv("LICHESS_TOKEN", "hunter2\nX: y")
    with pytest.raises(ConfigError, match=r"^LICHESS_TOKEN must be one line of ASCII characters$"):
        lichess.get(refresh=1)
    monkeypatch.setattr("chessmill.sources.lichess_user.is_loopback", lambda _: False)
    lichess.get(refresh=1)
    assert "authorization" not in server.requests[-1].headers


def test_chesscom_is_asked_again_only_for_months_that_may_still_change(chesscom, server):
    def asked(refresh, today):
        chesscom.today = today
        server.requests.clear()
        chesscom.get(refresh=refresh)
        return [(request.path[-2:], request.status) for request in server.requests[1:]]

    assert asked(1, "2024-03-20") == [("01", 200), ("02", 200), ("03", 200)]
    assert asked(2, "2024-04-01") == [("03", 304)]
    chesscom.play("late", "2024-03-31 23:00")
    assert asked(3, "2024-04-09") == [("03", 200)]
    assert asked(4, "2024-04-10") == []
    assert sites(chesscom.get(refresh=4)) == [*"abcd", "late"]


def test_a_chesscom_cap_fetches_no_later_month(chesscom, server):
    assert sites(chesscom.get(max_games=1)) == ["a"]
    assert server.requests[-1].path.endswith("2024/01")


def test_chesscom_games_without_pgn_are_counted(chesscom, capsys):
    chesscom.play("bughouse", "2024-03-11", has_pgn=False)
    assert sites(chesscom.get()) == list("abcd")
    assert "no PGN, as for bughouse: 1" in capsys.readouterr().err


def test_chesscom_without_contact_details_says_what_to_set(chesscom, monkeypatch):
    monkeypatch.delenv("CHESSMILL_CONTACT")
    with pytest.raises(DownloadError, match="set CHESSMILL_CONTACT"):
        chesscom.get()
