"""Running a sweep's jobs on Slurm: an array of the data jobs, and after it an array of the points."""

import dataclasses
import uuid
from collections.abc import Iterator, Sequence

from chessmill.executors.cluster_config import ClusterConfig
from chessmill.executors.slurm import commands as slurm
from chessmill.executors.slurm import script as slurm_script
from chessmill.experiments.sweep.folder import TICKET, Job, Sweep
from chessmill.experiments.sweep.job import job_arguments
from chessmill.storage.files import write_json


def _batches(jobs: Sequence[Job], size: int) -> Iterator[list[Job]]:
    for kind in ("data", "point"):
        chosen = [job for job in jobs if job.kind == kind]
        yield from (chosen[start : start + size] for start in range(0, len(chosen), size))


def _array(
    sweep: Sweep, cluster: ClusterConfig, batch: Sequence[Job], after: Sequence[str], launch: str
) -> tuple[ClusterConfig, slurm_script.Job, range]:
    """An array that starts when the jobs `after` have ended, however they did.

    With `afterok`, one bad data config would cost every point. A point checks its own data job instead.
    """
    training = batch[0].kind == "point"
    settings = dataclasses.replace(
        cluster,
        array_parallel=cluster.array_parallel if training else 1,  # each data job reuses what the others made
        options=[*cluster.options, *([f"--dependency=afterany:{':'.join(after)}"] if after else [])],
    )
    job = slurm_script.Job(
        name=f"{sweep.name}-{batch[0].kind}",
        command=[slurm_script.python_of(cluster), *job_arguments(sweep, batch)],
        cwd=sweep.project.root,
        folder=sweep.folder / "slurm" / launch,
        environment={"CHESSMILL_CLUSTER": ""} if training else {},  # a point already has its nodes
        training=training,
    )
    return settings, job, range(len(batch))


def scripts(sweep: Sweep, cluster: ClusterConfig) -> list[str]:
    """What `submit` would hand to Slurm, with words for the ids that Slurm has yet to give."""
    return [
        slurm_script.render(*_array(sweep, cluster, batch, ["PREVIOUS_ARRAY"] if number else [], "ID"))
        for number, batch in enumerate(_batches(sweep.jobs, cluster.array_size))
    ]


def submit(sweep: Sweep, cluster: ClusterConfig, jobs: Sequence[Job], after: Sequence[str]) -> None:
    """Submit every job, or none. Each array waits for the one before, so that `array_parallel` holds over all."""
    arrays: list[str] = []
    try:
        for batch in _batches(jobs, slurm.array_limit(cluster)):
            settings, array, indices = _array(sweep, cluster, batch, arrays[-1:] or after, uuid.uuid4().hex[:8])
            arrays.append(slurm.submit(settings, array, indices))
            for index, job in enumerate(batch):
                write_json(sweep.file(job, TICKET), {"array": arrays[-1], "index": index, "log": str(array.log(index))})
    except BaseException as error:
        slurm.cancel(*arrays)
        if isinstance(error, slurm.SlurmError):
            fix = f"mend conf/cluster/{sweep.cluster}.yaml if need be, and run `chessmill sweep retry {sweep.name}`"
            raise slurm.SlurmError(f"{error}; {fix}") from error
        raise
