import json
import os
import subprocess

import pytest

from chessmill.experiments.disk.clean import FREED_BY_DEFAULT, clean
from chessmill.experiments.disk.inventory import KINDS
from chessmill.experiments.disk.scratch import use_scratch
from chessmill.experiments.sweep.folder import OUTCOME, Job, Sweep
from chessmill.experiments.sweep.local import claim
from chessmill.labels.config import SearchSettings
from chessmill.labels.store import LABELS, LabelStore
from chessmill.storage.files import write_json
from chessmill.storage.work import work_folder
from chessmill.tracking import members
from chessmill.tracking.cache import Cache
from tests.disks import bare_project, cache_output, own_environment, tree
from tests.projects import call

__all__ = ["own_environment"]

MEGABYTE = 1 << 20


def work_file(project, kind, key=0, published=False):
    with work_folder(project.work, kind, key) as folder:
        (folder / "file").write_bytes(os.urandom(MEGABYTE))
        if published:
            write_json(folder / "published.json", {"project": str(project.root)})
        return folder / "file"


def stocked(project):
    """A file of each kind."""
    store = LabelStore.open(project.work / "labels", {"name": "engine"}, SearchSettings("depth", 2, 1, 1))
    store.add(LABELS.empty_table(), "writer")
    return {
        "labels": store.segments()[0],
        "models": cache_output(project, "train", "model", current=False),
        "downloads": work_file(project, "downloads"),
        "unfinished": work_file(project, "stages/train"),
        "old_data": cache_output(project, "shard", "dataset", current=False),
        "finished": work_file(project, "stages/shard", published=True),
        "in_use": cache_output(project, "shard", "dataset"),
    }


def gone(files):
    return {kind for kind, file in files.items() if not file.exists()}


@pytest.fixture
def project(tmp_path):
    return bare_project(tmp_path / "project")


@pytest.mark.parametrize("more", [[], ["labels"], ["models"], ["downloads"], ["unfinished"]])
def test_each_flag_frees_its_own_kind(project, more):
    files = stocked(project)
    clean(project, [*FREED_BY_DEFAULT, *more])
    assert gone(files) == {"old_data", "finished", *more}


def test_the_copies_of_experiments_models_count_as_models(project):
    copy = work_file(project, "models")
    assert clean(project, FREED_BY_DEFAULT).sizes["models"] == MEGABYTE and copy.exists()
    clean(project, ["models"])
    assert not copy.exists()


@pytest.mark.slow
def test_a_dry_run_changes_nothing_and_gives_the_bytes_that_then_go(project):
    def used():
        found = subprocess.run(["find", project.root, "-type", "f", "-printf", "%i %b\n"], capture_output=True)
        return 512 * sum(int(line.split()[1]) for line in set(found.stdout.splitlines()))

    files = stocked(project)
    os.link(files["finished"], files["finished"].with_name("again"))
    os.link(files["downloads"], files["finished"].with_name("download"))
    os.link(work_file(project, "ingested"), project.root / "mine")
    before, paths = used(), set(tree(project.root))
    shown = json.loads(call(project.root, "chessmill", "clean", "--dry-run", "--json").stdout)
    assert set(tree(project.root)) == paths
    assert "Freed 2.1 MB" in call(project.root, "chessmill", "clean").stdout
    assert before - used() == shown["freed_bytes"]
    assert shown["kinds"]["downloads"] == {"bytes": MEGABYTE, "freed": False}


def test_a_users_own_files_stay_even_in_folders_with_our_names(project, tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setenv("CHESSMILL_WORK", str(home))
    names = ["notes.txt", "downloads/film.mkv", "downloads/0123456789abcdef01234567/a", "downloads/thesis.lock"]
    names += ["downloads/thesis/a", "labels/wine/_store.json", "stages/train/run/published.json", "lent/a/train/b"]
    names += ["sweeps/chimney/sweep.json", "ingested/a.pgn"]
    for name in names:
        write_json(home / name, {})
    files = stocked(project)
    mine = [files["labels"].with_name("notes-1.parquet"), Cache.of(project).path("ab" * 16)]
    for file in mine:
        write_json(file, {})
    mine.append(cache_output(project, "shard", None, current=False))
    clean(project, KINDS)
    assert gone(files) == set(files) - {"in_use"}
    assert all(file.exists() for file in [*mine, *(home / name for name in names)])


def test_a_stopped_ingest_keeps_the_files_that_it_has_read(project):
    files = {"read": work_file(project, "ingested"), "stage": work_file(project, "stages/ingest")}
    clean(project, FREED_BY_DEFAULT)
    assert not gone(files)


def test_nothing_goes_while_a_run_is_live(project):
    files = stocked(project)
    with work_folder(project.work, "stages/train", 0):
        assert clean(project, KINDS).freed == []
    write_json(project.root / ".dvc/tmp/rwlock", {"write": {"data/model": {"pid": os.getpid(), "cmd": "dvc repro"}}})
    assert "a run or a sweep" in clean(project, KINDS).notes[0]
    assert not gone(files)


def test_what_a_tag_names_stays(project):
    tagged = cache_output(project, "shard", "dataset")
    for command in (["add", "dvc.lock"], ["commit", "-m", "paper"], ["tag", "paper"], ["reset", "HEAD~"]):
        call(project.root, "git", *command)
    cache_output(project, "shard", "dataset")
    clean(project, KINDS)
    assert tagged.exists()
    call(project.root, "git", "tag", "--delete", "paper")
    clean(project, KINDS)
    assert not tagged.exists()


def test_a_sweep_keeps_its_data_until_every_job_is_done(project):
    files, job = stocked(project), Job("sweep1-0", "point", None, [], [])
    sweep = Sweep(project.work / "sweeps" / "sweep1", project, None, [job])
    sweep.save()
    with claim(sweep, [job]):
        clean(project, KINDS)
        assert not gone(files)
    clean(project, FREED_BY_DEFAULT)
    assert gone(files) == {"finished"}
    write_json(sweep.file(job, OUTCOME), {"state": "done", "detail": "", "seconds": 1})
    clean(project, FREED_BY_DEFAULT)
    assert gone(files) == {"finished", "old_data"} and sweep.folder.exists()
    clean(project, ["sweeps"])
    assert not sweep.folder.exists()


def test_other_projects_keep_their_files_in_a_shared_cache(project, tmp_path):
    other = bare_project(tmp_path / "other")
    for user in (project, other):
        use_scratch(user, tmp_path / "scratch")
    files = {"their experiment": cache_output(other, "shard", "dataset")}
    for command in (["add", "dvc.lock"], ["commit", "-m", "x"], ["update-ref", "refs/exps/a/b/c", "HEAD"]):
        call(other.root, "git", *command)
    call(other.root, "git", "reset", "HEAD~")
    files["theirs"] = cache_output(other, "shard", "dataset")
    files["old"] = cache_output(project, "shard", "dataset", current=False)
    other.root.rename(tmp_path / "unmounted")
    [entry] = members.other_projects(project, Cache.of(project))
    assert f"delete {entry}" in clean(project, KINDS).notes[0]
    assert not gone(files)
    (tmp_path / "unmounted").rename(other.root)
    clean(project, KINDS)
    assert gone(files) == {"old"}


def test_a_cache_that_was_placed_by_hand_is_left_alone(project, tmp_path):
    (project.root / ".dvc/config.local").write_text(f"[cache]\n    dir = {tmp_path / 'group'}\n")
    files = stocked(project)
    assert "dvc gc" in clean(project, FREED_BY_DEFAULT).notes[0]
    assert gone(files) == {"finished"}
