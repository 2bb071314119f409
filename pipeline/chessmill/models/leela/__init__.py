"""Leela Chess Zero's residual networks, which Maia also uses: the architecture, and lc0's weights files."""

from pathlib import Path

SUFFIXES = (".pb.gz", ".pb")


def is_leela_file(path: str | Path) -> bool:
    """Whether a path is named like a Leela weights file. The file is not opened, and need not exist.

    >>> is_leela_file("networks/maia-1100.pb.gz"), is_leela_file("data/model")
    (True, False)
    """
    return str(path).lower().endswith(SUFFIXES)
