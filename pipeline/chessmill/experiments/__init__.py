"""Tools for many runs: sweeps, comparison, verification and disk space."""
