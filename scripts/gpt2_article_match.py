"""Play a model against a random mover by the rules of "How to Play Chess Using a GPT-2 Model" (HackerNoon, 2020).

They differ from those of `chessmill match`. The model always has White, every game has the usual start, and a game is
drawn as soon as a draw could be claimed with the next move. As in any match, the model samples its move as text, and
plays a random move if that is illegal.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import chess

from chessmill.models.model import Model
from chessmill.play.player import Player
from chessmill.play.random_mover import RandomPlayer
from chessmill.play.writer import WriterPlayer

_WHITES_RESULT = {"1-0": "wins", "1/2-1/2": "draws", "0-1": "losses"}


def play(white: Player, black: Player, games: int) -> dict[str, int]:
    """Play the games side by side, and count White's results, how the games ended, and the players' counters."""
    counts = Counter(wins=0, draws=0, losses=0)
    boards = [chess.Board() for _ in range(games)]
    while boards:
        player = white if boards[0].turn == chess.WHITE else black
        unfinished = []
        for board, choice in zip(boards, player.choose(boards), strict=True):
            board.push(choice.move)
            counts.update(choice.counters)
            if outcome := board.outcome(claim_draw=True):
                counts.update([_WHITES_RESULT[outcome.result()], outcome.termination.name.lower()])
            else:
                unfinished.append(board)
        boards = unfinished
    return dict(counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a language model's folder")
    parser.add_argument("--games", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--temperature", type=float, default=0.9, help="the article's is 0.9")
    options = parser.parse_args()
    writer = WriterPlayer(Model.from_pretrained(options.model), options.temperature, 2 * options.seed)
    print(json.dumps(play(writer, RandomPlayer(2 * options.seed + 1), options.games)))


if __name__ == "__main__":
    main()
