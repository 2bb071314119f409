import pytest

from chessmill.errors import ConfigError, InputError
from chessmill.games.config import FilterConfig
from chessmill.games.filters import filter_games
from chessmill.storage.manifest import read_manifest
from tests.data import SERIAL, game_row, rows_of, stored_games
from tests.support import random_game


def game(event, plies=10, **columns):
    usual = {"white_elo": 1500, "black_elo": 1600, "speed": "blitz", "date": "2020-06-15", "termination": "Normal"}
    return game_row(random_game(event, plies), event=event, **(usual | columns))


GAMES = [
    game("plain"),
    game("draw", result="1/2-1/2"),
    game("unfinished", result="*"),
    game("empty", 0),
    game("long", 50),
    game("weak", white_elo=900),
    game("strong", white_elo=2400),
    game("unknown", black_elo=None, speed=None, date=None, termination=None),
    game("bullet", speed="bullet"),
    game("year", date="2020"),
    game("later", date="2020-07-01"),
    game("flag", termination="Time forfeit"),
    game("bot", black_title="BOT"),
    game("plain") | {"event": "copy"},
    game("plain") | {"event": "same moves", "white": "another"},
]
BY_DEFAULT = {"draw", "unfinished", "empty", "bot", "copy"}


def dropped(tmp_path, **settings):
    report = filter_games(stored_games(tmp_path, GAMES), tmp_path / "out", FilterConfig(**settings), SERIAL, tmp_path)
    kept = [row["event"] for row in rows_of(read_manifest(tmp_path / "out", "games"), "games")]
    assert kept == [row["event"] for row in GAMES if row["event"] in kept]
    assert report["rows_in"] == len(GAMES) == len(kept) + sum(report["dropped"].values())
    return {row["event"] for row in GAMES} - set(kept)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, set()),
        ({"max_plies": 10}, {"long"}),
        ({"min_elo": 1500}, {"weak", "unknown"}),
        ({"max_elo": 1600}, {"strong", "unknown"}),
        ({"speeds": ["blitz"]}, {"bullet", "unknown"}),
        ({"since": "2020"}, {"unknown"}),
        ({"since": "2020-06-15"}, {"unknown", "year"}),
        ({"until": "2020"}, {"unknown"}),
        ({"until": "2020-06"}, {"unknown", "year", "later"}),
        ({"until": "2020-06-15"}, {"unknown", "year", "later"}),
        ({"drop_terminations": ["FORFEIT"]}, {"flag"}),
        ({"drop_players": ["ANOTHER", "nobody"]}, {"same moves"}),
    ],
)
def test_each_setting_drops_its_games(tmp_path, settings, expected):
    assert dropped(tmp_path, **settings) == BY_DEFAULT | expected


def test_every_default_can_be_turned_off(tmp_path):
    assert not dropped(tmp_path, decisive_only=False, min_plies=0, drop_bots=False, drop_duplicates=False)


def test_an_empty_result_names_the_filter(tmp_path):
    with pytest.raises(InputError, match=r"none of the 15 games is left: filter\.min_elo dropped 12"):
        dropped(tmp_path, min_elo=3000)


def test_dates_in_the_wrong_order_are_refused():
    assert FilterConfig(since="2023-05", until="2023").until == "2023"
    with pytest.raises(ConfigError, match=r"is after filter\.until"):
        FilterConfig(since="2024-05", until="2023")
