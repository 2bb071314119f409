"""Disks and damage for tests."""

import errno
import hashlib
import json
import os
import tempfile
from pathlib import Path

import pytest
import yaml

from chessmill.project.folder import Project
from chessmill.storage.files import link_or_copy
from chessmill.tracking.cache import Cache
from tests.projects import call


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    for name in ("CHESSMILL_WORK", "DVC_ROOT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def other_disk(tmp_path):
    """A folder on another filesystem than `tmp_path`."""
    memory = Path("/dev/shm")
    if not os.access(memory, os.W_OK) or memory.stat().st_dev == tmp_path.stat().st_dev:
        pytest.skip("needs a second filesystem")
    with tempfile.TemporaryDirectory(dir=memory) as name:
        yield Path(name).resolve()


def refuse(monkeypatch, *calls):
    """Make functions of `os` fail in this process, as they do on a filesystem without links or modes."""

    def refused(path, *_, **__):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM), os.fspath(path))

    for name in calls:
        monkeypatch.setattr(os, name, refused)


def tree(folder):
    """Every path below a folder, with its size and when it was written."""
    return {path: (path.lstat().st_size, path.lstat().st_mtime_ns) for path in folder.rglob("*")}


def flip(path, keep_time=False):
    """Change one bit in place, which reaches every hard link. `keep_time` makes it look like a failing disk."""
    before = path.stat()
    path.chmod(0o644)
    with path.open("r+b") as file:
        file.seek(before.st_size // 2)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 1]))
    path.chmod(before.st_mode)
    if keep_time:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def bare_project(folder):
    """Just enough of a project for what never runs a stage."""
    for name in ("conf", ".dvc"):
        (folder / name).mkdir(parents=True)
    (folder / "dvc.yaml").touch()
    call(folder, "git", "init")
    call(folder, "git", "commit", "--allow-empty", "--message", "Start")
    return Project(folder)


def cache_output(project, stage, kind, current=True):
    """Cache a folder of one random megabyte as DVC would, and return that file. With no kind it is a user's folder."""

    def add(content, suffix=""):
        digest = hashlib.md5(content).hexdigest() + suffix
        cache.path(digest).parent.mkdir(parents=True, exist_ok=True)
        cache.path(digest).write_bytes(content)
        return digest

    cache = Cache.of(project)
    files = {"part": add(os.urandom(1 << 20))}
    if kind:
        files["_manifest.json"] = add(json.dumps({"kind": kind, "format_version": 1, "files": files}).encode())
    folder = add(json.dumps([{"md5": digest, "relpath": name} for name, digest in files.items()]).encode(), ".dir")
    if current:
        outs = [{"path": f"data/{project.output(stage).name}", "md5": folder}]
        (project.root / "dvc.lock").write_text(yaml.safe_dump({"stages": {stage: {"outs": outs}}}))
        for name, digest in files.items():
            link_or_copy(cache.path(digest), project.output(stage) / name)
    return cache.path(files["part"])
