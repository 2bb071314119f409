import shutil

import pytest

from chessmill.project.folder import Project
from chessmill.tracking.cache import Cache
from chessmill.tracking.record import record
from chessmill.tracking.snapshot import clone_snapshot, hand_over, take_snapshot
from tests.projects import call, new_project
from tests.sweep.sweeps import checkout_state, experiments


def git(folder, *arguments):
    return call(folder, "git", *arguments).stdout.strip()


def plain(folder):
    return new_project(folder)


def detached(folder):
    git(new_project(folder), "checkout", "--detach")
    git(folder, "commit", "--allow-empty", "--message=On no branch")
    return folder


def shallow(folder):
    origin = new_project(folder.with_name("origin"))
    git(origin, "commit", "--allow-empty", "--message=Second")
    git(origin, "clone", "--depth=1", origin.as_uri(), folder)
    return folder


def worktree(folder):
    git(new_project(folder.with_name("origin")), "worktree", "add", "-b", "other", folder)
    return folder


def subfolder(folder):
    shutil.rmtree(new_project(folder / "chess [1]") / ".git")
    (folder / "chess [1]" / "games.pgn").unlink()
    for arguments in (["init"], ["add", "--all"], ["commit", "--message=First"]):
        git(folder, *arguments)
    return folder / "chess [1]"


@pytest.mark.parametrize("make", [plain, detached, shallow, worktree, subfolder])
def test_a_clone_is_the_checkout_as_it_was(tmp_path, make):
    root, sweep = make(tmp_path / "my project"), tmp_path / "the sweep"
    (root / "conf" / "train" / "default.yaml").write_text("edited")
    (root / "conf" / "annotate" / "none.yaml").unlink()
    (root / "conf" / "model" / "né *.yaml").write_text("untracked")
    (root / "conf" / "model" / "secret.yaml").write_text("ignored")
    (root / "pipeline" / "mine.py").write_text("untracked")
    (root / "notes.txt").write_text("staged")
    (root / "big.pgn").write_text("stays behind")
    (root / ".gitignore").write_text("secret.yaml\n")
    (root / ".dvc" / "config.local").write_text(
        "[cache]\ndir = ../../the cache\nshared = group\n['remote \"r\"']\nurl = ssh://host/a\npassword = hush\n"
    )
    git(root, "add", "notes.txt")
    before = checkout_state(root)

    sweep.mkdir()
    take_snapshot(Project(root), sweep)
    assert checkout_state(root) == before
    (root / "pipeline" / "mine.py").write_text("edited later")
    clone = clone_snapshot(Project(root), sweep, sweep / "checkout")

    assert checkout_state(clone.root)[0] == {path: data for path, data in before[0].items() if path.suffix != ".pgn"}
    assert (sweep / "code" / "mine.py").read_text() == "untracked"
    assert git(clone.root, "rev-parse", "HEAD") == git(root, "rev-parse", "HEAD")
    assert Cache.of(clone).folder == root.parent / "the cache"
    settings = (clone.root / ".dvc" / "config.local").read_text()
    assert "shared = group" in settings and "hush" not in settings

    git(clone.root, "commit", "--message=Experiment")
    git(clone.root, "update-ref", "refs/exps/ab/cd/point", "HEAD")
    hand_over(clone, Project(root), "point")
    shutil.rmtree(sweep)
    assert git(root, "show", f"{experiments(root)['point']}:./pipeline/mine.py") == "untracked"


@pytest.mark.slow
def test_a_clone_has_the_submodules_and_can_be_recorded(tmp_path):
    root, sweep = new_project(tmp_path / "project"), tmp_path / "sweep"
    new_project(root / "a library")
    (root / "dvc.yaml").write_text("stages: {}\n")
    git(root, "add", "a library", "dvc.yaml")
    git(root, "commit", "--message=Add a library")
    sweep.mkdir()
    take_snapshot(Project(root), sweep)
    clone = clone_snapshot(Project(root), sweep, sweep / "checkout")
    assert (clone.root / "a library" / "params.yaml").is_file()
    (clone.root / "params.yaml").write_text("a: point\n")
    hand_over(clone, Project(root), record(clone, "point"))
    assert git(root, "show", f"{experiments(root)['point']}:params.yaml") == "a: point"
