import os
import shutil
import signal
from pathlib import Path

import pytest
from filelock import FileLock

from chessmill.runtime.affinity import sleep_when_idle
from tests.projects import BUILT, call, new_project


def pytest_configure():
    sleep_when_idle()  # pytest's workers share the cores, so torch's threads must not spin
    # A shell's background job ignores Ctrl-C, and so would every command that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, a file's tests share a worker, and so their fixtures. Files may name a common group."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


def pytest_runtest_setup(item):
    if item.get_closest_marker("cluster") and not os.environ.get("CHESSMILL_TEST_SLURM"):
        pytest.skip("needs Slurm: run it under scripts/with-slurm, as `make test-cluster` does")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A project after one unbroken `chessmill run` on this machine. Tests change only copies of it.

    pytest's workers share it, and so do the runs of pytest that `make test` gives one CHESSMILL_TEST_FOLDER.
    """
    own = tmp_path_factory.getbasetemp()
    shared = os.environ.get("CHESSMILL_TEST_FOLDER") or (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own)
    folder, done = Path(shared, "built"), Path(shared, "built.done")
    with FileLock(Path(shared, "built.lock")):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            call(new_project(folder), "chessmill", "run", "--name", "first", *BUILT)
            done.touch()
    return folder
