"""Any number of distinct, seeded games of random moves, written quickly in the format of a Lichess dump."""

import functools
from pathlib import Path

import chess
import numpy as np
import zstandard
from numba import njit

from chessmill.board.jit import Array
from chessmill.board.movegen import MAX_MOVES, legal_moves
from chessmill.board.position import START, checkers, kind_at, push

_PLIES = 67  # as in an average Lichess game
_AT_ONCE = 10_000
_SECONDS = 300
_TAGS = """[Event "Rated Blitz game"]
[Site "https://example.org/{number:08x}"]
[Date "2021.10.01"]
[Round "-"]
[White "a{number}"]
[Black "b{number}"]
[Result "{result}"]
[UTCDate "2021.10.01"]
[UTCTime "00:00:00"]
[WhiteElo "1500"]
[BlackElo "1500"]
[WhiteRatingDiff "+6"]
[BlackRatingDiff "-6"]
[ECO "A00"]
[Opening "?"]
[TimeControl "300+0"]
[Termination "Normal"]
"""
_MOVES = "".join(f"{ply // 2 + 1}{'...' if ply % 2 else '.'} {{}} {{{{ [%clk {{}}] }}}} " for ply in range(_PLIES))
_CLOCKS = np.array([f"0:{left // 60:02d}:{left % 60:02d}" for left in range(_SECONDS + 1)], object)

# What SAN needs to know of a move, in the bits above its code and the kind of its piece.
_KIND_SHIFT = 16
_CAPTURES, _CHECKS, _HAS_RIVAL, _RIVAL_ON_FILE, _RIVAL_ON_RANK = (1 << bit for bit in range(19, 24))


@njit
def _play(position: Array, move: int, legal: Array) -> int:
    """Push a move, and return its code with the facts above."""
    origin, target = move & 63, move >> 6 & 63
    kind = kind_at(position, origin)
    facts = _CAPTURES if kind_at(position, target) else 0
    for other in legal:
        rival = other & 63
        if other >> 6 & 63 == target and rival != origin and kind_at(position, rival) == kind:
            facts |= (
                _HAS_RIVAL | _RIVAL_ON_FILE * (rival % 8 == origin % 8) | _RIVAL_ON_RANK * (rival // 8 == origin // 8)
            )
    push(position, move)
    return move | kind << _KIND_SHIFT | facts | (_CHECKS if checkers(position) else 0)


@njit
def _random_games(count: int, seed: int) -> Array:
    """[count, _PLIES] results of `_play`. A game that ends early is replaced, so any result is valid."""
    np.random.seed(seed)
    games, moves, game = np.empty((count, _PLIES), np.int64), np.empty(MAX_MOVES, np.uint16), 0
    while game < count:
        position, choices = START.copy(), legal_moves(START.copy(), moves)
        for ply in range(_PLIES):
            if choices:
                games[game, ply] = _play(position, moves[np.random.randint(0, np.int64(choices))], moves[:choices])
                choices = legal_moves(position, moves)
        if choices:
            game += 1
    return games


@functools.cache
def _san(move: int) -> str:
    origin, target, promotion, kind = move & 63, move >> 6 & 63, move >> 12 & 7, move >> _KIND_SHIFT & 7
    (file, rank), to = chess.SQUARE_NAMES[origin], chess.SQUARE_NAMES[target]
    if kind == chess.KING and abs(target - origin) == 2:
        text = "O-O" if target > origin else "O-O-O"
    elif kind == chess.PAWN:
        text = f"{file}x" * (file != to[0]) + to + (f"={chess.piece_symbol(promotion).upper()}" if promotion else "")
    else:
        which = (file * bool(move & _RIVAL_ON_RANK) + rank) if move & _RIVAL_ON_FILE else file * bool(move & _HAS_RIVAL)
        text = chess.piece_symbol(kind).upper() + which + "x" * bool(move & _CAPTURES) + to
    return text + "+" * bool(move & _CHECKS)


def write_games(path: Path, count: int) -> Path:
    """Write a `.pgn.zst` file. The first games are the same for any count."""
    with zstandard.open(path, "wt") as file:
        for start in range(0, count, _AT_ONCE):
            games = _random_games(min(_AT_ONCE, count - start), start)
            spent = np.random.default_rng(start).integers(5, size=games.shape).cumsum(1)
            words = np.stack([np.frompyfunc(_san, 1, 1)(games), _CLOCKS[_SECONDS - spent]], 2)
            for number, game in enumerate(words.reshape(len(games), -1).tolist(), start):
                result = ("1-0", "0-1")[number % 2]
                file.write(f"{_TAGS.format(number=number, result=result)}\n{_MOVES.format(*game)}{result}\n\n")
    return path
