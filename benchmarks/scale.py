"""How time, memory and disk grow with the input.

python -m benchmarks.scale stages 150000 750000    every data stage through DVC, with annotate=none and no cap
python -m benchmarks.scale store 10000000          a look-up in a label store of that many labels
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import typer

from benchmarks.generate import write_games
from chessmill.labels.config import StockfishConfig
from chessmill.labels.lookup import find_labels, find_missing
from chessmill.labels.store import LABELS, LabelStore
from chessmill.tracking.scaffold import create_project

app = typer.Typer(help=__doc__, add_completion=False, rich_markup_mode=None)
_SEGMENT_ROWS, _WANTED_ROWS, _MOVES = 250_000, 1_000_000, 30


def _stage_of(process: psutil.Process) -> str | None:
    words = process.cmdline()
    return words[3] if words[1:3] == ["pipeline/run.py", "stage"] else None


def _watch(command: Sequence[str], folder: Path) -> dict[str, object]:
    """Wall time, and the peaks of disk and of each stage's resident memory, its workers' included."""
    memory, disk, used_before = defaultdict[str, float](float), 0, shutil.disk_usage(folder).used
    started = time.monotonic()
    run = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with suppress(psutil.Error):
            for process in (run, *run.children(recursive=True)):
                name = _stage_of(process) or ("all" if process is run else None)
                if name:
                    size = sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
                    memory[name] = max(memory[name], round(size / 1e9, 2))
        disk = max(disk, shutil.disk_usage(folder).used - used_before)
        time.sleep(0.2)
    if run.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return {"seconds": round(time.monotonic() - started, 1), "memory_gb": memory, "peak_disk_gb": round(disk / 1e9, 2)}


@app.command()
def stages(games: list[int]) -> None:
    for count in games:
        with tempfile.TemporaryDirectory() as folder:
            project = create_project(Path(folder, "project"))
            write_games(project.root / "games.pgn.zst", count)
            settings = ["source=files", "source.paths=[games.pgn.zst]", "annotate=none", "sample.max_rows=null"]
            settings.append("encoding.lookahead=none")
            found = _watch([sys.executable, "-m", "chessmill", "run", "--until", "tokenize", *settings], project.root)
            reports = project.reports()
            found |= {"games": reports["filter"]["rows_out"], "rows": reports["tokenize"]["rows_out"]}
            print(
                json.dumps(found | {"stage_seconds": {name: one["seconds"] for name, one in reports.items()}}),
                flush=True,
            )


def _store(folder: Path) -> LabelStore:
    return LabelStore.open(folder / "labels", {}, StockfishConfig().settings(held_out=False))


def _positions(numbers: np.ndarray) -> pa.Array:
    """Distinct texts as long as a FEN. The store does not read them as chess."""
    scattered = pa.array(numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)).cast(pa.string())
    return pc.binary_join_element_wise(scattered, scattered, "8/8/8/8/8/8 w - -", "/")


@app.command(hidden=True)
def look_up(folder: Path) -> None:
    files, store = [folder / "rows.parquet"], _store(folder)
    _, missing = find_missing(store, files, False, 1000, folder / "missing.parquet")
    find_labels(store, files, False, folder / "found.parquet")
    if missing or pq.read_metadata(folder / "found.parquet").num_rows != pq.read_metadata(files[0]).num_rows:
        raise SystemExit("labels that are in the store were not found")


@app.command()
def store(labels: int) -> None:
    generator = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for start in range(0, labels, _SEGMENT_ROWS):
            count = min(_SEGMENT_ROWS, labels - start)
            offsets = np.arange(count + 1, dtype=np.int32) * _MOVES
            lists = {
                key: pa.ListArray.from_arrays(offsets, generator.integers(1000, size=count * _MOVES))
                for key in ("scored_moves", "scores")
            }
            columns = {"position": _positions(np.arange(start, start + count)), "depth": np.full(count, 2), **lists}
            _store(folder).add(pa.table(columns).select(LABELS.names).cast(LABELS), f"writer{start}")
        wanted = generator.choice(labels, min(_WANTED_ROWS, labels), replace=False)
        absent = {key: pa.nulls(len(wanted), pa.int16()) for key in ("best_move", "cp", "mate")}
        fens = pc.binary_join_element_wise(_positions(wanted), "0 1", " ")
        pq.write_table(pa.table({"fen": fens, **absent}), folder / "rows.parquet")
        found = _watch([sys.executable, "-m", "benchmarks.scale", "look-up", name], Path(__file__).parent.parent)
        print(json.dumps({"labels": labels, "looked_up": len(wanted), **found}))


if __name__ == "__main__":
    app()
