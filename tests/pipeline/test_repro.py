"""What DVC reruns, in one project that the tests change in turn."""

import re
import shutil

import pytest
import yaml

from tests.docs.readme import SHARED, readme_project
from tests.projects import call, report, write_games
from tests.support import ROOT

pytestmark = [SHARED, pytest.mark.slow]
OWN_FAMILY = """
from chessmill.models.squareformer import Squareformer


class Own(Squareformer):
    pass
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return readme_project(tmp_path_factory)


def reruns(project, *targets):
    said = call(project, "dvc", "repro", *targets).stdout
    return [stage for stage in re.findall(r"Running stage '(\w+)'", said) if stage != "prepare"]


def read_fingerprints(project):
    return {path.stem: path.read_text() for path in sorted((project / "data" / "fingerprints").iterdir())}


def edit(project, section, **values):
    params = yaml.safe_load((project / "params.yaml").read_text())
    params[section] |= values
    (project / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))


def test_dvc_shows_the_reports_without_their_details(project):
    shown = call(project, "dvc", "metrics", "show").stdout
    assert "best_move_accuracy" in shown and "outcomes" not in shown


def test_a_second_repro_rebuilds_nothing(project):
    assert reruns(project) == []


def test_a_hand_edit_of_the_learning_rate_reruns_only_train_and_evaluate(project):
    edit(project, "train", lr=0.001)
    assert reruns(project) == ["train", "evaluate"]


def test_a_users_own_family_trains_and_its_code_is_followed(project):
    (project / "pipeline" / "own.py").write_text(OWN_FAMILY)
    edit(project, "model", _target_="own.Own")
    assert reruns(project, "train") == ["train"]
    assert "own.Own" in (project / "data" / "model" / "config.json").read_text()
    (project / "pipeline" / "own.py").write_text(OWN_FAMILY.replace("pass", "needs = ('fen',)"))
    assert reruns(project, "prepare") == []
    assert re.findall(r"^(\w+):", call(project, "dvc", "status").stdout, re.MULTILINE) == [
        "prepare",
        "train",
        "evaluate",
    ]


def edit_source(project, name, old, new):
    path = project / "pipeline" / "chessmill" / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_edit_to_a_message_or_an_unused_source_reruns_nothing_and_one_to_a_loss_trains_again(project):
    # A copy of the package beside `pipeline/run.py` is the one that the stages run.
    shutil.copytree(ROOT / "pipeline" / "chessmill", project / "pipeline" / "chessmill")
    try:
        reruns(project, "prepare")
        before = read_fingerprints(project)
        edit_source(project, "hints.py", "was not found", "is missing")
        edit_source(project, "storage/manifest.py", "copy it again", "make a new copy")
        edit_source(project, "dataset/tokenize.py", '"Tokenising"', '"Encoding"')
        edit_source(project, "sources/chesscom.py", "3 * DAY", "4 * DAY")
        assert reruns(project, "prepare") == [] and read_fingerprints(project) == before
        edit_source(project, "models/losses.py", "term.weight *", "2 * term.weight *")
        reruns(project, "prepare")
        assert [stage for stage, now in read_fingerprints(project).items() if now != before[stage]] == [
            "evaluate",
            "train",
        ]
    finally:
        shutil.rmtree(project / "pipeline" / "chessmill")


def test_twice_the_rows_analyses_only_the_new_half(project):
    first = report(project, "annotate")
    edit(project, "sample", max_rows=1200)
    assert reruns(project, "annotate") == ["sample", "annotate"]
    # The README's run on self-play has labelled a few of the new half's openings.
    assert report(project, "annotate")["reused"] - first["analysed"] - first["reused"] in range(10)
    assert 500 < report(project, "annotate")["analysed"] <= 600


def test_a_changed_input_is_read_again(project):
    write_games(project / "games.pgn", count=30)
    assert reruns(project, "ingest") == ["download", "ingest"]
    assert report(project, "ingest")["rows_out"] == 30


def test_an_edit_of_conf_stops_repro_until_dvc_exp_run_composes_it(project):
    with (project / "conf" / "train" / "default.yaml").open("a") as file:
        file.write("# an edit\n")
    assert "run `chessmill compose`" in call(project, "dvc", "repro", status=None).stderr
    call(project, "dvc", "exp", "run", "prepare")
