"""Handing a sweep's jobs to a cluster's back end: first the data jobs, and after them the points."""

from collections.abc import Sequence

from chessmill.executors.backend import (
    Backend,
    BackendConfig,
    ClusterError,
    JobGroup,
    SubmittedJob,
    backend_for,
    queueing_backend,
)
from chessmill.experiments.sweep.folder import TICKET, Job, Sweep
from chessmill.experiments.sweep.job import job_arguments
from chessmill.runtime.resources import CLUSTER_VARIABLE
from chessmill.storage.files import write_json


def _groups(sweep: Sweep, jobs: Sequence[Job]) -> list[JobGroup]:
    """Return a group of the data jobs and a group of the points, leaving out an empty one.

    The points start even if a data job failed, so that one bad data config does not stop them all. Each point then
    checks its own data job.
    """
    groups = []
    for kind in ("data", "point"):
        if names := [job.name for job in jobs if job.kind == kind]:
            training = kind == "point"
            group = JobGroup(
                name=f"{sweep.name}-{kind}",
                arguments=job_arguments(sweep, []),
                items=names,
                cwd=sweep.project.root,
                folder=sweep.folder,
                environment={CLUSTER_VARIABLE: ""} if training else {},  # a point trains on the nodes that it has
                training=training,
                one_at_a_time=not training,  # so that each data job reuses what the earlier ones made
            )
            groups.append(group)
    return groups


def queues_jobs(cluster: BackendConfig) -> bool:
    """Whether a cluster takes whole jobs. If not, they run on this machine, and their stages use the cluster."""
    return isinstance(backend_for(cluster), Backend)


def scripts(sweep: Sweep, cluster: BackendConfig) -> list[str]:
    """Return what `submit` would send to the cluster for the whole sweep, as text for a dry run."""
    backend = backend_for(cluster)
    return backend.preview(_groups(sweep, sweep.jobs)) if isinstance(backend, Backend) else []


def submit(sweep: Sweep, cluster: BackendConfig, jobs: Sequence[Job], after: Sequence[str]) -> None:
    """Submit all of `jobs` or none, to start once the cluster's jobs with the ids `after` have ended."""

    def write_ticket(submitted: SubmittedJob) -> None:
        ticket = {"backend": cluster.backend, "id": submitted.id, "log": str(submitted.log)}
        write_json(sweep.file(sweep.by_name[submitted.item], TICKET), ticket)

    try:
        queueing_backend(cluster.backend)(cluster).submit(_groups(sweep, jobs), after, write_ticket)
    except ClusterError as error:
        fix = f"correct conf/cluster/{sweep.cluster}.yaml if need be, and run `chessmill sweep retry {sweep.name}`"
        raise type(error)(f"{error}; {fix}") from error
