"""Long checks of the PGN reader against python-chess. Each exits with 1 if the two ever differ.

NUMBA_BOUNDSCHECK=1 python -m benchmarks.fuzz_pgn mutate --games 1000000
python -m benchmarks.fuzz_pgn compare GAMES.pgn.zst --positions 1000000
"""

import io
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import chess
import chess.pgn
import numba
import numpy as np
import typer

from chessmill.board.fen import read_positions, write_fens
from chessmill.board.moves import UCI_OF_CODE
from chessmill.board.position import push
from chessmill.board.scores import cp_score, mate_score
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.pgn.characters import folded
from chessmill.games.pgn.reader import judge_games, read_chunk
from chessmill.games.pgn.split import chunks
from chessmill.games.streams import Member, members

app = typer.Typer(help=__doc__, add_completion=False)

_STARTS = (
    chess.STARTING_FEN,
    "r3k2r/pppq1ppp/2n2n2/8/8/2N2N2/PPPQ1PPP/R3K2R w KQkq - 0 1",
    "1n2k1r1/P6P/8/2pP4/5p2/8/p3P1pp/1N2K2R w K c6 0 30",
    "k7/8/2N1N3/1N3N2/8/1Q3Q2/8/1Q2K2R b K - 0 9",
    "7k/8/5K2/6Q1/8/8/8/8 w - - 0 60",
)
_ASIDES = ("{ [%clk 0:01:02.5] [%eval #-3] }", "{(}", "(1. e4 {)} (1. d4))", "$1", "; e4 {\n", "\n", "!?")
_SPLICES = [
    *(bytes([letter]) for letter in b'abcdefgh12345678KQRBNPOx0-=+#.{}()[]";%$*/\\ \n\r\0\xff\xbd\xe2'),
    *(word.encode() for word in ("♘", "♕", "–", "½-½", "\ufeff", "1-0", "0-0", "--", "e.p.", "[%clk ", '[FEN "')),
]
# A value with quotes or backslashes in it runs to its line's last `"]`.
_TAG = re.compile(r'[\0- ]*\[[ \t]*[A-Za-z][\w+#=:-]*[ \t]*"(?:[^"\\\r\n]*|[^\r\n]*)"[ \t]*\]')
_COMMENT = re.compile(r"\{[^}]*\}|;[^\r\n]*|(?<![^\r\n])[ \t]*%[^\r\n]*")
_RESULT = re.compile(r"(?:1[-:]0|0[-:]1|1/2[-:]1/2|=[-:]=|1/2|\*|1 - 0|0 - 1)(?![A-Za-z0-9-])")
_NO_MOVE = re.compile(r"[\0- +#!?=/:.,-]|\$\d*|[1-9]\d*|0\.|e\.?p")
_MOVE = re.compile(
    r"(?P<castling>([Oo0])(?:-?\2){1,2})"
    r"|(?P<piece>[PNBRQK]?)(?P<origin>[a-h]?[1-8]?)[-xX:]?(?P<target>[a-h][1-8]?)(?:[=/]?(?P<to>[NBRQnbrq]))?"
)
_GAMES_PER_FILE = 5000


def _seed_game(generator: random.Random) -> bytes:
    board = chess.Board(generator.choice(_STARTS))
    words = [] if board.fen() == chess.STARTING_FEN else [f'[FEN "{board.fen()}"]\n\n']
    spell = generator.choice([board.san, board.san, board.lan, board.uci])
    for _ in range(generator.randrange(1, 12)):
        if moves := list(board.legal_moves):
            move = generator.choice(moves)
            words += [f"{board.fullmove_number}."] * board.turn + [spell(move)]
            words += [generator.choice(_ASIDES)] * (generator.random() < 0.2)
            board.push(move)
    result = board.result() if board.is_game_over() else generator.choice(["1-0", "0-1", "1/2-1/2", "*"])
    return f'[White "Zoë"]\n[Result "{result}"]\n{" ".join(words)} {result}\n\n'.encode()


def _mutated(game: bytes, generator: random.Random) -> bytes:
    text = bytearray(game)
    for _ in range(generator.choice([1, 1, 1, 2, 3, 8])):
        at, source = (int(len(text) * generator.random() ** 0.5) for _ in range(2))  # mostly among the moves
        splice = generator.choice([b"", text[source : source + 6], *generator.choices(_SPLICES, k=4)])
        text[at : at + generator.choice([0, 0, 1, 1, 1, 4, 200])] = splice
    return bytes(text)


def _strict_move(board: chess.Board, match: re.Match[str]) -> chess.Move:
    if match["castling"]:
        return board.parse_san("-".join("O" * len(match["castling"].replace("-", ""))))
    piece, origin, target, promotion = match["piece"], match["origin"], match["target"], match["to"] or ""
    if len(origin) == 2 and (not piece or (piece == "K" and chess.parse_square(origin) == board.king(board.turn))):
        return board.parse_uci(origin + target + promotion.lower())
    if len(target) == 1:
        (target,) = {move.uci()[2:4] for move in board.legal_moves if _is_capture(board, move, origin + target)}
    return board.parse_san(piece.replace("P", "") + origin + target + promotion)


def _is_capture(board: chess.Board, move: chess.Move, files: str) -> bool:
    return board.piece_type_at(move.from_square) == chess.PAWN and move.uci()[0:3:2] == files


def _main_line(text: str) -> str:
    """A game's text without its tags, comments and variations, found without chessmill's reader."""
    at = 0
    while found := _TAG.match(text, at) or re.compile(rf"{_COMMENT.pattern}|[\0- ]").match(text, at):
        at = found.end()
    text, count = re.sub(r"\(([NBRQnbrq])\)", r"=\1", _COMMENT.sub(" ", text[at:])), 1
    while count:
        text, count = re.subn(r"\([^()]*\)", " ", text)
    return text


def _strict_replay(text: str, board: chess.Board) -> None:
    """Play a game's main line. Raises `ValueError` at a word that is neither a legal move nor known notation."""
    text, at = _main_line(text), 0
    while at < len(text) and not _RESULT.match(text, at):
        match = _NO_MOVE.match(text, at)
        if not match and (match := _MOVE.match(text, at)):
            board.push(_strict_move(board, match))
        if not match:
            raise ValueError(f"unread: {text[at:]!r}")
        at = match.end()


def _contradiction(text: str, game: dict[str, Any]) -> str | None:
    board = chess.Board(game["start_fen"] or chess.STARTING_FEN)
    if board.status() & ~chess.STATUS_IMPOSSIBLE_CHECK:
        return "impossible start"
    try:
        _strict_replay(text, board)
    except ValueError as error:
        return repr(error)
    if [move.uci() for move in board.move_stack] != [UCI_OF_CODE[code] for code in game["moves"]]:
        return "other moves"
    if not any(board.legal_moves) and game["result"] not in ("*", board.result()):
        return "other result"
    return None


def _finish(counts: Counter[str]) -> None:
    print(json.dumps(dict(sorted(counts.items())), indent=2))
    raise typer.Exit(int(counts["contradicted"] > 0))


@app.command()
def mutate(games: int = 1_000_000, seed: int = 0) -> None:
    """Read damaged games, many to a file, and replay strictly each one that is accepted."""
    if not numba.config.BOUNDSCHECK:
        raise SystemExit("set NUMBA_BOUNDSCHECK=1, or a read out of bounds would pass unseen")
    generator = random.Random(seed)
    seeds = [_seed_game(generator) for _ in range(min(games // 10, 5000) + 1)]
    counts = Counter(mutated=games, contradicted=0)
    for done in range(0, games, _GAMES_PER_FILE):
        picked = generator.choices(seeds, k=min(_GAMES_PER_FILE, games - done))
        data = b"".join(_mutated(game, generator) for game in picked)
        for chunk in chunks(Member("fuzz", io.BufferedReader(io.BytesIO(data)))):
            text = folded(chunk.data)
            table, good, problems = judge_games(chunk, text, IngestConfig())
            table.validate(full=True)
            counts.update(reason for reason, _ in problems.values())
            for row, game in zip(np.flatnonzero(good), table.filter(good).to_pylist(), strict=True):
                source = text[chunk.bounds[row] : chunk.bounds[row + 1]].tobytes().decode("latin-1")
                counts["accepted"] += 1
                if fault := _contradiction(source, game):
                    counts["contradicted"] += 1
                    print(f"{fault}: {source!r}")
    _finish(counts)


def _our_games(path: Path) -> Iterator[dict[str, Any]]:
    for member in members(path, path.name):
        for chunk in chunks(member):
            batch = read_chunk(chunk, IngestConfig())
            if batch.rejected:
                raise SystemExit(f"give a file whose games are all good: {batch.rejected[0]}")
            yield from batch.table.to_pylist()


def _our_plies(game: dict[str, Any]) -> list[tuple[Any, ...]]:
    moves = game["moves"]
    positions = np.repeat(read_positions([game["start_fen"] or chess.STARTING_FEN]), len(moves) + 1, axis=0)
    for ply, move in enumerate(moves):
        positions[ply + 1] = positions[ply]
        push(positions[ply + 1], move)
    clocks, evals = (game[name] or [None] * len(moves) for name in ("clocks", "evals"))
    tenths = [clock and round(clock, 1) for clock in clocks]
    fens = write_fens(positions[1:]).to_pylist()
    return list(zip(map(UCI_OF_CODE.get, moves), fens, tenths, evals, strict=True))


def _their_plies(game: chess.pgn.Game) -> Iterator[tuple[Any, ...]]:
    board = game.board()
    for node in game.mainline():
        board.push(node.move)
        clock, found, score = node.clock(), node.eval(), None
        if found is not None:
            cp, mate = found.white().score(), found.white().mate()
            score = cp_score(cp or 0) if mate is None else mate_score(mate)
        yield node.move.uci(), board.fen(), clock and round(clock, 1), score


@app.command()
def compare(path: Path, positions: int = 1_000_000) -> None:
    """Compare each move, FEN, clock and evaluation of a real file with python-chess's reading."""
    counts, ours = Counter(contradicted=0), _our_games(path)
    for member in members(path, path.name):
        text = io.TextIOWrapper(member.stream, "utf-8", "replace")
        while counts["positions"] < positions and (theirs := chess.pgn.read_game(text)) is not None:
            game = next(ours)
            counts.update(games=1, positions=len(game["moves"]))
            if _our_plies(game) != list(_their_plies(theirs)) or game["result"] != theirs.headers["Result"]:
                counts["contradicted"] += 1
                print(f"game {counts['games']} differs: {theirs.headers}")
    _finish(counts)


if __name__ == "__main__":
    app()
