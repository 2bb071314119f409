from dataclasses import asdict
from datetime import date

import pytest
import yaml
from omegaconf import OmegaConf

from chessmill.errors import ConfigError
from chessmill.sources.chesscom import ChesscomSource
from chessmill.sources.lichess import LichessSource
from chessmill.sources.lichess_user import LichessUserSource
from chessmill.sources.registry import SOURCES
from tests.support import ROOT


@pytest.mark.parametrize("name", SOURCES)
def test_each_conf_file_lists_every_key_with_its_default(name):
    written = yaml.safe_load((ROOT / "conf" / "source" / f"{name}.yaml").read_text())
    assert written == OmegaConf.to_container(OmegaConf.structured(SOURCES[name]))
    assert written["name"] == name


@pytest.mark.parametrize(
    ("months", "expected"),
    [
        ("2013-01", ["2013-01"]),
        (201302, ["2013-02"]),
        (["2014-3", "2013/01", 201403], ["2014-03", "2013-01"]),
        ("2015-11..2016-02", ["2015-11", "2015-12", "2016-01", "2016-02"]),
        (2014, [f"2014-{month:02d}" for month in range(1, 13)]),
    ],
)
def test_months_are_read_as_people_write_them(months, expected):
    config = LichessSource(months=months)
    assert config.months == expected
    assert LichessSource(**asdict(config)) == config


def test_a_name_or_date_may_arrive_as_a_number_or_a_date():
    config = LichessUserSource(user=1234, since=2020, until=date(2020, 2, 3), refresh=1)
    assert (config.user, config.refresh) == ("1234", "1")
    assert config.days() == (date(2020, 1, 1), date(2020, 2, 3))
    assert ChesscomSource(user="@a", until="2020-02").days()[1] == date(2020, 2, 29)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("files", {}, "source.paths="),
        ("files", {"paths": ["http://127.0.0.1/a.pgn"]}, "source=url"),
        ("positions", {}, "source.paths=.* or 'source.urls="),
        ("url", {}, "source.urls="),
        ("url", {"urls": ["games.pgn"]}, "source.paths"),
        ("url", {"urls": ["http://127.0.0.1/a"], "sha256": ["abc"]}, "64 hexadecimal"),
        ("lichess", {"months": []}, "source.months="),
        ("lichess", {"months": "2013-13"}, "YYYY-MM"),
        ("lichess", {"months": 2013.1}, "YYYY-MM"),  # January or October
        ("lichess", {"months": "2013-01-15"}, "whole months"),
        ("lichess", {"months": "2014-02..2014-01"}, "earlier month first"),
        ("lichess", {"months": "2012-12"}, "starts in 2013-01"),
        ("lichess", {"max_games": 0}, "1 or more"),
        ("lichess_user", {}, "source.user=NAME"),
        ("lichess_user", {"user": "../a"}, "account's name"),
        ("lichess_user", {"user": True}, "in quotes"),
        ("chesscom", {"user": "a", "since": 2021, "until": 2020}, "after source.until"),
        ("selfplay", {"opponent": "random"}, "needs a player"),
        ("selfplay", {"player": "random", "keep_scores": True}, "annotate=stockfish"),
        ("mix", {}, "needs parts"),
        ("mix", {"parts": {"../a": {}}}, "cannot name a part"),
        ("mix", {"parts": {"lichess": 70}}, "in source.parts.lichess, .* a section is needed"),
        ("mix", {"parts": {"lichess": {"weight": 0}}}, "above 0"),
        ("mix", {"parts": {"lichess": {"weight": "70%"}}}, "above 0"),
        ("mix", {"parts": {"human": {}}}, "in source.parts.human, source.name is 'human'; choose from"),
        ("mix", {"parts": {"lichess": {"month": 2013}}}, "did you mean source.months"),
        ("mix", {"parts": {"lichess": {"filter": {"min_eol": 1}}}}, "did you mean filter.min_elo"),
        ("mix", {"parts": {"lichess": {"sample": {"max_rows": 1}}}}, "the weights divide"),
        ("mix", {"parts": {"mix": {"parts": {"lichess": {}}}}}, "another mix"),
        ("selfplay", {"min_nodes": 9, "max_nodes": 8}, "9 or more"),
    ],
)
def test_a_bad_setting_is_refused_with_its_fix(name, settings, message):
    with pytest.raises(ConfigError, match=message):
        SOURCES[name](**settings)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("url", {"urls": ["http://me:hunter2@127.0.0.1/a.pgn"]}),
        ("url", {"urls": ["http://127.0.0.1/a.pgn?access_token=hunter2"]}),
        ("positions", {"urls": ["http://127.0.0.1/a.pgn?X-Amz-Signature=hunter2"]}),
        ("url", {"urls": ["env:http://127.0.0.1/hunter2"]}),
        ("url", {"urls": ["http://127.0.0.1/a"], "token_env": "hf_hunter2"}),
        ("lichess", {"base_url": "http://me:hunter2@127.0.0.1"}),
    ],
)
def test_a_secret_in_a_setting_is_refused_and_not_repeated(name, settings):
    with pytest.raises(ConfigError) as caught:
        SOURCES[name](**settings)
    assert "hunter2" not in str(caught.value)
