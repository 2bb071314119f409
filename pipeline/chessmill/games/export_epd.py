"""Writing EPD whose `pm` (predicted move) is the move that was played in a game, or the one that a model chooses."""

import itertools
from collections.abc import Iterable, Mapping
from typing import TextIO

import chess
import pyarrow as pa

from chessmill.board.moves import UCI_OF_CODE

_BATCH_ROWS = 1000


def write_epd(tables: Iterable[pa.Table], file: TextIO) -> int:
    """Write the position before each move of each game, and return how many games there were.

    As the standard demands, an en passant square is written after every double step of a pawn.
    """
    count = 0
    for table in tables:
        for batch in table.select(["start_fen", "moves"]).to_batches(_BATCH_ROWS):
            for game in batch.to_pylist():
                board = chess.Board(game["start_fen"] or chess.STARTING_FEN)
                for code in game["moves"]:
                    position = board.epd(en_passant="fen")
                    file.write(f"{position} pm {board.san_and_push(chess.Move.from_uci(UCI_OF_CODE[code]))};\n")
        count += len(table)
    return count


def suggestion_line(fen: str, shares: Mapping[str, float], top: int) -> str:
    """Return an EPD line with a model's moves for a position.

    Args:
        fen: The position.
        shares: The probability of each move in UCI, best first. The first move becomes `pm`.
        top: How many moves to list, under the private opcodes `Ranked` and `Shares`.
    """
    board = chess.Board(fen)
    first = dict(itertools.islice(shares.items(), top))
    moves = [board.san(chess.Move.from_uci(uci)) for uci in first]
    line = f"{board.epd()} fmvn {board.fullmove_number}; hmvc {board.halfmove_clock};"
    if not moves:
        return line
    return f'{line} pm {moves[0]}; Ranked "{" ".join(moves)}"; Shares "{" ".join(f"{s:.4f}" for s in first.values())}";'
