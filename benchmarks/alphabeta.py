"""The alpha-beta search's speed beside Stockfish's: `python -m benchmarks.alphabeta MODEL_DIR`."""

import argparse
import time
from collections.abc import Sequence

import chess
import chess.engine
import psutil

from benchmarks.table import Row, compared, markdown
from chessmill.engine.find import find_stockfish
from chessmill.models.nnue.quantised import QuantisedNetwork
from chessmill.play.alphabeta.player import AlphaBetaPlayer
from chessmill.play.book import choose_openings
from chessmill.play.style import load_model

_MEGABYTES = 16  # of hash table, for both
_NODES = 250_000
_GAME_NODES = 2_000  # a move, in the games that the positions come from
_PLIES_APART = 20
_LAST_PLY = 100


def _positions(stockfish: chess.engine.SimpleEngine, count: int) -> list[chess.Board]:
    """Positions from all stages of Stockfish's games against itself."""
    positions: list[chess.Board] = []
    for board in choose_openings(count):
        while len(positions) < count and board.ply() <= _LAST_PLY and not board.is_game_over():
            if board.ply() % _PLIES_APART == 0:
                positions.append(board.copy(stack=False))
            board.push(stockfish.play(board, chess.engine.Limit(nodes=_GAME_NODES)).move or chess.Move.null())
    return positions


def search_rows(weights: QuantisedNetwork, scale: float = 1) -> Sequence[Row]:
    """Both search each position in turn, from an empty table. For both, a node is a move made on the board."""
    player = AlphaBetaPlayer(weights, _MEGABYTES)
    our_nodes = their_nodes = 0
    our_seconds = their_seconds = 0.0
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as stockfish:
        stockfish.configure({"Hash": _MEGABYTES})
        process = psutil.Process(stockfish.transport.get_pid())
        for board in _positions(stockfish, max(1, round(20 * scale))):
            started = time.process_time()
            our_nodes += player.play(board, nodes=_NODES).counters["nodes"]
            our_seconds += time.process_time() - started
            started = sum(process.cpu_times()[:2])
            their_nodes += stockfish.analyse(board, chess.engine.Limit(nodes=_NODES), game=object())["nodes"]
            their_seconds += sum(process.cpu_times()[:2]) - started
        peer = stockfish.id["name"]
    work = f"NNUE search, {len(weights.feature_bias)} units, nodes per CPU-second"
    return [compared(work, our_nodes / our_seconds, peer, their_nodes / their_seconds, 2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the 20 positions")
    options = parser.parse_args()
    print(markdown(search_rows(load_model(options.model_dir).network.quantised(), options.scale)))


if __name__ == "__main__":
    main()
