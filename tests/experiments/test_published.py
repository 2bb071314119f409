import pytest

from chessmill.errors import ConfigError
from chessmill.project.compose import compose
from chessmill.project.folder import Project
from chessmill.stages.validate import validate
from tests.support import ROOT

PROJECT = Project(ROOT)


@pytest.mark.parametrize("name", ["chessformer", "cls_encoder", "geographical", "functional"])
def test_an_experiment_trains_its_family_at_the_published_size(name, tmp_path):
    params = compose(PROJECT, [f"experiment={name}"])
    validate(params, tmp_path)
    assert params["model"]["size"] == "published"
    assert params["model"]["_target_"].lower().endswith(name.replace("_", ""))


def test_chessformers_experiment_has_the_published_settings():
    params = compose(PROJECT, ["experiment=chessformer"])
    annotate, train = params["annotate"], params["train"]
    assert not params["filter"]["decisive_only"] and params["sample"]["min_ply"] // 2 + 1 == 12
    assert (annotate["depth"], annotate["held_out_depth"], params["source"]["months"]) == (18, 27, ["2023-01"])
    assert (train["lr"], train["batch_size"], train["schedule"], train["warmup"]) == (1.5e-4, 1536, "cosine", 0.05)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("source=positions source.paths=[a.epd]", "Functional needs moves, start_fen"),
        ("encoding.extra_columns=[moves]", "both start_fen and moves"),
        ("model.activation=relu", "choose from tanh, rbf"),
    ],
)
def test_a_mistake_with_the_functional_family_is_named(overrides, message, tmp_path):
    with pytest.raises(ConfigError, match=message):
        validate(compose(PROJECT, ["model=functional", *overrides.split()]), tmp_path)
