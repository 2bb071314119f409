import dataclasses
import itertools

import pytest
import yaml

from chessmill.dataset.config import SampleConfig
from chessmill.errors import ConfigError
from chessmill.project.compose import blaming_experiment, compose, write_params
from chessmill.project.folder import Project
from chessmill.project.params import read_params
from chessmill.project.schema import Schema
from chessmill.stages.validate import validate
from tests.support import ROOT

PROJECT = Project(ROOT)
GENERAL = (
    "ablation",
    "cpu_hour",
    "families",
    "gpu",
    "lichess",
    "quickstart",
    "smoke",
)  # the others belong to one family
NEEDS = {
    "files": ["source.paths=[a.pgn]"],
    "positions": ["source.paths=[a.epd]"],
    "url": ["source.urls=['http://127.0.0.1/a.pgn']"],
    "lichess_user": ["source.user=someone"],
    "chesscom": ["source.user=someone"],
    "mix": ["+source.parts.lichess.weight=70", "+source.parts.selfplay.weight=30"],
}


def choices(group):
    return sorted(path.stem for path in (ROOT / "conf" / group).glob("*.yaml"))


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    work = tmp_path_factory.mktemp("work")

    def check(*overrides):
        params = compose(PROJECT, overrides)
        with blaming_experiment(PROJECT, overrides):
            validate(params, work)
        return params

    return check


def test_the_committed_params_are_composed_from_conf():
    assert read_params(ROOT / "params.yaml") == compose(PROJECT), "run `chessmill compose`"


@pytest.mark.parametrize("section", ["ingest", "filter", "sample", "shard", "train", "evaluate", "openings"])
def test_a_default_file_lists_every_key_with_the_codes_default(section):
    listed = yaml.safe_load((ROOT / "conf" / section / "default.yaml").read_text())
    assert listed == dataclasses.asdict(getattr(Schema(), section))


def check_pair(checked, experiment, source, model):
    overrides = [f"experiment={experiment}", f"source={source}", *NEEDS.get(source, []), f"model={model}"]
    if source == "positions" and model in ("functional", "leela"):
        with pytest.raises(ConfigError, match="needs moves, start_fen"):
            checked(*overrides)
        return
    params = checked(*overrides)
    assert source.startswith(params["source"]["name"])
    assert model.removesuffix("_games").replace("_", "") in params["model"]["_target_"].lower()


@pytest.mark.parametrize("experiment", GENERAL)
def test_a_general_experiment_takes_each_source_and_each_model(checked, experiment):
    sources, models = choices("source"), choices("model")
    for index in range(max(len(sources), len(models))):  # paired differently for each experiment
        model = models[(index + GENERAL.index(experiment)) % len(models)]
        check_pair(checked, experiment, sources[index % len(sources)], model)


@pytest.mark.long
def test_every_source_goes_with_every_model(checked):
    pairs = itertools.product(choices("source"), choices("model"))
    for experiment, (source, model) in zip(itertools.cycle(GENERAL), pairs):
        check_pair(checked, experiment, source, model)


@pytest.mark.parametrize("experiment", sorted({*choices("experiment")} - {*GENERAL, "imitate", "imitate_maia"}))
def test_a_familys_own_experiment_composes(checked, experiment):
    assert checked(f"experiment={experiment}", "source=files", *NEEDS["files"])["source"]["name"] == "files"


@pytest.mark.parametrize("source", ["lichess_user", "chesscom"])
def test_imitate_takes_its_player_from_the_account(checked, source):
    for name in ("someone", "winner", "123"):
        sample = checked("experiment=imitate", f"source={source}", f"source.user={name}")["sample"]
        assert SampleConfig(**sample).player == name


def test_every_ablation_changes_the_base(checked):
    rows = [str(checked("experiment=ablation", f"ablation={name}")) for name in choices("ablation")]
    assert len(set(rows)) == len(rows) > 10


def test_an_override_beats_the_experiment_and_the_quickstart_reads_files_whole(checked):
    assert checked("experiment=smoke", "train.steps=7")["train"]["steps"] == 7
    assert checked("source=files", *NEEDS["files"])["source"]["max_games"] is None


def test_an_escaped_interpolation_stays_text(checked, tmp_path):
    write_params(Project(tmp_path), checked("source=files", r"source.paths=['g\${x}.pgn']"))
    assert validate(read_params(tmp_path / "params.yaml"), tmp_path).source.paths == ["g${x}.pgn"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("train.lrr=1", r"did you mean train\.lr\?"),
        ("trian.lr=1", r"did you mean train\.lr\?"),
        ("lr=0.1", r"lr is not a setting; did you mean train\.lr\?$"),
        ("model.lr=0.1", r"did you mean train\.lr\?$"),
        ("batchsize=8", r"did you mean train\.batch_size\?$"),
        ("seed=1", r"did you mean source\.seed or .*train\.seed"),
        ("modle=chessformer", r"modle is not a setting; did you mean model\?$"),
        ("experimnt=smoke", r"did you mean experiment\?$"),
        ("xyzzy=1", "one of the groups ablation, annotate"),
        ("train.xyzzy=1", "train has init_from, steps"),
        ("source.paths=[a.pgn]", "it belongs to source=files"),
        ("model=chesformer", r"did you mean chessformer\?"),
        ("train.schedule=cosin", r"did you mean cosine\?"),
        ("train.epochs=1 train.minutes=1", "both set"),
        (
            "experiment=chessformer annotate=none",
            r"chessformer sets annotate\.depth, .*annotate=stockfish_fast that annotate=no",
        ),
        ("+train.typo=1", "typo"),
        ("+typo=1", "typo"),
        ("train.steps=many", "many"),
        ("train.lr=0", "train.lr is 0.0; it must be above 0"),
        ("model=resnet", "choose from chessformer, .*squareformer"),
        ("model.size=vast", "choose from tiny, small"),
        ("model.heads=5", "multiple of model.heads"),
        ("source=files", "source.paths"),
        ("filter.speeds=blitz", r"write 'filter.speeds=\[blitz\]'"),
        ("model=chessformer annotate=none", "Chessformer needs best_move, which annotate=none does not give"),
        ("experiment=imitate source=files source.paths=[a.pgn]", "add sample.side=NAME"),
        ("train.batch_size=1000000000", r"train.batch_size \(1,000,000,000\) needs at least"),
        ("model.width=100000", r"lower model.width \(100000\)"),
        ("source=files source.paths=['g${x}.pgn']", r"source.paths.* has \$\{...\}.* write \\\$\{"),
        ("annotate=engine", "add annotate.engine=PATH"),
        ("+source._target_=chessmill.sources.account.AccountSource", "must define credit, fetch"),
        ("evaluate.ladder_games=3", "must be even"),
        ("evaluate.puzzles=https://me:secret@127.0.0.1/p.csv", "password or token"),
    ],
)
def test_a_mistake_is_one_line_that_names_the_fix(checked, overrides, message):
    with pytest.raises(ConfigError, match=message) as raised:
        checked(*overrides.split())
    assert "\n" not in str(raised.value) and "secret" not in str(raised.value)
