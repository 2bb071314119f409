"""Play `chessmill uci` on a clock, driven by python-chess: `python -m benchmarks.uci_clock MODEL_DIR`."""

import argparse
import sys
import time
from collections import Counter

import chess
import chess.engine

from chessmill.engine.find import find_stockfish
from chessmill.play.book import choose_openings
from chessmill.play.match import game_result


def play_game(
    engine: chess.engine.SimpleEngine,
    opponent: chess.engine.SimpleEngine,
    board: chess.Board,
    side: chess.Color,
    options: argparse.Namespace,
) -> tuple[str, float]:
    """How the game ended for the engine, and the lowest time on its clock. An illegal move raises `EngineError`."""
    clock = least = options.clock
    while not (result := game_result(board)):
        if board.turn == side:
            increment, started = options.increment, time.monotonic()
            limit = chess.engine.Limit(white_clock=clock, black_clock=clock, white_inc=increment, black_inc=increment)
            move = engine.play(board, limit, game=id(board)).move
            clock -= time.monotonic() - started
            if (least := min(least, clock)) <= 0:
                return "lost on time", least
            clock += increment
        else:
            move = opponent.play(board, chess.engine.Limit(nodes=options.nodes), game=object()).move
        if move is None or not board.is_legal(move):
            raise chess.engine.EngineError(f"{move} is illegal in {board.fen()}")
        board.push(move)
    return "drawn" if result == "1/2-1/2" else "lost" if board.turn == side else "won", least


def stop_seconds(engine: chess.engine.SimpleEngine, board: chess.Board) -> float:
    with engine.analysis(board) as analysis:
        time.sleep(0.3)
        started = time.monotonic()
        analysis.stop()
        analysis.wait()
        return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_dir")
    parser.add_argument("--games", type=int, default=50)
    parser.add_argument("--clock", type=float, default=10)
    parser.add_argument("--increment", type=float, default=0.1)
    parser.add_argument("--nodes", type=int, default=256, help="a move, for the opponent, Stockfish")
    options = parser.parse_args()
    openings, started = choose_openings(-(-options.games // 2)), time.monotonic()
    with chess.engine.SimpleEngine.popen_uci(
        [sys.executable, "-m", "chessmill", "uci", options.model_dir], timeout=600
    ) as engine:
        print(f"uciok after {time.monotonic() - started:.2f} s")
        engine.ping()
        print(f"readyok after {time.monotonic() - started:.2f} s")
        print(f"stop answered within {max(stop_seconds(engine, board) for board in openings):.3f} s", flush=True)
        with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as opponent:
            opponent.configure({"Hash": 1})
            boards = [openings[number // 2].copy() for number in range(options.games)]
            games = [play_game(engine, opponent, board, not at % 2, options) for at, board in enumerate(boards)]
    endings = Counter({"won": 0, "drawn": 0, "lost": 0, "lost on time": 0})
    endings.update(ending for ending, _ in games)
    print(", ".join(f"{count} {ending}" for ending, count in endings.items()) + ", and no illegal move")
    print(f"the clock never showed less than {min(least for _, least in games):.2f} s")


if __name__ == "__main__":
    main()
