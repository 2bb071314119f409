"""Ingest from `.zst` to Parquet, beside the usual python-chess loop and the two fastest peers.

The peers are given text that is already decompressed, and they write no output.
"""

import importlib.util
import io
import itertools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import chess.pgn
import pyarrow as pa
import zstandard

from benchmarks.clock import in_turns
from benchmarks.release import NAME, SCRIPTS, run_script
from benchmarks.table import Row, compared
from chessmill.executors.local import LocalExecutor
from chessmill.games.ingest import ingest
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.streams import members
from chessmill.runtime.affinity import on_cores
from chessmill.storage.files import checksum
from chessmill.storage.inputs import InputFile

_TEXT_BYTES = 400_000_000  # what chessmill reads in each round, at full scale
_PEER_BYTES = 20_000_000  # what a peer reads
_LOOP_GAMES = 300
_GAME_START = re.compile(rb"(?<=\n)(?=\[Event )")
_RUST = "rust_pgn_reader_python_binding"
_WORK = "Ingest, games a CPU-second"


def _games_of(pgn: Path, size: int) -> list[bytes]:
    """The whole games in about the first `size` bytes of text."""
    text = next(iter(member.stream.read(size) for member in members(pgn, pgn.name)))
    games = _GAME_START.split(text)
    return games if len(text) < size else games[:-1]


def _repeated(games: list[bytes], size: int, path: Path) -> InputFile:
    """Write the games over and over, each time as a new zstd frame so that repeats are no quicker to decompress."""
    text = b"".join(games) + b"\n"
    path.write_bytes(zstandard.compress(text) * max(1, round(size / len(text))))
    return InputFile(path.name, path, checksum(path))


def _chessmill(file: InputFile, cores: int, max_games: int | None = None) -> int:
    with tempfile.TemporaryDirectory(dir=file.path.parent) as folder, on_cores(cores):
        out, work = Path(folder, "out"), Path(folder, "work")
        return int(ingest([file], out, IngestConfig(), LocalExecutor(cores), work, max_games=max_games)["games"])


def _python_chess(games: Iterator[str]) -> int:
    """`read_game`, and a FEN before each of the winner's moves."""
    for text in itertools.islice(games, _LOOP_GAMES):
        game = chess.pgn.read_game(io.StringIO(text))
        winner, board = {"1-0": chess.WHITE, "0-1": chess.BLACK}.get(game.headers["Result"]), game.board()
        for move in game.mainline_moves():
            if board.turn == winner:
                board.fen()
            board.push(move)
    return _LOOP_GAMES


def _pgn_extract(program: str, pgn: Path, count: int) -> int:
    subprocess.run([program, "--quiet", "-s", "-Wuci", "-o", os.devnull, pgn], check=True, stderr=subprocess.DEVNULL)
    return count


def _rust(games: pa.ChunkedArray) -> int:
    return int(importlib.import_module(_RUST).parse_games(games, num_threads=1).num_games)


def _peers(games: list[str], scratch: Path) -> dict[str, Callable[[], int] | None]:
    """None for one that is not installed."""
    plain = scratch / "plain.pgn"
    plain.write_text("".join(games), "utf-8")
    program = shutil.which("pgn-extract", path=os.pathsep.join([*os.get_exec_path(), "/usr/games"]))
    return {
        "`pgn-extract -Wuci`": partial(_pgn_extract, program, plain, len(games)) if program else None,
        _RUST.replace("_", "-"): partial(_rust, pa.chunked_array([games])) if importlib.util.find_spec(_RUST) else None,
    }


def beside_release(pgn: Path, release: Path, scratch: Path, scale: float) -> Row:
    """The same repeated file under both versions. They share one core at one time, so a busy host slows both alike."""
    size = int(_TEXT_BYTES * scale / 2)
    file = _repeated(_games_of(pgn, size), size, scratch / "repeated.pgn.zst")
    for code in (None, release):  # compiles the kernels, so that both sides then start together
        run_script(SCRIPTS / "ingest.py", file.path, 0, release=code)
    with on_cores(1), ThreadPoolExecutor(2) as pool:
        ours, theirs = pool.map(
            lambda code: run_script(SCRIPTS / "ingest.py", file.path, 6, release=code), (None, release)
        )
    return compared(_WORK, ours, NAME, theirs, 1)


def rows(pgn: Path, scratch: Path, scale: float) -> Iterator[Row]:
    """A small file is repeated, or the fixed cost of a run would hide our rate."""
    games = _games_of(pgn, int(_TEXT_BYTES * scale))
    file = _repeated(games, int(_TEXT_BYTES * scale), scratch / "repeated.pgn.zst")
    count = max(1, int(_PEER_BYTES * scale * len(games) / sum(map(len, games))))
    texts = [game.decode(errors="replace") + "\n" for game in itertools.islice(itertools.cycle(games), count)]
    peers = _peers(texts, scratch)
    _chessmill(file, 1, max_games=1)  # compiles the kernels, or loads them
    sides = {
        "one": partial(_chessmill, file, 1),
        "two": partial(_chessmill, file, 2),
        "loop": partial(_python_chess, itertools.cycle(texts)),
        **{name: peer for name, peer in peers.items() if peer},
    }
    costs = in_turns(sides, max(1, round(4 * scale)))
    ours = 1 / costs["one"].total
    yield compared(_WORK, ours, "The python-chess loop", 1 / costs["loop"].total, 100)
    for name in peers:
        yield compared(_WORK, ours, name, 1 / costs[name].total if name in costs else None, 1.5)
    yield compared("Ingest, games a second on two cores", 1 / costs["two"].wall, "One core", 1 / costs["one"].wall, 1.7)
