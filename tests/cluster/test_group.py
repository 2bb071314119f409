"""Two Unix users of one group, who share a DVC cache and a work folder."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

import chessmill
from chessmill.storage.group import share_with_group
from tests.projects import SMOKE, environment, new_project, report

ANN, BOB, GROUP = 61_001, 61_002, 61_000  # the kernel needs no accounts for them


@pytest.mark.parametrize(("mode", "umask"), [(0o2770, 0o007), (0o775, 0o077), (0o2750, 0o077)])
def test_only_a_groups_folder_loosens_the_umask(tmp_path, mode, umask):
    tmp_path.chmod(mode)
    usual = os.umask(0o077)
    share_with_group(tmp_path)
    assert os.umask(usual) == umask


def run_as(user, lab, folder, *command):
    variables = environment(HOME=lab / str(user), USER=user, CHESSMILL_WORK=lab / "shared")
    variables["PATH"] = f"{lab / 'bin'}:/usr/bin:/bin"
    variables["PYTHONPATH"] = f"{lab / 'code'}:{sysconfig.get_path('purelib')}"
    identity = {"user": user, "group": user, "extra_groups": [GROUP], "umask": 0o022}
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False, **identity)


@pytest.fixture
def lab():
    """A folder that any user may enter, with a Python that runs chessmill and a folder for the group."""
    if os.getuid():
        pytest.skip("only root can act as two users")
    with tempfile.TemporaryDirectory() as name:
        lab = Path(name)
        (lab / "bin").mkdir()
        (lab / "shared").mkdir()
        shutil.copytree(Path(chessmill.__file__).parent, lab / "code" / "chessmill")
        subprocess.run(["chmod", "-R", "a+rwX", lab / "code"], check=True)  # numba reads only a cache it can write
        lab.chmod(0o755)
        os.chown(lab / "shared", 0, GROUP)
        (lab / "shared").chmod(0o2770)
        for python in (Path(sys.executable).resolve(), Path(f"/usr/bin/python{sysconfig.get_python_version()}")):
            if run_as(ANN, lab, lab, "env", python, "-c", "import xxhash").returncode == 0:
                (lab / "bin" / "python").symlink_to(python)
                break
        else:
            pytest.skip("other users can run neither this Python nor the system's with these packages")
        yield lab


def annotate_as(user, lab, *settings):
    project = new_project(lab / str(user) / "project")
    (project / ".dvc" / "config.local").write_text(
        f"[core]\nsite_cache_dir = {lab}/{user}/dvc\n[cache]\ndir = {lab}/shared/cache\nshared = group\n"
    )
    subprocess.run(["chown", "-R", f"{user}:{user}", project.parent], check=True)
    done = run_as(user, lab, project, "python", "-m", "chessmill", "run", "--until", "annotate", *SMOKE, *settings)
    assert done.returncode == 0, done.stderr
    return project, done.stderr


@pytest.mark.long
def test_a_second_user_reuses_the_firsts_stages_and_adds_to_her_labels(lab):
    first, _ = annotate_as(ANN, lab, "sample.max_rows=100")
    second, said = annotate_as(BOB, lab, "sample.max_rows=150")
    assert "Stage 'ingest' is cached" in said
    assert report(second, "annotate")["reused"] == report(first, "annotate")["analysed"] > 0
    assert {segment.stat().st_uid for segment in lab.glob("shared/labels/*/*.parquet")} == {ANN, BOB}
    for path in (lab / "shared").rglob("*"):
        needed = 0o070 if path.is_dir() else 0o060 if path.suffix == ".lock" else 0o040
        assert (path.stat().st_gid, path.stat().st_mode & needed) == (GROUP, needed), path
