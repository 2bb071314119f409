"""Seeded Stockfish self-play, written as PGN. Game N is the same whatever the number of games or workers."""

import math
import random
from dataclasses import dataclass
from pathlib import Path

import chess

from chessmill.engine.find import find_stockfish
from chessmill.engine.uci import Engine
from chessmill.executors.base import Executor
from chessmill.play.match import game_result
from chessmill.sources.config import SelfplayConfig
from chessmill.storage.files import by_rename, write_text
from chessmill.storage.manifest import Part
from chessmill.storage.work import Piece, resume_piece

_GAMES_A_TASK = 50
_OPENING_CHOICES = 8  # an opening move is any of the engine's best few at depth 1


def _play(engine: Engine, config: SelfplayConfig, number: int) -> str:
    generator = random.Random(f"{config.seed}/{number}")
    span = math.log(config.min_nodes), math.log(config.max_nodes)
    nodes = [round(math.exp(generator.uniform(*span))) for _ in "wb"]
    opening_plies = generator.randint(config.opening_plies // 2, config.opening_plies)
    board, played, text = chess.Board(), "startpos moves", []
    engine.send("ucinewgame")
    while not (result := game_result(board)) and board.ply() < config.max_plies:
        ply = board.ply()
        if ply in (0, opening_plies):
            engine.configure(MultiPV=_OPENING_CHOICES if ply < opening_plies else 1)
        if ply < opening_plies:
            move = generator.choice(engine.search(played, "depth 1", fresh=False).lines).move
        else:
            move = engine.search(played, f"nodes {nodes[ply % 2]}", fresh=False).best_move
        played += f" {move}"
        text.append(("" if ply % 2 else f"{ply // 2 + 1}. ") + board.san_and_push(board.parse_uci(move)))
    name = engine.name.replace("\\", "").replace('"', "")
    tags = {
        "Event": f"Self-play, seed {config.seed}",
        "Site": "?",
        "Date": "????.??.??",
        "Round": number + 1,
        "White": f"{name}, {nodes[0]} nodes",
        "Black": f"{name}, {nodes[1]} nodes",
        "Result": result or "*",
    }
    lines = [" ".join(text[start : start + 8]) for start in range(0, len(text), 8)]
    header = "".join(f'[{tag} "{value}"]\n' for tag, value in tags.items())
    return header + "\n" + "\n".join(lines) + f" {result or '*'}\n\n"


@dataclass(frozen=True)
class _Task:
    numbers: range
    config: SelfplayConfig
    command: str
    work: Path


def _play_some(task: _Task) -> Part:
    name = f"{task.numbers.start}.pgn"

    def build() -> Piece:
        with Engine([task.command]) as engine:
            engine.configure(Threads=1, Hash=1)
            games = [_play(engine, task.config, number) for number in task.numbers]
        write_text(task.work / "pieces" / name, "".join(games))
        return Piece([Part.of(task.work / "pieces", name, len(games))], {})

    return resume_piece(task.work / "receipts" / f"{name}.json", task.work / "pieces", build).parts[0]


def generate(config: SelfplayConfig, pgn: Path, executor: Executor, work: Path) -> int:
    """Write the games to the file `pgn`, and return how many there are."""
    games, command = min(config.games, config.max_games or config.games), find_stockfish()
    starts = range(0, games, _GAMES_A_TASK)
    tasks = [_Task(range(start, min(start + _GAMES_A_TASK, games)), config, command, work) for start in starts]
    pieces = executor.map(_play_some, tasks, f"Playing {games:,} games")
    with by_rename(pgn) as partial, partial.open("wb") as file:
        for piece in pieces:
            file.write(piece.path.read_bytes())
    return games
