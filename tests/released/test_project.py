"""A whole project that an earlier release made still works. `record_project.py` made the fixture."""

import tarfile

import pytest

from chessmill.models.model import Model
from chessmill.project.folder import Project
from chessmill.storage.files import read_json
from chessmill.tracking.saved_model import is_intact, resolve_model
from tests.projects import call, report
from tests.released.interface import environment_variables, printed_keys, report_keys
from tests.released.record import answers
from tests.released.record_project import INTERRUPTED
from tests.support import ROOT

ARCHIVES = sorted((ROOT / "tests" / "fixtures" / "released").glob("*/project.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda archive: archive.parent.name)
def archive(request):
    return request.param


@pytest.fixture(scope="module")
def expected(archive):
    return read_json(archive.with_name("project.json"))


def unpacked(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="tar")
    return folder / "project"


def test_its_environment_variables_are_still_read(expected):
    assert set(expected["environment"]) <= environment_variables()


def test_its_recorded_model_answers_as_it_did(archive, expected, tmp_path):
    folder = resolve_model("exp:first", Project(unpacked(archive, tmp_path)))
    assert answers(Model.from_pretrained(folder)) == pytest.approx(expected["first"], abs=1e-5)


def test_copying_a_model_out_writes_nothing_in_the_project_which_may_be_read_only(archive, tmp_path):
    project = unpacked(archive, tmp_path)

    def times():
        return {path: path.lstat().st_mtime_ns for path in (project, *project.rglob("*"))}

    before = times()
    call(project, "chessmill", "model", "exp:second", "--out", tmp_path / "copy")
    assert is_intact(tmp_path / "copy") and times() == before


@pytest.fixture(scope="module")
def resumed(archive, tmp_path_factory):
    """The project after its interrupted run has been repeated with `--resume`, and what that printed."""
    project = unpacked(archive, tmp_path_factory.mktemp("released"))
    return project, call(project, "chessmill", "run", "--name", "third", "--resume", *INTERRUPTED)


@pytest.mark.slow
def test_its_interrupted_run_resumes_with_its_labels_and_says_so(resumed, expected):
    project, done = resumed
    assert "Resuming after step" in done.stderr and "under other code" in done.stdout
    assert report(project, "annotate")["analysed"] == 0 < report(project, "annotate")["reused"]
    assert answers(Model.from_pretrained(project / "data" / "model")) == pytest.approx(expected["third"], abs=1e-3)


@pytest.mark.slow
def test_reports_keep_their_keys(resumed, expected):
    assert set(expected["reports"]) - report_keys(resumed[0]) == set()


@pytest.mark.slow
def test_its_experiments_compare_and_play_and_commands_keep_their_json_keys(resumed, expected):
    lost = {command: set(keys) - printed_keys(resumed[0], command) for command, keys in expected["commands"].items()}
    assert {command: keys for command, keys in lost.items() if keys} == {}
