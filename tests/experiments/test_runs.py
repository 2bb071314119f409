import pytest
from omegaconf import OmegaConf

from chessmill.errors import InputError
from chessmill.tracking.runs import find_run, find_runs
from tests.experiments.recorded import commit, make_run, new_repository, record_run, save_experiment, write_run
from tests.projects import call


@pytest.fixture
def project(tmp_path):
    return new_repository(tmp_path / "repository", "a subfolder")


def names(project, *asked):
    return [run.name for run in find_runs(project, asked)[0]]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_experiment_is_read_whole(project):
    made = make_run("one")
    recorded = record_run(project, made)
    run = find_run(project, "one")
    assert (run.commit, run.parent) == (recorded, call(project.root, "git", "rev-parse", "HEAD").stdout.strip())
    for field in ("params", "reports", "fingerprints", "hashes"):
        assert getattr(run, field) == getattr(made, field)


def test_experiments_commits_and_the_workspace_each_count_once(project):
    head = call(project.root, "git", "rev-parse", "HEAD").stdout.strip()
    call(project.root, "git", "update-ref", "refs/exps/exec/EXEC_HEAD", head)
    record_run(project, make_run("one"))
    write_run(project, make_run("one"))
    commit(project.root)
    assert find_runs(project)[1] == {} and names(project) == ["one"]
    write_run(project, make_run("two", seed=1))
    second = commit(project.root)
    assert names(project) == ["one", second[:7]]
    write_run(project, make_run("three", seed=2))
    assert names(project) == ["one", second[:7], "workspace"]
    assert find_run(project, "HEAD").commit == second
    assert find_run(project, "workspace").params["train"]["seed"] == 2


def test_names_globs_and_hashes_choose_runs(project):
    commits = [record_run(project, make_run(name)) for name in ("lr-1", "lr-2", "size")]
    assert sorted(names(project, "lr-*", "lr-1")) == ["lr-1", "lr-2"]
    assert names(project, commits[2][:8]) == ["size"]
    for name in ("lr-3", "--all", "HEAD..HEAD", "^HEAD"):
        with pytest.raises(InputError, match=r"there is no experiment or commit .*the newest are"):
            names(project, name)


def test_a_name_used_on_two_commits_must_be_made_exact(project):
    first = record_run(project, make_run("same", 0.1))
    commit(project.root)
    record_run(project, make_run("same", 0.2))
    assert len(names(project, "same")) == 2
    with pytest.raises(InputError, match=f"could be any of .*same@{first[:7]}"):
        find_run(project, "same")
    assert find_run(project, f"same@{first[:7]}").commit == first


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        ("params.yaml", "lr: 0.005", "lr: 0.1", "train.lr changed after train ran"),
        ("data/reports/evaluate.json", "0.3", "0.9", "evaluate.json is not the one that dvc.lock records"),
        ("dvc.lock", "outs:\n    - md5: train.dir", "outs:\n    - md5: new.dir", "model changed after evaluate ran"),
        ("dvc.lock", "  evaluate:\n", "  other:\n", "evaluate has not run"),
        ("dvc.lock", "schema", "<<<<<<< HEAD\nschema", "cannot be read"),
    ],
)
def test_reports_that_belong_to_other_settings_are_never_shown(project, path, old, new, reason):
    record_run(project, make_run("good"))
    write_run(project, make_run("stale"))
    edit(project.root / path, old, new)
    save_experiment(project, "stale")
    runs, left_out = find_runs(project)
    assert [run.name for run in runs] == ["good"] and reason in left_out["stale"]
    with pytest.raises(InputError, match=f"stale is not a finished run: .*{reason}"):
        find_runs(project, ["stale"])


def test_values_read_as_dvc_and_hydra_wrote_them(project):
    odd = {"sample.side": "no", "filter.since": "2024-01-01", "filter.code": "007", "train.lr": 1e-5, "filter.x": None}
    made = make_run("odd", params=odd)
    write_run(project, made)
    (project.root / "params.yaml").write_text(OmegaConf.to_yaml(made.params))
    assert find_run(project, "workspace").params == made.params
    edit(project.root / "params.yaml", "1.0e-05", "1e-05")
    edit(project.root / "params.yaml", "'no'", "no")
    assert find_run(project, "workspace").params == made.params


def test_a_clone_is_told_how_to_get_experiments_or_fetches_one(project, tmp_path):
    recorded = record_run(project, make_run("paper"))
    call(tmp_path, "git", "clone", "--quiet", "--no-local", "repository", "clone")
    clone = type(project)(tmp_path / "clone" / "a subfolder")
    refs = call(clone.root, "git", "for-each-ref").stdout
    with pytest.raises(InputError, match=r"no finished run.*dvc exp pull origin"):
        find_runs(clone)
    with pytest.raises(InputError, match="dvc exp push origin other --no-cache"):
        find_run(clone, "other", "origin")
    with pytest.raises(InputError, match="Git cannot reach nowhere"):
        find_run(clone, "paper", "nowhere")
    assert find_run(clone, "paper", "origin").commit == recorded
    assert call(clone.root, "git", "for-each-ref").stdout == refs
