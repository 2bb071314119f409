"""A run that is killed, interrupted or short of disk ends as an unbroken one does."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from chessmill.storage.files import checksum, files_under
from tests.projects import SMOKE, call, environment, new_project, report, write_games

SETTINGS = (
    *SMOKE,
    "source.max_games=null",
    "sample.max_rows=2500",
    "train.steps=150",
    "train.validate_every=150",
    "train.checkpoint_seconds=0",
)
FOLDERS = ("games", "filtered", "positions", "annotated", "dataset", "tokens")


def many_games(folder):
    """Enough that ingest has several pieces to do."""
    project = new_project(folder)
    games = write_games(project / "games.pgn", count=100).read_text()
    (project / "games.pgn").write_text(games * 600)
    return project


def hashes(project):
    files = [file for name in FOLDERS for file in files_under(project / "data" / name)]
    return {file.relative_to(project): checksum(file) for file in [*files, project / "data/model/model.safetensors"]}


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(condition):
    deadline = time.monotonic() + 400  # only so that a broken test ends
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def break_run(project, pattern, number):
    """Send a signal once the work folder has a file like `pattern`, and return what the run said.

    SIGKILL goes to the stage alone, as from the kernel's out-of-memory killer; SIGINT to all, as from a terminal.
    """
    log = project / "log.txt"
    with log.open("w") as file:
        command, variables = ["chessmill", "run", *SETTINGS], environment(CHESSMILL_WORKERS=2)
        run = subprocess.Popen(command, cwd=project, env=variables, stdout=file, stderr=file, start_new_session=True)
    wait_for(lambda: run.poll() is not None or any((project / ".work").glob(pattern)))
    assert run.poll() is None, log.read_text()
    family = psutil.Process(run.pid).children(recursive=True)
    if number == signal.SIGINT:
        os.killpg(run.pid, number)
    else:
        next(one for one in family if one.cmdline()[1:3] == ["pipeline/run.py", "stage"]).send_signal(number)
    assert run.wait() != 0
    wait_for(lambda: not any(map(is_alive, family)))  # no worker or engine is left behind
    assert "Traceback" not in log.read_text(), log.read_text()
    return log.read_text()


@pytest.mark.long
def test_two_workers_killed_in_ingest_annotate_and_train_give_the_bytes_of_one_unbroken(tmp_path):
    unbroken, broken = many_games(tmp_path / "unbroken"), many_games(tmp_path / "broken")
    call(unbroken, "chessmill", "run", "--until", "train", *SETTINGS)
    assert "failed to reproduce 'ingest'" in break_run(broken, "ingested/**/*.parquet", signal.SIGKILL)
    assert "failed to reproduce 'annotate'" in break_run(broken, "labels/*/*.parquet", signal.SIGKILL)
    assert "failed to reproduce 'train'" in break_run(broken, "stages/train/*/checkpoints/[!.]*", signal.SIGKILL)
    assert "Resuming after step" in call(broken, "chessmill", "run", "--until", "train", *SETTINGS).stderr
    assert hashes(broken) == hashes(unbroken)
    assert 0 < report(broken, "annotate")["analysed"] < report(unbroken, "annotate")["analysed"]


@pytest.mark.long
def test_ctrl_c_keeps_the_labels(tmp_path):
    project = many_games(tmp_path)
    break_run(project, "labels/*/*.parquet", signal.SIGINT)
    call(project, "chessmill", "run", "--until", "annotate", *SETTINGS)
    assert report(project, "annotate")["reused"] > 0


@pytest.mark.long
def test_two_runs_that_share_a_work_folder_pay_for_each_label_once(tmp_path):
    projects = [new_project(tmp_path / name) for name in "ab"]
    command, variables = (
        ["chessmill", "run", "--until", "train", *SETTINGS],
        environment(CHESSMILL_WORK=tmp_path / "work"),
    )
    runs = [subprocess.Popen(command, cwd=project, env=variables) for project in projects]
    assert [run.wait() for run in runs] == [0, 0]
    assert hashes(projects[0]) == hashes(projects[1])
    first, second = (report(project, "annotate") for project in projects)
    assert first["analysed"] + second["analysed"] == first["analysed"] + first["reused"]


@pytest.mark.long
def test_a_full_disk_is_one_line_and_the_run_resumes(tmp_path):
    project, disk = new_project(tmp_path / "project"), tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", disk], check=False).returncode:
        pytest.skip("needs the right to mount a small disk")
    failures = []
    try:
        for size in ("40k", "150k", "400k", "900k", "1400k", "50m"):
            subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)
            done = call(project, "chessmill", "run", "--until", "train", *SETTINGS, status=None, CHESSMILL_WORK=disk)
            failures += [done.stderr] * bool(done.returncode)
    finally:
        subprocess.run(["umount", disk], check=True)
    assert len(failures) >= 3 and done.returncode == 0
    assert all("the disk is full" in said or "(0 MB free)" in said for said in failures), failures
    unbroken = new_project(tmp_path / "unbroken")
    call(unbroken, "chessmill", "run", "--until", "train", *SETTINGS)
    assert hashes(project) == hashes(unbroken)
