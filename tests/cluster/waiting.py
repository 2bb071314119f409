import subprocess
import time

from chessmill.executors.slurm import commands as slurm


def wait_for(condition):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 400
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return value


def ended(job_id):
    """A job's states, once it has ended."""
    wait_for(lambda: not any(map(slurm.is_active, slurm.states(job_id).values())))
    return slurm.states(job_id)


def jobs_under(folder):
    """The ids of the waiting and running jobs whose script is below a folder."""
    listed = subprocess.run(["squeue", "--noheader", "--array", "--format=%i %o"], capture_output=True, text=True)
    return [line.split()[0] for line in listed.stdout.splitlines() if f"{folder}/" in line]
