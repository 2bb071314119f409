"""Stages and sweeps on a back end from outside chessmill, which shows that they need nothing of Slurm's."""

import pickle
from dataclasses import dataclass, field
from typing import ClassVar

import pytest

from chessmill.errors import ConfigError
from chessmill.executors.backend import Backend, BackendConfig, ClusterError, JobState, SubmittedJob
from chessmill.executors.local import LocalExecutor
from chessmill.executors.node_check import required_checks
from chessmill.experiments.clusters import load_cluster
from chessmill.experiments.sweep import control
from chessmill.experiments.sweep.cluster import scripts
from chessmill.experiments.sweep.folder import TICKET
from chessmill.experiments.sweep.plan import make_plan
from chessmill.experiments.sweep.status import statuses
from chessmill.fingerprints.code import code_fingerprint
from chessmill.project.folder import Project
from chessmill.stages.placement import jobs_folder, prepare_cluster, run_placed
from chessmill.storage.files import remove, write_json, write_text
from tests.projects import SMOKE, new_project


@dataclass
class DesktopsConfig(BackendConfig):
    desktops: int = 1
    before: list[str] = field(default_factory=list)


class WithoutCancel(Backend):
    """Runs stages in this process, and keeps a sweep's jobs in a queue that never moves."""

    title = "Desktops"
    config_class = DesktopsConfig
    queue: ClassVar = {}

    @classmethod
    def find_client(cls):
        return "built in"

    @classmethod
    def in_job(cls):
        return False

    def check_connection(self):
        pass

    def executor(self, folder, check):
        check()
        folder.mkdir(parents=True, exist_ok=True)
        return LocalExecutor(self.config.desktops)

    def train(self, folder, check, function):
        check()
        return "trained elsewhere", pickle.loads(pickle.dumps(function))()

    @classmethod
    def end_leftovers(cls, folder):
        remove(folder)

    def preview(self, groups):
        return [f"{len(group.items)} jobs, training={group.training}" for group in groups]

    def submit(self, groups, after, record):
        for group in groups:
            for item in group.items:
                self.queue[f"id of {item}"] = JobState("waiting", "every desktop is busy")
                record(SubmittedJob(item, f"id of {item}", group.folder / "desktops.log"))

    @classmethod
    def status(cls, jobs):
        return {job_id: cls.queue[job_id] for job_id in jobs}


class Desktops(WithoutCancel):
    @classmethod
    def cancel(cls, ids):
        cls.queue.update(dict.fromkeys(ids, JobState("cancelled")))


def add_cluster(project, backend="Desktops", more=""):
    text = f"backend: {__name__}.{backend}\ndesktops: 3\n{more}"
    write_text(project.root / "conf" / "cluster" / "office.yaml", text)


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    return Project(new_project(tmp_path_factory.mktemp("office")))


@pytest.fixture
def project(office, monkeypatch):
    monkeypatch.delenv("CHESSMILL_WORK", raising=False)
    monkeypatch.setenv("CHESSMILL_CLUSTER", "office")
    add_cluster(office)
    return office


def test_a_back_end_has_its_own_settings(project):
    add_cluster(project, more="before: echo ${A:-b}")
    assert load_cluster(project, "office") == DesktopsConfig(3, ["echo ${A:-b}"], backend=f"{__name__}.Desktops")
    add_cluster(project, more="partition: gpu")
    with pytest.raises(ConfigError, match=r"office\.yaml: cluster\.partition is not a setting"):
        load_cluster(project, "office")


def test_a_missing_method_is_an_error(project):
    add_cluster(project, "WithoutCancel")
    with pytest.raises(ConfigError, match="WithoutCancel must define cancel"):
        prepare_cluster(project)


def count_checks(executor):
    return len(required_checks())


def test_stages_use_the_back_end_and_a_later_local_run_clears_up_after_it(project, monkeypatch):
    fingerprint = code_fingerprint(["chessmill.board.hashing"])
    assert run_placed(project, fingerprint, lambda executor: executor.workers, training=False) == 3
    assert run_placed(project, fingerprint, count_checks, training=True) == ("trained elsewhere", 1)
    with pytest.raises(ClusterError, match=r"libraries numba \(.*, not 0\.1\) on .* is not what this run started"):
        run_placed(project, fingerprint | {"libraries": {"numba": "0.1"}}, count_checks, training=True)
    monkeypatch.delenv("CHESSMILL_CLUSTER")
    assert jobs_folder(project).exists()
    prepare_cluster(project)
    assert not jobs_folder(project).exists()


def test_a_sweep_is_submitted_watched_and_cancelled_even_once_its_cluster_file_is_gone(project, monkeypatch):
    downloads = []
    monkeypatch.setattr("chessmill.models.prefetch.fetch_pretrained", lambda encoding, base: downloads.append(encoding))
    sweep = make_plan(project, [*SMOKE, "train.seed=0,1"], [], cluster="office").write()
    assert scripts(sweep, load_cluster(project, "office")) == ["1 jobs, training=False", "2 jobs, training=True"]
    assert control.launch(sweep, sweep.jobs) == sweep.jobs and len(downloads) == 1
    (project.root / "conf" / "cluster" / "office.yaml").unlink()
    Desktops.queue["id of sweep1-1"] = JobState("ended", "its desktop was switched off")
    control.cancel(sweep, sweep.jobs[2:])
    assert [(status.state, status.detail) for status in statuses(sweep, sweep.jobs)] == [
        ("waiting", "every desktop is busy"),
        ("failed", "its desktop was switched off"),
        ("cancelled", ""),
    ]

    # A job that an earlier release submitted, and that Slurm has forgotten since it was last seen.
    monkeypatch.setattr("chessmill.executors.slurm.commands.queue_entries", lambda job_id: {})
    write_json(sweep.file(sweep.jobs[1], TICKET), {"array": "41", "index": 0, "log": "sweep1-point-0.log"})
    write_text(sweep.file(sweep.jobs[1], "slurm-41_0"), "TIMEOUT")
    [status] = statuses(sweep, sweep.jobs[1:2])
    assert (status.state, status.slurm_id) == ("failed", "41_0") and "ran out of time" in status.detail
