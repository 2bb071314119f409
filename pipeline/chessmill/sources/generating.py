"""Generating games in numbered batches, which run in parallel and survive a kill, and joining them into one file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from chessmill.executors.base import Executor
from chessmill.executors.portable import Export, PortableTask
from chessmill.storage.files import by_rename, write_text
from chessmill.storage.manifest import Part
from chessmill.storage.work import Piece, finished_piece, resume_piece

# A picklable function that plays the games with some numbers, and returns their PGN.
PlayBatch = Callable[[range], str]


@dataclass(frozen=True)
class _Task(PortableTask[str]):
    play: PlayBatch
    numbers: range
    work: Path
    files: Sequence[Path]

    @property
    def pgn(self) -> Path:
        return self.work / "pieces" / f"{self.numbers.start}.pgn"

    @property
    def _marker(self) -> Path:
        return self.work / "receipts" / f"{self.pgn.name}.json"

    def export(self) -> Export[str] | None:
        if finished_piece(self._marker, self.pgn.parent):
            return None
        return Export(partial(self.play, self.numbers), self.files)

    def finish(self, result: str) -> None:
        def build() -> Piece:
            write_text(self.pgn, result)
            return Piece([Part.of(self.pgn.parent, self.pgn.name, len(self.numbers))], {})

        resume_piece(self._marker, self.pgn.parent, build)


def write_batches(
    play: PlayBatch, games: int, batch_size: int, pgn: Path, executor: Executor, work: Path, files: Sequence[Path] = ()
) -> None:
    """Write `games` games to the file `pgn`. Batches that an earlier run finished in `work` are reused.

    `files` are those that `play` reads, for workers that do not see the project.
    """
    batches = (range(games)[start : start + batch_size] for start in range(0, games, batch_size))
    tasks = [_Task(play, numbers, work, files) for numbers in batches]
    executor.map_portable(tasks, f"Playing {games:,} games")
    with by_rename(pgn) as unfinished, unfinished.open("wb") as file:
        for task in tasks:
            file.write(task.pgn.read_bytes())
