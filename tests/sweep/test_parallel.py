"""Points that run side by side, on this machine and on Slurm."""

import pytest

from tests.projects import SMOKE, call, new_project
from tests.sweep.sweeps import (
    add_cluster,
    await_log,
    checkout_state,
    experiments,
    recorded,
    shown,
    stages_run,
    states,
    sweep,
)


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("place", ["--parallel=3", pytest.param("--cluster=test", marks=pytest.mark.cluster)])
def test_four_points_over_two_data_configs(tmp_path, place):
    project = new_project(tmp_path)
    add_cluster(project, 3)
    before = checkout_state(project)
    grid = ["annotate.depth=1,2", "train.seed=range(2)"]
    jobs = sweep(project, "--name=grid", place, "--detach", *SMOKE, *grid)
    await_log(project, "grid-2", "Running stage 'train'")
    call(project, "chessmill", "sweep", "cancel", "grid-2")

    ended = states(sweep(project, "status", "--wait", status=1))
    assert ended == dict.fromkeys(jobs, "done") | {"grid-2": "cancelled"}
    first = experiments(project)
    assert states(sweep(project, "retry")) == dict.fromkeys(jobs, "done")
    assert len(first) == 3 and first.items() < experiments(project).items()

    found = shown(project)
    assert sorted((p["annotate"]["depth"], p["train"]["seed"]) for p in found.values()) == [
        (depth, seed) for depth in (1, 2) for seed in (0, 1)
    ]
    ran = [stage for job in jobs for stage in stages_run(project, job)]
    assert [ran.count(stage) for stage in ("ingest", "annotate", "train", "evaluate")] == [1, 2, 5, 4]
    labels = {recorded(project, name, "dvc.lock")["stages"]["annotate"]["outs"][0]["md5"] for name in found}
    assert len(labels) == 2
    assert checkout_state(project) == before
