"""Times whole commands in a new project by the wall clock, which is what a user waits for."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.clock import Cost, cost_of
from benchmarks.table import Row, line, rounded
from chessmill.project.folder import Project
from chessmill.runtime.affinity import on_cores
from chessmill.storage.files import files_under
from chessmill.tracking.commands import environment

MOST_GAMES = 150_000
_STAGES = ("ingest", "filter", "sample", "annotate", "shard", "tokenize")
_RESOURCES = ("CHESSMILL_WORK", "CHESSMILL_WORKERS", "CHESSMILL_CLUSTER")  # a used work folder would skip work
_LEAST_RATE = 200_000


def bytes_under(folder: Path) -> int:
    return sum(file.stat().st_size for file in files_under(folder))


def _run(project: Project, module: str, *arguments: str) -> Cost:
    variables = {name: value for name, value in environment(project).items() if name not in _RESOURCES}

    def action() -> None:
        command = [sys.executable, "-m", module, *arguments]
        done = subprocess.run(command, cwd=project.root, env=variables, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"{module} {' '.join(arguments)} failed:\n{done.stderr}")

    with on_cores(2):
        return cost_of(action)


def waiting_rows(project: Project, scale: float) -> Iterator[Row]:
    """The smoke run that comes first also compiles the kernels, so that no later row pays for that."""
    _run(project, "chessmill", "run", "experiment=smoke")
    for work, command, most in (
        ("`chessmill --help`", ("chessmill", "--help"), 0.5),
        ("`dvc repro` with nothing to do", ("dvc", "repro"), 4),
    ):
        seconds = statistics.median(_run(project, *command).wall for _ in range(max(1, round(5 * scale))))
        yield Row(work, None, f"{seconds:.2f} s", f"{most} s", seconds <= most)


@dataclass(frozen=True)
class GamesToTokens:
    """One run that makes tokens of every position, with no labels."""

    cost: Cost
    games: int
    positions: int
    seconds: dict[str, float]  # of each stage's own work
    stored: dict[str, int]  # the bytes that each stage added

    @classmethod
    def measure(cls, project: Project, pgn: Path, games: int) -> "GamesToTokens":
        (project.root / "games").symlink_to(pgn.resolve())  # a name that needs no quoting
        settings = ["source=files", "source.paths=[games]", f"source.max_games={games}", "sample.max_rows=null"]
        cost = _run(
            project, "chessmill", "run", "--until", "tokenize", "annotate=none", "encoding.lookahead=none", *settings
        )
        reports = project.reports()
        seconds = {stage: reports[stage]["seconds"] for stage in _STAGES}
        stored = {stage: bytes_under(project.output(stage)) for stage in _STAGES}
        stored["annotate"] = 0  # links to what `sample` wrote
        return cls(cost, reports["ingest"]["rows_out"], reports["tokenize"]["rows_out"], seconds, stored)

    def row(self) -> Row:
        rate, work = self.positions / self.cost.wall, "Games to tokens, positions a second on two cores"
        return Row(work, rate, rounded(rate), f"{_LEAST_RATE:,}", rate >= _LEAST_RATE)

    def markdown(self) -> str:
        rest = self.cost.wall - sum(self.seconds.values())
        cells = [
            ["", *(f"`{stage}`" for stage in _STAGES), "DVC, and starting stages"],
            ["---", *["--:"] * (len(_STAGES) + 1)],
            ["Seconds", *(f"{seconds:.1f}" for seconds in (*self.seconds.values(), rest))],
            ["Bytes stored a position", *(f"{size / self.positions:.0f}" for size in self.stored.values()), ""],
        ]
        lead = (
            f"Where the time goes, from {self.games:,} games to the tokens of {self.positions:,} positions,"
            f" in {self.cost.wall:.1f} s and {self.cost.total:.0f} CPU-seconds:"
        )
        return "\n".join([lead, "", *map(line, cells)])
