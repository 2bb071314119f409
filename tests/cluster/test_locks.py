import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from chessmill.project.folder import Project
from chessmill.storage import heartbeat as holders
from chessmill.storage.work import locked
from chessmill.tracking.commands import run_dvc
from chessmill.tracking.rwlock import clear_stale_rwlock
from chessmill.tracking.scaffold import create_project
from tests.projects import call

BEAT, SILENCE = 0.05, 2

# A stopped process keeps its lock and does nothing, just as a dead host does on a file server.
HOLDER = f"""
import socket, sys
from pathlib import Path
socket.gethostname = lambda host=sys.argv[2]: host
from chessmill.storage import heartbeat as holders, work
holders._BEAT_SECONDS, holders._SILENCE_SECONDS = {BEAT}, {SILENCE}
with work.locked(Path(sys.argv[1])):
    print(holders.lend_locks().popitem()[1], flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def hold(tmp_path, monkeypatch):
    """Starts a process that holds the lock of `store` under a host's name, and returns it and its token."""
    monkeypatch.setattr(holders, "_BEAT_SECONDS", BEAT)
    monkeypatch.setattr(holders, "_SILENCE_SECONDS", SILENCE)
    started = []

    def start(host):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path / "store", host], text=True, **pipes))
        return started[-1], started[-1].stdout.readline().strip()

    yield start
    for process in started:
        process.kill()
        process.communicate()


def use(folder):
    """Fails if another user of the lock overlaps with this one."""
    with locked(folder / "store"):
        (folder / "mine").mkdir()
        time.sleep(0.3)
        (folder / "mine").rmdir()


@pytest.mark.slow
def test_a_dead_hosts_lock_goes_to_one_waiter_at_a_time_and_the_host_stops_if_it_wakes(tmp_path, hold, capsys):
    holder, _ = hold("node7")
    holder.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(use, [tmp_path] * 3))
    assert capsys.readouterr().err.count("node7 has stopped answering") == 1
    holder.send_signal(signal.SIGCONT)
    assert holder.wait() == 1
    assert "another run took over" in holder.stderr.read()


@pytest.mark.slow
@pytest.mark.parametrize("host", ["node7", os.uname().nodename], ids=["live elsewhere", "stopped here"])
def test_a_lock_that_is_in_use_is_waited_for(tmp_path, hold, host):
    holder, _ = hold(host)
    if host != "node7":
        holder.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(use, tmp_path)
        time.sleep(2 * SILENCE + 1)
        got_in = waiter.done()
        holder.kill()
        waiter.result()
    assert not got_in


def test_a_job_ends_when_its_lender_falls_silent(tmp_path, hold):
    holder, token = hold("login")
    holder.kill()
    code = f"""
import sys, time, pathlib
from chessmill.storage import heartbeat as holders
holders._BEAT_SECONDS, holders._SILENCE_SECONDS = {BEAT}, 0.5
holders.exit_with_lender({{pathlib.Path(sys.argv[1]): sys.argv[2]}})
print("working", flush=True)
time.sleep(300)
"""
    done = call(tmp_path, sys.executable, "-c", code, tmp_path / "store.holder", token, status=1)
    assert (done.stdout, done.stderr) == ("working\n", "chessmill: the run that submitted this job has ended\n")


def write_rwlock(root, text):
    path = root / ".dvc" / "tmp" / "rwlock"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.slow
def test_dvcs_lock_from_a_dead_host_does_not_block_a_run(tmp_path):
    project = create_project(tmp_path)
    (tmp_path / "dvc.yaml").write_text("stages: {one: {cmd: touch made, outs: [made]}}")
    write_rwlock(tmp_path, json.dumps({"write": {str(tmp_path / "made"): {"pid": 1, "cmd": "/bin/dvc repro"}}}))
    assert "is busy" in call(tmp_path, "dvc", "repro", status=None).stderr
    assert run_dvc(project, ["repro"]) == 0


def test_dvcs_lock_stays_while_its_command_runs_and_goes_if_cut_short(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()", "repro"], stdin=subprocess.PIPE) as running:
        path = write_rwlock(tmp_path, json.dumps({"read": {"data": [{"pid": running.pid, "cmd": "/bin/dvc repro"}]}}))
        clear_stale_rwlock(Project(tmp_path))
        running.communicate(b"\n")
    assert path.exists()
    clear_stale_rwlock(Project(write_rwlock(tmp_path, '{"wri').parents[2]))
    assert not path.exists()
