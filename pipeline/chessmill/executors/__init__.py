"""Running a stage's tasks in parallel, on this machine or on a cluster.

`base.Executor` is the interface that stages use, and `local.LocalExecutor` implements it with worker processes.
`backend.Backend` is the interface to a cluster's scheduler, and the packages `slurm` and `ray` implement it.
"""
