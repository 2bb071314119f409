"""The Slurm back end. `backend.SlurmBackend` is the entry point, and the other modules serve it."""
