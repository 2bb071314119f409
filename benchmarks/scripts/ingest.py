"""Usage: ingest.py PGN ROUNDS. Prints the games per CPU-second of the median round of ingest, in one process."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from chessmill.runtime.memory import keep_freed_memory


def main(pgn, rounds):
    keep_freed_memory()  # before Arrow is imported, as in a command
    from chessmill.runtime.execute import LocalExecutor
    from chessmill.runtime.files import checksum
    from chessmill.runtime.inputs import InputFile

    from chessmill.games.ingest import ingest
    from chessmill.games.ingest_config import IngestConfig

    files = [InputFile(pgn.name, pgn, checksum(pgn))]

    def rate(max_games=None):
        with tempfile.TemporaryDirectory(dir=pgn.parent) as folder:
            out, work = Path(folder, "out"), Path(folder, "work")
            started = time.process_time()
            report = ingest(files, out, IngestConfig(), LocalExecutor(1), work, max_games=max_games)
            return report["games"] / (time.process_time() - started)

    rate(max_games=1)  # compiles the kernels, or loads them
    print(statistics.median([rate() for _ in range(rounds)] or [0]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
