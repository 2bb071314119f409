"""The tutorial "A small study", command by command, at smoke size."""

import re
import shutil

import pytest
import yaml

from tests.docs.pages import examples, shell_lines
from tests.projects import call
from tests.support import ROOT

PAGE = ROOT / "docs" / "tutorials" / "small-study.md"
# The runs use the data that the `built` project already has, with one seed each and a budget of three seconds.
SMALLER = {
    "experiment=study": "experiment=study source=files 'source.paths=[games.pgn]'",
    "train.seed=0,1,2": "train.seed=0",
    "best_move_accuracy": "validation_accuracy",  # none of these few games is a test game
    "train.minutes=1": "train.minutes=0.05",
}


def write_experiment(project):
    """Write the tutorial's experiment, with the sizes of the smoke experiment in place of its own."""
    folder = project / "conf" / "experiment"
    [text] = examples(PAGE, "yaml")
    smoke = yaml.safe_load((folder / "smoke.yaml").read_text())
    smoke["train"] = yaml.safe_load(text)["train"] | smoke["train"]
    (folder / "study.yaml").write_text(text.splitlines()[0] + "\n" + yaml.safe_dump(smoke))


@pytest.mark.slow
def test_the_tutorial_does_what_it_says(built, tmp_path):
    project = shutil.copytree(built, tmp_path / "project")
    write_experiment(project)
    printed = {}
    for line in shell_lines(PAGE):
        command = line
        for real, small in SMALLER.items():
            command = command.replace(real, small)
        printed[line] = call(project, "bash", "-c", command).stdout

    def output(start):
        return next(text for line, text in printed.items() if line.startswith(f"chessmill {start}"))

    assert "LOSS" in output("sweep status") and "lr-2" in output("sweep status")
    table = output("compare").partition("\n\n")[0]
    assert "Validation loss" in table and "Best move" not in table and "is best" in output("compare")
    assert max(map(len, output("compare").splitlines())) <= 100
    assert re.search(r"chessmill run .*experiment=study", output("show"))
    assert output("track").count("to mlflow") == 3
    assert (project / "plots" / "validation-loss-by-training-samples.pdf").read_bytes().startswith(b"%PDF")
    assert "is best" in (project / "lr.html").read_text()
    assert re.search(r"^longer & 0.005 & 0.05 & 1 & \d", (project / "lr.tex").read_text(), re.MULTILINE)
    assert "longer is verified" in output("verify")
