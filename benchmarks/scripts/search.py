"""Time the tree search. It runs under today's code or an earlier release, so it uses only released names.

Arguments: a model's folder, a file with one FEN per line, the nodes per search, and the number of threads.
"""

import json
import sys
import time
from pathlib import Path

import chess
import torch

from chessmill.play.style import load_player


def main(model: str, fens: str, nodes: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    player = load_player(model, "tree")
    player.play(chess.Board("7k/pp6/8/8/8/8/PP6/K7 w - - 0 1"), nodes=50)  # compiles or loads the kernels
    boards = [chess.Board(fen) for fen in Path(fens).read_text().splitlines()]
    cpu = time.process_time()
    wall = time.perf_counter()
    choices = [player.play(board, nodes=int(nodes)) for board in boards]
    result = {
        "cpu": time.process_time() - cpu,
        "wall": time.perf_counter() - wall,
        "nodes": sum(choice.counters["nodes"] for choice in choices),
        "moves": [choice.move.uci() for choice in choices],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
