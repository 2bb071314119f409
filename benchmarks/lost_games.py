"""Counts how a player lost its games: `python -m benchmarks.lost_games games.pgn PLAYER`.

Stockfish scores the position before and after each of the player's moves. The deciding move is the last one that the
player made from a position that was not yet lost, and each game is counted by what that move allowed.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import chess
import chess.pgn
import numpy as np

from chessmill.board.fen import read_positions
from chessmill.board.position import PIECE_VALUES
from chessmill.board.scores import MAX_CP, win_probability
from chessmill.dataset.lookahead.exchanges import exchange
from chessmill.engine.find import find_stockfish
from chessmill.engine.uci import Engine

DEPTH = 8
LOST = -300  # centipawns
BLUNDER = 0.2  # the least win probability that one move must give away to have decided the game by itself


def _score(engine: Engine, board: chess.Board) -> int:
    """The score for the side to move."""
    return engine.search(f"fen {board.fen()}", f"depth {DEPTH}").lines[0].score


def _loses_material_at_once(before: chess.Board, after: chess.Board) -> bool:
    """Whether one exchange wins back more than the move captured."""
    [position] = read_positions([after.fen()])
    victims = chess.SquareSet(after.occupied_co[before.turn] & ~after.kings)
    captured = PIECE_VALUES[before.piece_type_at(after.peek().to_square) or 0]
    return any(exchange(position, int(after.turn), square, 0) > captured for square in victims)


def cause(engine: Engine, game: chess.pgn.Game, loser: chess.Color) -> str:
    """Name what the deciding move of a lost game allowed."""
    board = game.end().board()
    while board.move_stack:
        after = board.copy(stack=1)
        board.pop()
        if board.turn != loser or (score := _score(engine, board)) <= LOST:
            continue
        reply = _score(engine, after)
        if reply > MAX_CP:
            return "allowed a forced mate"
        held, left = win_probability(np.array([score, -reply]))
        if held - left < BLUNDER:
            return "was outplayed in small steps"
        return (
            "left material to be taken at once" if _loses_material_at_once(board, after) else "missed a deeper tactic"
        )
    return "was lost from the opening"


def lost_games(pgn: Path, player: str) -> Iterator[tuple[chess.pgn.Game, chess.Color]]:
    """Yield the games that the player lost, each with its colour. `player` is any part of its name."""
    with pgn.open(encoding="utf-8") as file:
        while game := chess.pgn.read_game(file):
            for colour, tag, loss in ((chess.WHITE, "White", "0-1"), (chess.BLACK, "Black", "1-0")):
                if player in game.headers[tag] and game.headers["Result"] == loss:
                    yield game, colour


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pgn", type=Path)
    parser.add_argument("player", help="any part of the player's name in the file")
    arguments = parser.parse_args()
    with Engine([find_stockfish()]) as engine:
        causes = Counter(cause(engine, *lost) for lost in lost_games(arguments.pgn, arguments.player))
    print(f"{arguments.player} lost {causes.total()} games.")
    for name, count in causes.most_common():
        print(f"{count:5} {count / causes.total():4.0%}  It {name}.")


if __name__ == "__main__":
    main()
