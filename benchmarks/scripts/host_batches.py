"""Usage: host_batches.py TOKENS STEPS. Prints the samples per CPU-second and bytes per sample of `collate`'s batches.

This is all that the release's host thread does to feed a GPU, except for the copy to pinned memory.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from chessmill.runtime.manifest import read_manifest

from chessmill.dataset.batches import Epochs
from chessmill.dataset.encodings.board import BoardEncoding
from chessmill.models.squareformer import Squareformer, SquareformerConfig
from chessmill.runtime.memory import keep_freed_memory

ROWS = 1024


def main(tokens, steps):
    keep_freed_memory()
    network = Squareformer(SquareformerConfig(), BoardEncoding())
    stream = Epochs(read_manifest(tokens, "tokens").parts("train"), 0)

    def sent(step):
        records = network.augment(stream.read(step * ROWS, (step + 1) * ROWS), np.random.default_rng(step).random(ROWS))
        return sum(tensor.nbytes for tensor in network.collate(records).values())

    sent(0)
    started = time.process_time()
    total = sum(map(sent, range(steps)))
    print(json.dumps([steps * ROWS / (time.process_time() - started), total / steps / ROWS]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
