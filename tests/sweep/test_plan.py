import json

import pytest

from chessmill.errors import ConfigError, InputError
from chessmill.experiments.sweep.grid import expand
from chessmill.experiments.sweep.local import slots
from chessmill.experiments.sweep.plan import make_plan
from chessmill.project.compose import compose
from chessmill.project.folder import Project
from tests.projects import SMOKE, call, new_project
from tests.sweep.sweeps import add_cluster, checkout_state


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(new_project(tmp_path_factory.mktemp("plan")))


def swept(project, *arguments):
    return [" ".join(point.swept) for point in expand(project, arguments)]


def test_the_last_argument_changes_fastest(project):
    assert swept(project, "a=x,y", "b=1", "+c=0,1") == ["a=x +c=0", "a=x +c=1", "a=y +c=0", "a=y +c=1"]
    assert expand(project, ["a=x,y", "~b"])[1].overrides == ["a=y", "~b"]


@pytest.mark.parametrize(
    ("argument", "values"),
    [
        ("k=range(3)", ["0", "1", "2"]),
        ("k=range(0.1,0.4,0.1)", ["0.1", "0.2", "0.3"]),
        ("k=1e-3,null", ["0.001", "null"]),
        ("k=range(0,0.9,0.3)", ["0.0", "0.3", "0.6"]),
        ("k=sort(3,1)", ["1", "3"]),
        ("cluster=glob(*,exclude=m*)", ["gpu", "ray", "slurm"]),
    ],
)
def test_hydras_grammar(project, argument, values):
    assert [text.partition("=")[2] for text in swept(project, argument)] == values


def test_odd_text_stays_text(project):
    points = expand(project, ["source=files", """source.paths=["a, b.pgn",c.pgn],['it\\'s $(x).pgn'],["1e3"]"""])
    paths = [compose(project, point.overrides)["source"]["paths"] for point in points]
    assert paths == [["a, b.pgn", "c.pgn"], ["it's $(x).pgn"], ["1e3"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train.lr=interval(0,1)"], "has no end of values"),
        (["train.seed=range(3,1)"], "has no values"),
        (["train.seed=range(0,3,0)"], "cannot list the values"),
        (["model=glob(none*)"], "has no values"),
        (["train.seed=range(1000000000000)"], "more than 10,000 points"),
        (["train.seed=range(101)", "train.steps=range(100)"], "more than 10,000 points"),
        (["train.seed=0,1", "train.seed=2"], "train.seed is given twice"),
        (["train.seed=0,"], "cannot read 'train.seed=0,'"),
        (["train.seed=0,x"], "at train.seed=x: "),
        (["model=squareformer,nope"], "at model=nope: there is no conf/model/nope.yaml"),
    ],
)
def test_a_bad_grid_is_refused(project, arguments, message):
    with pytest.raises(ConfigError, match=message):
        make_plan(project, arguments, [])


@pytest.mark.parametrize("name", ["", "../up", "a b", "-x", "lr-3", "lr-data1"])
def test_a_bad_name_is_refused(project, name):
    with pytest.raises(ConfigError, match="cannot name a sweep"):
        make_plan(project, ["train.seed=0,1"], [], name)


def test_a_name_that_experiments_have_is_not_given_again(tmp_path):
    project = Project(new_project(tmp_path))
    call(tmp_path, "git", "update-ref", "refs/exps/ab/cdef/sweep1-07", "HEAD")
    assert make_plan(project, ["train.seed=0"], []).sweep.name == "sweep2"
    with pytest.raises(ConfigError, match="already a sweep sweep1"):
        make_plan(project, ["train.seed=0"], [], "sweep1")


def test_points_share_their_data_and_downloads(project):
    arguments = ["source=selfplay,lichess", "annotate.depth=1,2", "train.seed=0,1"]
    jobs = make_plan(project, arguments, [], "s", "slurm").sweep.jobs
    assert [(job.name, job.needs, job.swept) for job in jobs[:5]] == [
        ("s-fetch1", None, ["source=lichess"]),
        ("s-data1", None, ["source=selfplay", "annotate.depth=1"]),
        ("s-data2", None, ["source=selfplay", "annotate.depth=2"]),
        ("s-data3", "s-fetch1", ["source=lichess", "annotate.depth=1"]),
        ("s-data4", "s-fetch1", ["source=lichess", "annotate.depth=2"]),
    ]
    assert [job.needs for job in jobs[5:]] == [f"s-data{number}" for number in (1, 1, 2, 2, 3, 3, 4, 4)]


def test_equal_points_run_once(project, capsys):
    jobs = make_plan(project, ["train.lr=1,1.0,2"], []).sweep.jobs
    assert [job.swept for job in jobs if job.kind == "point"] == [["train.lr=1"], ["train.lr=2"]]
    assert "Left out train.lr=1.0" in capsys.readouterr().err


def test_nothing_is_fetched_until_every_point_is_valid(project):
    def validate(params):
        if params["train"]["seed"] == 2:
            raise InputError("bad")

    fetched = []
    with pytest.raises(InputError, match=r"at train\.seed=2: bad"):
        make_plan(project, ["train.seed=0,1,2"], [validate, fetched.append])
    assert not fetched


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*SMOKE, "train.steps=5,-1"], "at train.steps=-1: train.steps is -1"),
        ([*SMOKE[:2], "source.paths=[games.pgn],[gone.pgn]"], "at source.paths=[gone.pgn]: no file matches"),
        ([*SMOKE, "--cluster=nope"], "there is no conf/cluster/nope.yaml"),
        ([*SMOKE, "--cluster=slurm", "--parallel=2"], "--parallel is for this machine"),
        (["status"], "there is no sweep"),
    ],
)
def test_a_mistake_gets_one_line_and_starts_nothing(project, arguments, message):
    said = call(project.root, "chessmill", "sweep", *arguments, status=1).stderr.splitlines()
    [line] = [line for line in said if not line.startswith("Checking the points")]
    assert message in line
    assert not (project.root / ".work" / "sweeps").exists()


@pytest.mark.slow
def test_a_dry_run_shows_the_scripts_and_neither_downloads_nor_starts(project):
    add_cluster(project.root, 3, "partition: big\ndata_partition: small\ngpus: 2\naccount: lab\n")
    before = checkout_state(project.root)
    arguments = [*SMOKE, "train.seed=range(5)", "evaluate.puzzles=env:UNSET_PUZZLE_URL", "--cluster=test"]
    plan = json.loads(call(project.root, "chessmill", "sweep", "--dry-run", "--json", *arguments).stdout)
    data, points = ({line.removeprefix("#SBATCH --") for line in text.splitlines()} for text in plan["scripts"])
    assert [job["kind"] for job in plan["jobs"]] == ["data"] + ["point"] * 5
    assert {"partition=small", "account=lab", "array=0%1"} <= data and "gres=gpu:2" not in data
    assert {"partition=big", "gres=gpu:2", "array=0-4%3", "dependency=afterany:PREVIOUS_ARRAY"} <= points
    assert checkout_state(project.root) == before
    assert not (project.root / ".work" / "sweeps").exists()


@pytest.mark.parametrize(
    ("visible", "processes", "parallel", "expected"),
    [
        ("", "", None, [None]),
        ("", "", 2, [None, None]),
        (None, "", None, ["GPU-a", "GPU-b"]),
        ("2,5,7", "", None, ["2", "5", "7"]),
        ("2,5", "", 3, ["2", "5", "2"]),
        ("0,1,2,3,4", "2", None, ["0,1", "2,3"]),
    ],
)
def test_each_point_gets_its_own_gpus(tmp_path, monkeypatch, visible, processes, parallel, expected):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CHESSMILL_PROCESSES", processes)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
    if visible is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert [slot.get("CUDA_VISIBLE_DEVICES") for slot in slots(parallel)] == expected
    monkeypatch.setenv("CHESSMILL_DEVICE", "cpu")
    assert [slot.get("CUDA_VISIBLE_DEVICES") for slot in slots(None)] == [None]


def test_points_that_run_side_by_side_share_the_cores(monkeypatch):
    monkeypatch.setattr("chessmill.experiments.sweep.local.usable_cores", lambda: 8)
    monkeypatch.setenv("CHESSMILL_DEVICE", "cpu")
    for name in ("OMP_NUM_THREADS", "CHESSMILL_PROCESSES"):
        monkeypatch.delenv(name, raising=False)
    assert slots(None) == [{}]  # a lone point chooses for itself
    assert slots(2) == [{"CHESSMILL_PROCESSES": "1", "OMP_NUM_THREADS": "4"}] * 2
    monkeypatch.setenv("CHESSMILL_PROCESSES", "2")
    assert slots(2) == [{"CHESSMILL_PROCESSES": "2", "OMP_NUM_THREADS": "2"}] * 2
