"""Sampling the positions that a benchmark labels."""

from pathlib import Path

from chessmill.dataset.config import SampleConfig
from chessmill.dataset.sample import sample
from chessmill.executors.local import LocalExecutor
from chessmill.storage.manifest import Manifest, read_manifest


def sampled(games: Manifest, rows: int, folder: Path, dedupe: str = "none") -> Manifest:
    """Sample so many training rows, and no held-out ones, below `folder`."""
    folder.mkdir(exist_ok=True)
    config = SampleConfig(max_rows=rows, dedupe=dedupe, validation_rows=0, test_rows=0)
    sample(games, folder / "positions", config, LocalExecutor(1), folder)
    return read_manifest(folder / "positions", "positions")
