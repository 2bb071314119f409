"""Exporting a dataset as pattern files for the Stuttgart Neural Network Simulator (SNNS).

A `PieceValues` encoding splits the choice of a move among many small networks, each of which answers yes or no to its
own moves. Each network gets one file of training patterns.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from chessmill.board.jit import Array
from chessmill.dataset.encodings.piece_values import PieceValues
from chessmill.storage.files import by_rename

_CHUNK_ROWS = 8192
# The format demands a date. This one is fixed, so that the same rows give the same bytes.
_HEADER = """SNNS pattern definition file V3.2
generated at Thu Jan  1 00:00:00 1970

No. of patterns : {patterns}
No. of input units : 64
No. of output units : {outputs}

"""


class _Samples(NamedTuple):
    records: Array  # [N]
    answers: Array  # bool [(no, yes), networks, N]
    outputs: Array  # [N]: the index of the output unit for the move that was made


def _samples(tables: Iterable[pa.Table], encoding: PieceValues) -> Iterator[_Samples]:
    """Label each row for each network: yes if one of its moves was made, no if it had a legal move that was not."""
    for table in tables:
        for start in range(0, len(table), _CHUNK_ROWS):
            records = encoding.encode(table.slice(start, _CHUNK_ROWS))
            _, slots, yes, no = encoding.questions(records)
            answers = np.zeros((2, len(encoding.networks), len(records)), bool)
            for answer, moves in zip(answers, (no, yes), strict=True):
                answer[slots[moves] // encoding.outputs, moves.nonzero()[0]] = True
            answers[0] &= ~answers[1]
            yield _Samples(records, answers, (slots * yes).sum(1) % encoding.outputs)


def _board_text(values: Array) -> str:
    numbers = [f"{value:g}" if value else "0.0" for value in values.tolist()]
    return "\n".join(" ".join(numbers[start : start + 8]) for start in range(0, 64, 8))


def pattern_file(folder: Path, network: str) -> Path:
    """Return the path of one network's pattern file."""
    return folder / f"{network}.pat"


def write_patterns(tables: Callable[[], Iterable[pa.Table]], encoding: PieceValues, folder: Path) -> dict[str, int]:
    """Write one pattern file per network, with as many yes patterns as no patterns.

    The more common answer is thinned out evenly. A network that lacks one of the two answers gets no file.

    Args:
        tables: Returns the dataset's rows. It is called twice: to count the answers, and to write them.
        encoding: Defines the networks and their inputs.
        folder: Where to write the files.

    Returns:
        The number of patterns in each network's file.
    """
    totals = np.zeros((2, len(encoding.networks)), np.int64)
    for samples in _samples(tables(), encoding):
        totals += samples.answers.sum(2)
    wanted = totals.min(0)
    seen = np.zeros_like(totals)
    written = np.zeros_like(wanted)
    with ExitStack() as stack:
        files = {
            network: stack.enter_context(by_rename(pattern_file(folder, encoding.networks[network])))
            for network in np.flatnonzero(wanted).tolist()
        }
        for network, path in files.items():
            path.write_bytes(_HEADER.format(patterns=2 * wanted[network], outputs=encoding.outputs).encode())
        for records, answers, outputs in _samples(tables(), encoding):
            boards = [*map(_board_text, encoding.inputs(records))]
            for network, path in files.items():
                rows, is_yes = answers[:, network].T.nonzero()
                # Keep a row whenever its index among equal answers, times the share to keep, passes a whole number.
                before = seen[is_yes, network] + np.where(is_yes, is_yes.cumsum(), (1 - is_yes).cumsum()) - 1
                kept = before * wanted[network] % totals[is_yes, network] < wanted[network]
                with path.open("a", newline="\n") as file:
                    for row, says_yes in zip(rows[kept], is_yes[kept], strict=True):
                        written[network] += 1
                        units = ["0"] * encoding.outputs
                        units[outputs[row]] = str(says_yes)
                        file.write(f"# Input pattern {written[network]}:\n{boards[row]}\n")
                        file.write(f"# output pattern {written[network]}:\n{' '.join(units)}\n")
            seen += answers.sum(2)
    return {encoding.networks[network]: int(written[network]) for network in files}
