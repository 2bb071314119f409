"""Parquet to tokens: tensor operations on one core, beside a python-chess encoder that takes a FEN at a time."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import chess
import numpy as np
import torch

from benchmarks.clock import in_turns
from benchmarks.table import Row, compared
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.dataset.tokenize import tokenize
from chessmill.executors.local import LocalExecutor
from chessmill.storage.manifest import Manifest
from chessmill.storage.parquet import read_part

_SHARDS = 3  # in each round
_BASELINE_ROWS = 10_000


def tokens_by_python_chess(fen: str, repetitions: int) -> list[int]:
    board = chess.Board(fen)
    squares = [0] * 64
    for square, piece in board.piece_map().items():
        squares[square] = piece.piece_type + (0 if piece.color == chess.WHITE else 6)
    rights = [int(bool(board.castling_rights & rook)) for rook in (chess.BB_H1, chess.BB_A1, chess.BB_H8, chess.BB_A8)]
    en_passant = 64 if board.ep_square is None else board.ep_square
    counters = min(board.halfmove_clock, 127), min(board.fullmove_number, 256) - 1, min(repetitions, 3) - 1
    return [*squares, int(board.turn), *rights, en_passant, *counters]


def rows(dataset: Manifest, scratch: Path, scale: float) -> Iterator[Row]:
    """chessmill's time also includes reading, checksums, moves, results and writing. The tokens must be equal."""
    torch.set_num_threads(1)
    shards = replace(dataset, all_parts=dataset.parts("train")[:_SHARDS])
    first = shards.all_parts[0]
    some = read_part(first, ["fen", "repetitions"]).slice(0, int(_BASELINE_ROWS * scale)).to_pydict()
    found: dict[str, list[list[int]]] = {}

    def ours() -> int:
        with tempfile.TemporaryDirectory(dir=scratch) as name:
            report = tokenize(shards, Path(name), BoardEncoding(), LocalExecutor(1), Path(name))
            if "ours" not in found:
                records = np.load(Path(name, first.name).with_suffix(".npy"))
                found["ours"] = records["tokens"][: len(some["fen"])].tolist()
        return int(report["rows_out"])

    def theirs() -> int:
        found["theirs"] = list(map(tokens_by_python_chess, some["fen"], some["repetitions"]))
        return len(some["fen"])

    ours()
    costs = in_turns({"ours": ours, "theirs": theirs}, max(1, round(6 * scale)))
    if found["ours"] != found["theirs"]:
        raise AssertionError("the two encoders disagree")
    rate, beside = (1 / cost.total for cost in costs.values())
    yield compared("Tokenize, positions a CPU-second", rate, "python-chess, FEN by FEN", beside, 100)
