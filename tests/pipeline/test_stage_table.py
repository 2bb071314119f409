"""What follows from the table of stages."""

import pkgutil
from dataclasses import replace

from chessmill.project.stage_table import STAGE_TABLE
from chessmill.tracking import runs
from chessmill.tracking.pipeline_file import pipeline_file
from tests.experiments.recorded import make_run, new_repository, record_run
from tests.support import ROOT


def test_the_committed_dvc_yaml_is_generated_from_the_table():
    assert (ROOT / "dvc.yaml").read_text() == pipeline_file(), "run `make dvc.yaml`"


def test_every_function_that_the_table_names_exists():
    for spec in STAGE_TABLE.values():
        assert all(callable(pkgutil.resolve_name(name)) for name in (spec.run, spec.dependencies, spec.estimate))


def test_a_new_stage_enters_dvc_yaml_and_leaves_older_runs_readable(tmp_path, monkeypatch):
    project = new_repository(tmp_path)
    record_run(project, make_run("before"))
    spec = replace(STAGE_TABLE["filter"], name="prune", reads=("train",), output="pruned")
    monkeypatch.setitem(STAGE_TABLE, "prune", spec)
    monkeypatch.setitem(runs.OUTPUTS, "prune", "pruned")
    runs._pipeline_stages.cache_clear()
    assert "deps: [data/fingerprints/prune.json, data/model]" in pipeline_file()
    assert list(runs.find_run(project, "before").reports)[-1] == "evaluate"
