"""Running a stage's tasks in parallel, on this machine or on a cluster."""
