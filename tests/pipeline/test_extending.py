"""A source, a teacher and a player from an outside package, exactly as the manual prints them."""

import os

import pytest

from chessmill import read_dataset
from chessmill.tracking.scaffold import create_project
from tests.docs.pages import examples, shell_lines
from tests.projects import call, report
from tests.support import ROOT

PAGE = ROOT / "docs" / "how-to" / "extending.md"


@pytest.mark.slow
def test_the_pipeline_runs_with_an_outside_source_teacher_and_player(tmp_path):
    project = create_project(tmp_path / "project").root
    package = tmp_path / "elsewhere"
    for text in examples(PAGE, "python") + examples(PAGE, "yaml"):
        name = text.splitlines()[0].removeprefix("# ")
        path = project / name if name.startswith("conf/") else package / name.removeprefix("pipeline/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    search_path = os.pathsep.join(filter(None, [str(package), os.environ.get("PYTHONPATH")]))
    printed = [call(project, "bash", "-c", line, PYTHONPATH=search_path).stdout for line in shell_lines(PAGE)]

    rows = read_dataset(project / "data" / "dataset")
    assert {0, 100, 300} <= set(rows["cp"].to_pylist()) <= {0, 100, 300, 500, 900}
    for card in ("dataset", "model"):
        assert "The games are random moves." in (project / "data" / card / "README.md").read_text()
    [match] = report(project, "evaluate")["opponents"]
    assert "Greedy" in match["opponent"] and match["wins"] + match["draws"] + match["losses"] == 4
    assert "Recorded as the experiment" in printed[0] and "Greedy" in printed[1]
