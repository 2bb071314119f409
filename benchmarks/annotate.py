"""Times the `annotate` stage, starting from an empty label store and scoring every move at depth 2."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.clock import in_turns
from benchmarks.table import Row, compared
from chessmill.executors.local import LocalExecutor
from chessmill.labels.annotate import annotate
from chessmill.labels.config import StockfishConfig
from chessmill.runtime.affinity import on_cores
from chessmill.storage.files import link_tree
from chessmill.storage.manifest import Manifest

POSITIONS = 30_000  # at full size
_MOST_OVERHEAD = 0.12


def _annotate(positions: Manifest, out: Path, cores: int) -> int:
    with tempfile.TemporaryDirectory(dir=out.parent) as name, on_cores(cores), LocalExecutor(cores) as executor:
        work = Path(name)
        report = annotate(positions, work / "out", StockfishConfig(depth=2), executor, work, work / "labels")
        link_tree(work, out)
    return int(report["analysed"])


def rows(positions: Manifest, out: Path, scale: float) -> Iterator[Row]:
    """Leaves the labelled positions in `out / "out"`, beside their store."""
    sides = {"one": partial(_annotate, positions, out, 1), "two": partial(_annotate, positions, out, 2)}
    one, two = in_turns(sides, max(1, round(2 * scale))).values()
    overhead = one.own / one.children  # one worker runs in this process, so the children are the engines
    yield Row(
        "Annotate, positions a CPU-second",
        1 / one.total,
        f"+{overhead:.1%}",
        f"+{_MOST_OVERHEAD:.0%}",
        overhead <= _MOST_OVERHEAD,
        "Stockfish's own time",
        1 / one.children,
    )
    yield compared("Annotate, positions a second on two cores", 1 / two.wall, "One core", 1 / one.wall, 1.7)
