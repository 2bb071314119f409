import os
import subprocess
import sys

import pytest

from chessmill.errors import ChessmillError, ConfigError
from chessmill.executors.local import LocalExecutor


def test_results_keep_their_order_and_tasks_are_drawn_lazily():
    drawn = []
    with LocalExecutor(2) as executor:
        results = executor.stream(abs, (drawn.append(n) or -n for n in range(50)))
        assert next(results) == 0
        assert len(drawn) == 4
        assert list(results) == list(range(1, 50))


def test_a_killed_worker_is_a_clear_error():
    with LocalExecutor(2) as executor, pytest.raises(ChessmillError, match="a worker was killed"):
        executor.map(os._exit, [1, 1], "Dying")


def test_an_unguarded_script_is_told_why_its_workers_do_not_start(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from pathlib import Path\n"
        "from chessmill.executors.local import LocalExecutor\n"
        "from chessmill.storage.work import locked\n"
        "with LocalExecutor(2) as executor, locked(Path('work')):\n"
        "    executor.map(abs, [1, 2], 'Working')\n"
    )
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert 'if __name__ == "__main__":' in done.stderr.splitlines()[-1]


def test_a_script_may_make_its_executor_outside_its_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from chessmill.executors.local import LocalExecutor\n"
        "executor = LocalExecutor(2)\n"
        "if __name__ == '__main__':\n"
        "    with executor:\n"
        "        print(*executor.stream(abs, [-1, -2]))\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True, timeout=120) == "1 2\n"


def test_a_bad_worker_count_is_named(monkeypatch):
    monkeypatch.setenv("CHESSMILL_WORKERS", "many")
    with pytest.raises(ConfigError, match="CHESSMILL_WORKERS is 'many'"):
        LocalExecutor()
