import itertools
import os
import shutil

import pytest

from chessmill.errors import ChessmillError, ConfigError, InputError
from chessmill.experiments.disk.scratch import use_scratch
from chessmill.project.folder import Project
from chessmill.project.publish import end_loans, publish
from chessmill.storage.files import remove, write_text
from chessmill.storage.work import work_folder
from chessmill.tracking.cache import Cache, md5
from tests.disks import bare_project, cache_output, other_disk, own_environment
from tests.projects import call

__all__ = ["other_disk", "own_environment"]


def stocked(folder):
    """A project, and a check that it has lost nothing."""
    project = bare_project(folder)
    digests = [md5(cache_output(project, "shard", "dataset", current=current)) for current in (False, True)]
    write_text(project.work / "labels" / "segment", "dear")
    os.link(project.work / "labels" / "segment", project.work / "twin")

    def check():
        assert md5(project.output("shard") / "part") == digests[1]
        assert [md5(Cache.of(project).path(digest)) for digest in digests] == digests

    return project, check


def test_all_moves_and_moves_on(tmp_path, other_disk):
    project, check = stocked(tmp_path / "project")
    for scratch in (other_disk, other_disk, tmp_path / "a disk, #2"):
        use_scratch(project, scratch)
        check()
        assert Cache.of(project).folder == scratch / "chessmill-cache"
        assert (project.work / "twin").samefile(scratch / "chessmill-work/labels/segment")
        assert (project.output("shard") / "part").resolve().is_relative_to(scratch)
    assert not list(other_disk.iterdir()) and not (project.root / ".dvc/cache").exists()


@pytest.mark.parametrize("moved_before", [False, True])
def test_a_move_that_dies_at_any_step_loses_nothing_and_can_be_finished(
    tmp_path, other_disk, monkeypatch, moved_before
):
    class Killed(BaseException):
        pass

    def dying(function):
        def wrapped(*arguments, **options):
            if next(steps) >= last:
                raise Killed
            return function(*arguments, **options)

        return wrapped

    for last in itertools.count(0, 3):
        (project, check), scratch, steps = stocked(tmp_path / str(last)), other_disk / str(last), itertools.count()
        if moved_before:
            use_scratch(project, tmp_path / f"scratch{last}")
        try:
            with monkeypatch.context() as patch:
                for name in ("replace", "unlink", "rmdir"):
                    patch.setattr(os, name, dying(getattr(os, name)))
                use_scratch(project, scratch)
            break
        except Killed:
            check()
        use_scratch(project, scratch)
        check()
        assert (project.work / "labels/segment").read_text() == "dear"
        assert project.work.resolve() == scratch / "chessmill-work"
        assert not (project.root / ".dvc/cache").exists() and not list(tmp_path.glob(f"scratch{last}/*"))
        assert not [*scratch.rglob("md5/*/.*"), *project.work.rglob(".*"), *project.root.rglob("*.partial")]
    assert last > 20


def test_a_shared_scratch_disk_stays_for_the_projects_that_are_left(tmp_path):
    (one, check_one), (two, check_two) = stocked(tmp_path / "one"), stocked(tmp_path / "two")
    for project, scratch in ((one, "shared"), (two, "shared"), (one, "own")):
        use_scratch(project, tmp_path / scratch)
    check_one()
    check_two()
    assert (two.work / "labels/segment").exists()


def test_an_edited_output_is_not_replaced(tmp_path):
    project, _ = stocked(tmp_path / "project")
    write_text(project.output("shard") / "part", "edited")
    use_scratch(project, tmp_path / "scratch")
    assert (project.output("shard") / "part").read_text() == "edited"


def test_what_cannot_be_moved_safely_is_refused(tmp_path):
    project, check = stocked(tmp_path / "project")
    for folder in (project.root / "scratch", project.root / "dvc.yaml", tmp_path / "chessmill-work" / "in"):
        with pytest.raises(InputError, match="choose a folder"):
            use_scratch(project, folder)
    with work_folder(project.work, "stages/train", 0), pytest.raises(ChessmillError, match="a run or a sweep"):
        use_scratch(project, tmp_path / "scratch")
    project.work.rename(tmp_path / "mine")
    project.work.symlink_to(tmp_path / "mine")
    with pytest.raises(ConfigError, match="did not make"):
        use_scratch(project, tmp_path / "scratch")
    check()
    assert not (tmp_path / "scratch").exists()


@pytest.mark.slow
def test_a_project_starts_on_a_scratch_disk_and_afresh_once_that_is_purged(tmp_path):
    call(tmp_path, "chessmill", "init", "project", "--scratch", "scratch")
    project = Project(tmp_path / "project")
    assert Cache.of(project).folder == tmp_path / "scratch/chessmill-cache"
    assert not call(project.root, "git", "status", "--short").stdout
    shutil.rmtree(tmp_path / "scratch")
    call(project.root, "chessmill", "scratch", "../scratch")
    assert project.work.is_dir()


def test_an_output_from_another_disk_is_lent_until_dvc_has_cached_it(tmp_path, other_disk):
    project = bare_project(tmp_path / "project")
    use_scratch(project, other_disk)
    write_text(project.work / "out/train/part", "rows")
    publish(project.work / "out", project, "shard")
    remove(project.work / "out")
    end_loans(project)
    part = project.output("shard") / "train/part"
    assert part.is_symlink() and part.read_text() == "rows"
    lent = part.resolve()
    write_text(part, "rows")
    end_loans(project)
    assert not lent.exists()
