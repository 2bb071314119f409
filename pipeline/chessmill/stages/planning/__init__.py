"""Dry runs: which stages would run, and about what they would cost."""
