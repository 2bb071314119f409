"""Opening positions for matches. Without them, two deterministic players would play the same game every time."""

import itertools
import random
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import chess

from chessmill.board.moves import UCI_OF_CODE
from chessmill.errors import InputError
from chessmill.executors.local import LocalExecutor
from chessmill.games.ingest import ingest
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.streams import HEAD_BYTES, members
from chessmill.games.tables.chunks import head_lines
from chessmill.games.tables.epd import starts_as_epd
from chessmill.games.tables.epd_boards import read_records
from chessmill.play.game import game_result
from chessmill.storage.files import checksum
from chessmill.storage.inputs import InputFile
from chessmill.storage.manifest import read_manifest
from chessmill.storage.parquet import read_part

_MOST_OPENINGS = 10_000  # the most that are read from a file
_ATTEMPTS_PER_OPENING = 100  # a random continuation may end the game, and is then tried again

# Common openings, three moves deep.
_BOOK = """
e4 e5 Nf3 Nc6 Bb5 a6, e4 e5 Nf3 Nc6 Bb5 Nf6, e4 e5 Nf3 Nc6 Bc4 Bc5, e4 e5 Nf3 Nc6 Bc4 Nf6, e4 e5 Nf3 Nc6 d4 exd4,
e4 e5 Nf3 Nc6 Nc3 Nf6, e4 e5 Nf3 Nf6 Nxe5 d6, e4 e5 Nf3 d6 d4 exd4, e4 e5 Nc3 Nf6 f4 d5, e4 e5 Bc4 Nf6 d3 c6,
e4 e5 f4 exf4 Nf3 d5, e4 c5 Nf3 d6 d4 cxd4, e4 c5 Nf3 Nc6 d4 cxd4, e4 c5 Nf3 e6 d4 cxd4, e4 c5 Nf3 Nc6 Bb5 g6,
e4 c5 Nf3 d6 Bb5+ Bd7, e4 c5 c3 Nf6 e5 Nd5, e4 c5 Nc3 Nc6 g3 g6, e4 e6 d4 d5 Nc3 Bb4, e4 e6 d4 d5 Nc3 Nf6,
e4 e6 d4 d5 Nd2 c5, e4 e6 d4 d5 e5 c5, e4 c6 d4 d5 e5 Bf5, e4 c6 d4 d5 Nc3 dxe4, e4 c6 d4 d5 exd5 cxd5,
e4 d5 exd5 Qxd5 Nc3 Qa5, e4 d6 d4 Nf6 Nc3 g6, e4 g6 d4 Bg7 Nc3 c6, e4 Nf6 e5 Nd5 d4 d6, d4 d5 c4 e6 Nc3 Nf6,
d4 d5 c4 e6 Nc3 c5, d4 d5 c4 c6 Nf3 Nf6, d4 d5 c4 dxc4 Nf3 Nf6, d4 d5 Nf3 Nf6 Bf4 c5, d4 d5 Nf3 Nf6 e3 e6,
d4 Nf6 c4 e6 Nc3 Bb4, d4 Nf6 c4 e6 Nf3 b6, d4 Nf6 c4 e6 g3 d5, d4 Nf6 c4 g6 Nc3 Bg7, d4 Nf6 c4 g6 Nc3 d5,
d4 Nf6 c4 c5 d5 e6, d4 Nf6 c4 c5 d5 b5, d4 Nf6 Bg5 Ne4 Bf4 c5, d4 f5 g3 Nf6 Bg2 g6, c4 e5 Nc3 Nf6 Nf3 Nc6,
c4 c5 Nc3 Nc6 g3 g6, c4 Nf6 Nc3 e6 e4 d5, Nf3 d5 g3 Nf6 Bg2 c6, Nf3 d5 c4 e6 b3 Nf6, f4 d5 Nf3 g6 e3 Bg7
"""


def _built_in() -> list[chess.Board]:
    boards = []
    for line in _BOOK.split(","):
        boards.append(chess.Board())
        for san in line.split():
            boards[-1].push_san(san)
    return boards


def _read_games(path: Path) -> list[chess.Board]:
    """Return the final position of each game in a file that `ingest` reads."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        work = Path(scratch, "work")
        file = InputFile(str(path), path, checksum(path))
        report = ingest([file], out, IngestConfig(), LocalExecutor(1), work, max_games=_MOST_OPENINGS)
        if report["rejected"]:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in report["reasons"].items())
            raise InputError(f"{path} has openings that cannot be read ({reasons}); `chessmill ingest` lists them")
        parts = read_manifest(out, "games").all_parts
        games = [game for part in parts for game in read_part(part, ["start_fen", "moves"]).to_pylist()]
    boards = [chess.Board(game["start_fen"] or chess.STARTING_FEN) for game in games]
    for board, game in zip(boards, games, strict=True):
        for code in game["moves"]:
            board.push(chess.Move.from_uci(UCI_OF_CODE[code]))
    return boards


def _holds_positions(path: Path) -> bool:
    for member in members(path, str(path)):
        return starts_as_epd(head_lines(member.stream.peek(HEAD_BYTES)))
    return False


def read_book(path: Path) -> list[chess.Board]:
    """Read up to 10,000 openings, and leave out those in which the game is already over.

    Args:
        path: An EPD or FEN file, or games in any format that `ingest` reads, whose final positions are taken.

    Raises:
        InputError: An opening cannot be read, or none is playable.
    """
    if _holds_positions(path):
        boards = [record.board for record in itertools.islice(read_records(path), _MOST_OPENINGS)]
    else:
        boards = _read_games(path)
    if not (playable := [board for board in boards if game_result(board) is None]):
        raise InputError(f"every opening in {path} ends the game")
    return playable


def generate_openings(count: int, seed: int = 0, book: Sequence[chess.Board] | None = None) -> Iterator[chess.Board]:
    """Yield the positions of `choose_openings` one at a time, for a match that may stop long before `count`."""
    generator = random.Random(seed)
    lines = list({board.epd(): board for board in book or _built_in()}.values())
    generator.shuffle(lines)
    chosen: set[str] = set()
    for line in itertools.islice(itertools.cycle(lines), _ATTEMPTS_PER_OPENING * count):
        board = line.copy()
        while board.epd() in chosen and game_result(board) is None:
            board.push(generator.choice(sorted(board.legal_moves, key=chess.Move.uci)))
        if game_result(board) is None:
            chosen.add(board.epd())
            yield board
        if len(chosen) == count:
            return
    raise InputError(f"the openings lead to fewer than {count} positions; give more of them, or play fewer games")


def choose_openings(count: int, seed: int = 0, book: Sequence[chess.Board] | None = None) -> list[chess.Board]:
    """Return `count` different starting positions. Once the book is used up, its lines continue with random moves.

    Args:
        count: The number of positions. A larger count keeps the positions of a smaller one at its start.
        seed: The seed of their order and of the random moves.
        book: The openings to choose from. The default is 50 common openings of three moves.

    Raises:
        InputError: The book's lines end before they give enough different positions.
    """
    return list(generate_openings(count, seed, book))
