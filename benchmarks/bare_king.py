"""Mate Stockfish's bare king from random starts: `python -m benchmarks.bare_king MODEL_DIR`."""

import argparse
import random

import chess

from chessmill.play.game import play_games
from chessmill.play.player import NO_LIMITS, Limits
from chessmill.play.spec import open_player


def random_start(pieces: str, winner: chess.Color, generator: random.Random) -> chess.Board:
    """A legal position in which `winner` is to move, and has these pieces (such as `BB`) against a bare king."""
    symbols = f"kK{pieces}" if winner == chess.WHITE else f"kK{pieces}".swapcase()
    while True:
        board = chess.Board.empty()
        board.turn = winner
        squares = generator.sample(chess.SQUARES, len(symbols))
        board.set_piece_map(dict(zip(squares, map(chess.Piece.from_symbol, symbols), strict=True)))
        # The bare king may attack only one piece, or else it could win one by force.
        attacked = board.attacks(squares[0]) & board.occupied
        if board.is_valid() and not board.is_game_over() and len(attacked) <= 1:
            return board


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("player", help="a model's folder, or any other player")
    parser.add_argument("--endings", nargs="+", default=["Q", "R", "BB"], help="the pieces beside the king")
    parser.add_argument("--starts", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=0.1, help="a move")
    parser.add_argument("--nodes", type=int, help="a move, instead of --seconds, for a result that repeats")
    parser.add_argument("--opponent", default="stockfish,nodes=50000")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    generator = random.Random(options.seed)
    limits = Limits(nodes=options.nodes) if options.nodes else Limits(seconds=options.seconds)
    with open_player(options.player) as player, open_player(options.opponent) as opponent:
        for pieces in options.endings:
            starts = [random_start(pieces, index % 2 == 0, generator) for index in range(options.starts)]
            games = play_games((player, opponent), starts, limits=(limits, NO_LIMITS))
            moves = [(len(game.moves) + 1) // 2 for game in games if game.points == 1]
            lengths = f", in {sum(moves) / len(moves):.1f} moves on average and {max(moves)} at most" if moves else ""
            print(f"{pieces}: mated in {len(moves)} of {len(games)} games{lengths}", flush=True)
            for game in games:
                if game.points != 1:
                    print(f"  failed from {game.start_fen}")


if __name__ == "__main__":
    main()
