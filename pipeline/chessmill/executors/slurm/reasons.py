"""Explaining to the user why Slurm keeps a job waiting, or has ended it.

By default Slurm accepts a job that exceeds a limit of its partition, QOS or account, and leaves it in the queue for
ever. The only sign is the job's reason code, which squeue(1) lists under "JOB REASON CODES".
"""

import re

# Why Slurm ended a job, by the job's final state.
ENDINGS = {
    "TIMEOUT": "it ran out of time; raise the cluster's `time`",
    "OUT_OF_MEMORY": "it ran out of memory; raise the cluster's `memory`",
    "NODE_FAIL": "its node failed",
    "PREEMPTED": "it was preempted",
}

# The settings to lower, by the reason codes of the limits on a single job. Limits on all of a user's or a group's
# jobs together are left out, because waiting for other jobs to end usually overcomes them.
_SETTINGS_BY_REASON = {
    r"PartitionTimeLimit|(QOS|Assoc)Max(WallDuration|\w+Minutes)PerJob(Limit)?": "time",
    r"PartitionNodeLimit|(QOS|Assoc)MaxNodePerJobLimit": "nodes",
    r"(QOS|Assoc)MaxCpuPer(JobLimit|Node)": "cpus or training_cpus",
    r"MaxMemPerLimit|(QOS|Assoc)MaxMem(ory)?Per(Job|Node)": "memory",
    r"(QOS|Assoc)MaxGRESPer(Job|Node)": "gpus",
    r"(QOS|Assoc)MaxBillingPer(Job|Node)": "nodes, cpus, gpus or memory",
    r"PartitionConfig": "time, nodes, cpus, gpus or memory",  # Slurm may give this before it names the limit
}
_NO_NEWS = ("", "None", "Dependency", "JobArrayTaskLimit")  # the last two are waits that chessmill asked for


def why_pending(reason: str) -> str:
    """Explain a pending job's reason code, or return "" if it tells the user nothing.

    >>> why_pending("Priority")
    "Slurm's reason is Priority"
    >>> why_pending("QOSMaxGRESPerJob").partition(", so ")[2]
    "it will never start; cancel it, and lower the cluster's gpus"
    """
    if reason in _NO_NEWS:
        return ""
    for pattern, settings in _SETTINGS_BY_REASON.items():
        if re.fullmatch(pattern, reason):
            return f"Slurm's reason is {reason}, so it will never start; cancel it, and lower the cluster's {settings}"
    return f"Slurm's reason is {reason}"
