"""The Slurm back end: job scripts, job arrays and training jobs."""
