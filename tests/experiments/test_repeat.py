"""The overrides that repeat a run, or build on it."""

import random

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from chessmill.errors import ConfigError
from chessmill.project.compose import compose
from chessmill.project.folder import Project
from chessmill.project.overrides import hydra_text
from chessmill.project.params import read_params
from chessmill.project.repeat import differences_from_defaults, inherit, overrides_for
from tests.support import ROOT

PROJECT = Project(ROOT)


@pytest.mark.parametrize(
    "command",
    [
        "",
        "train.epochs=2.0",
        "experiment=smoke source=files model=gpt2 source.paths=['\\${x}.pgn','12'] train.lr=1e-05",
        "experiment=imitate source.user=ann sample.side=@ann",
        "model._target_=own.Own ~model.sight +model.eyes=[1,{a:2}]",
        "openings.seed=3 openings.enabled=false",
    ],
)
def test_a_runs_settings_give_back_its_command(command):
    params = compose(PROJECT, command.split())
    found = overrides_for(PROJECT, params)
    assert sorted(found) == sorted(command.split()) and compose(PROJECT, found) == params


def test_any_text_survives_an_override():
    generator, parser = random.Random(0), OverridesParser.create()
    pieces = [*"ab1 .,:=[]{}()'\"\\$@é-", "${", "null", "true", "1e3", "inf"]
    for _ in range(300):
        text = "".join(generator.choices(pieces, k=generator.randrange(5)))
        [override] = parser.parse_overrides([f"key={hydra_text([text])}"])
        assert OmegaConf.create(override.value())[0] == text


def test_a_run_of_a_release_keeps_its_settings_and_gets_the_defaults_of_newer_ones():
    then = read_params(ROOT / "tests/fixtures/released/41edd8f/params.yaml")
    now = compose(PROJECT, inherit(PROJECT, then, ["train.lr=0.5"]))
    assert now["model"].items() >= then["model"].items() and now["source"].items() >= then["source"].items()
    assert now["encoding"].get("lookahead", "none") == "none"
    assert now["train"] | then["train"] | {"lr": 0.5} == now["train"] and now["train"]["minutes"] is None


def test_a_new_run_replaces_only_what_it_names():
    earlier = compose(PROJECT, ["model.width=24", "train.minutes=5", "train.lr=0.1", "sample.max_rows=77"])
    built = compose(PROJECT, inherit(PROJECT, earlier, ["model=chessformer", "train.steps=9"]))
    assert built == compose(PROJECT, ["model=chessformer", "train.steps=9", "train.lr=0.1", "sample.max_rows=77"])
    with pytest.raises(ConfigError, match="give only one"):
        inherit(PROJECT, earlier, ["experiment=smoke"])


def test_differences_are_counted_from_the_chosen_groups_defaults():
    params = compose(PROJECT, ["model=gpt2", "train.seed=4"])
    assert differences_from_defaults(PROJECT, params) == (["model=gpt2"], {"train.seed": (0, 4)})
