"""`source=selfplay`: seeded Stockfish self-play. Game N is the same for any number of games or workers."""

import math
import random
from dataclasses import dataclass
from pathlib import Path

import chess

from chessmill.engine.find import find_stockfish
from chessmill.engine.uci import Engine
from chessmill.errors import require_at_least
from chessmill.executors.base import Executor
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.play.match import game_result
from chessmill.sources.base import GAME_COLUMNS, Credit, FetchContext, Source, SourceSize
from chessmill.sources.fetched import Fetched
from chessmill.sources.sizes import PGN_GAME_BYTES
from chessmill.storage.files import by_rename, write_text
from chessmill.storage.inputs import InputFile
from chessmill.storage.manifest import Part
from chessmill.storage.work import Piece, resume_piece

_GAMES_PER_TASK = 50
_OPENING_CHOICES = 8  # an opening move is any of the engine's best few at depth 1


# For estimates, measured with Stockfish 15.1 on one x86 core.
_PLIES_PER_GAME = 105
_SECONDS_PER_PLY = 6e-4
_SECONDS_PER_NODE = 2.5e-6


@dataclass
class SelfplaySource(Source):
    """Games that Stockfish plays against itself, with each side at a random strength."""

    name: str = "selfplay"
    games: int = 1500
    seed: int = 0
    opening_plies: int = 8  # up to this many varied opening moves
    min_nodes: int = 50  # each side's node limit is drawn between these two
    max_nodes: int = 1500
    max_plies: int = 300  # a game ends here at the latest

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, "source", games=self.games, min_nodes=self.min_nodes, max_plies=self.max_plies)
        require_at_least(0, "source", seed=self.seed, opening_plies=self.opening_plies)
        require_at_least(self.min_nodes, "source", max_nodes=self.max_nodes)

    @property
    @not_fingerprinted
    def needs_network(self) -> bool:
        return False

    def fetch(self, context: FetchContext) -> Fetched:
        games = generate(self, context.folder / "selfplay.pgn", context.executor, context.folder)
        part = Part.of(context.folder, "selfplay.pgn", games)
        caps = [f"source.max_games stopped self-play at {games:,} of {self.games:,} games"]
        return Fetched([InputFile(part.name, part.path, part.checksum)], caps if games < self.games else [])

    @not_fingerprinted
    def identity(self, locations: Locations) -> Dependencies:
        return Dependencies(stockfish=True)

    @not_fingerprinted
    def columns(self) -> frozenset[str]:
        return GAME_COLUMNS

    @not_fingerprinted
    def size(self, locations: Locations) -> SourceSize:
        games = min(self.games, self.max_games or self.games)
        spread = math.log(self.max_nodes / self.min_nodes)
        mean_nodes = (self.max_nodes - self.min_nodes) / spread if spread else self.max_nodes  # of a log-uniform draw
        plies = games * min(_PLIES_PER_GAME, self.max_plies)
        seconds = plies * (_SECONDS_PER_PLY + mean_nodes * _SECONDS_PER_NODE)
        return SourceSize(games, games * PGN_GAME_BYTES, seconds=seconds, plies=_PLIES_PER_GAME)

    @not_fingerprinted
    def credit(self) -> Credit:
        return Credit("Stockfish played the games against itself, for this dataset.")


def _play(engine: Engine, config: SelfplaySource, number: int) -> str:
    """Play the game with this number, and return its PGN."""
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
    config: SelfplaySource
    command: str
    work: Path


def _play_some(task: _Task) -> Part:
    name = f"{task.numbers.start}.pgn"

    def build() -> Piece:
        with Engine([task.command]) as engine:
            engine.configure_if_declared(Threads=1, Hash=1)
            games = [_play(engine, task.config, number) for number in task.numbers]
        write_text(task.work / "pieces" / name, "".join(games))
        return Piece([Part.of(task.work / "pieces", name, len(games))], {})

    return resume_piece(task.work / "receipts" / f"{name}.json", task.work / "pieces", build).parts[0]


def generate(config: SelfplaySource, pgn: Path, executor: Executor, work: Path) -> int:
    """Write the games to the file `pgn`, and return how many there are."""
    games, command = min(config.games, config.max_games or config.games), find_stockfish()
    starts = range(0, games, _GAMES_PER_TASK)
    tasks = [_Task(range(start, min(start + _GAMES_PER_TASK, games)), config, command, work) for start in starts]
    pieces = executor.map(_play_some, tasks, f"Playing {games:,} games")
    with by_rename(pgn) as partial, partial.open("wb") as file:
        for piece in pieces:
            file.write(piece.path.read_bytes())
    return games
