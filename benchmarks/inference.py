"""Tree search beside the release with the same weights, and the ONNX export beside `predict`."""

import importlib.metadata
import itertools
import random
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import chess
import numpy as np

import chessmill
from benchmarks.release import NAME, SCRIPTS, run_script
from benchmarks.table import Row, compared
from chessmill.models.model import Model
from chessmill.models.onnx.check import TOLERANCE
from chessmill.models.onnx.export import export_onnx
from chessmill.runtime.resources import usable_cores
from chessmill.storage.manifest import Manifest
from chessmill.storage.parquet import read_part

_SEARCHES = 8
_NODES = 800
_LEAST_SPEEDUP = 2
_ONNX_POSITIONS = 1000
_SPECIAL_SHARE = 0.05  # of those positions, for each of the special moves
_MOST_ROWS_READ = 50_000


def _can_promote(board: chess.Board) -> bool:
    return any(board.generate_legal_moves(board.pawns, chess.BB_BACKRANKS))


def _can_castle(board: chess.Board) -> bool:
    return any(board.generate_castling_moves())


def varied_positions(fens: Sequence[str], count: int) -> list[str]:
    """`count` of the positions, of which some have a legal promotion, castling move or en passant capture."""
    boards = [*map(chess.Board, fens)]
    special = [
        board.fen()
        for has_move in (_can_promote, _can_castle, chess.Board.has_legal_en_passant)
        for board in itertools.islice(filter(has_move, boards), round(_SPECIAL_SHARE * count))
    ]
    return [*dict.fromkeys([*special, *fens])][:count]


def search_rows(model: Path, fens: Sequence[str], release: Path, scratch: Path) -> Iterator[Row]:
    """Search each position with today's code and the release, first on one thread and then on every core."""
    positions = scratch / "search.fen"
    positions.write_text("\n".join(fens))
    for threads, clock, unit in ((1, "cpu", "CPU-second"), (usable_cores(), "wall", "second on all cores")):
        arguments = (SCRIPTS / "search.py", model, positions, _NODES, threads)
        ours = run_script(*arguments)
        theirs = run_script(*arguments, release=release)
        rate, beside = (run["nodes"] / run[clock] for run in (ours, theirs))
        row = compared(f"Tree search, positions per {unit}", rate, NAME, beside, _LEAST_SPEEDUP)
        same = sum(map(str.__eq__, ours["moves"], theirs["moves"]))
        yield row._replace(result=f"{row.result}; {same} of {len(fens)} moves equal")


def _bare_environment(folder: Path) -> Path:
    """Make a virtual environment that has links to onnxruntime and NumPy and nothing else. Returns its Python."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/python*/site-packages")
    for distribution in map(importlib.metadata.distribution, ("numpy", "onnxruntime")):
        for name in {file.parts[0] for file in distribution.files or ()} - {".."}:
            (packages / name).symlink_to(distribution.locate_file(name))
    return folder / "bin" / "python"


def onnx_row(model: Model, fens: Sequence[str], scratch: Path) -> Row:
    """The largest difference between the exported file and `predict`, in any move's probability or any value."""
    file = scratch / "model.onnx"
    tokens = scratch / "tokens.npy"
    out = scratch / "outputs.npz"
    export_onnx(model, file)
    np.save(tokens, chessmill.encode_positions(fens))
    subprocess.run([_bare_environment(scratch / "bare"), "-I", SCRIPTS / "run_onnx.py", file, tokens, out], check=True)

    found = np.load(out)
    predictions = model.predict(fens)
    moves = found["moves"].tolist()
    policy_error = found["probabilities"] - [[one.moves.get(move, 0) for move in moves] for one in predictions]
    value_error = found["value"] - [one.value for one in predictions]
    largest = float(np.abs(np.append(policy_error, value_error)).max())
    work = f"ONNX file without chessmill, largest difference on {len(fens):,} positions"
    return Row(work, None, f"{largest:.1e}", f"{TOLERANCE:.0e}", largest <= TOLERANCE, "`predict`")


def rows(dataset: Manifest, release: Path, scratch: Path, scale: float) -> Iterator[Row]:
    """Positions come from the dataset's first shard. `release` is a checkout of the release."""
    scratch = scratch / "inference"
    model = Model.from_pretrained(run_script(SCRIPTS / "untrained.py", scratch / "model", release=release))
    fens = read_part(dataset.parts("train")[0], ["fen"])["fen"][: round(_MOST_ROWS_READ * scale)].to_pylist()
    searched = random.Random(0).sample(fens, max(1, round(_SEARCHES * scale)))
    yield from search_rows(scratch / "model", searched, release, scratch)
    yield onnx_row(model, varied_positions(fens, max(1, round(_ONNX_POSITIONS * scale))), scratch)
