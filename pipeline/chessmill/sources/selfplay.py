"""`source=selfplay`: seeded games of Stockfish against itself, or of any player that `source.player` describes.

Stockfish's game N is the same for any number of games or workers. `player_games` plays the games of other players.
"""

import math
import pkgutil
import random
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import chess

from chessmill.board.scores import MATE, MAX_CP
from chessmill.engine.find import find_stockfish
from chessmill.engine.uci import Engine
from chessmill.errors import require, require_at_least
from chessmill.executors.base import Executor
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.play.game import game_result
from chessmill.sources.base import GAME_COLUMNS, Credit, FetchContext, Source, SourceSize
from chessmill.sources.fetched import Fetched
from chessmill.sources.generating import write_batches
from chessmill.sources.sizes import PGN_GAME_BYTES

# It is loaded by name, so that an edit to a network or a search does not make Stockfish play its games again.
_PLAYER_GAMES = "chessmill.sources.player_games.PlayerGames"

_GAMES_PER_TASK = 50
_OPENING_CHOICES = 8  # an opening move is any of the engine's best few at depth 1

# For estimates, measured with Stockfish 15.1 on one x86 core.
_PLIES_PER_GAME = 105
_SECONDS_PER_PLY = 6e-4
_SECONDS_PER_NODE = 2.5e-6
_SECONDS_PER_PLAYERS_PLY = 1.5e-3  # a `medium` squareformer with no search


@dataclass
class SelfplaySource(Source):
    """Games that Stockfish plays against itself, with each side at a random strength, or the games of `player`."""

    name: str = "selfplay"
    games: int = 1500
    seed: int = 0
    opening_plies: int = 8  # up to this many varied opening moves
    min_nodes: int = 50  # each side's node limit is drawn between these two
    max_nodes: int = 1500
    max_plies: int = 300  # a game ends here at the latest
    keep_scores: bool = False  # write the scores of Stockfish's searches into the games, for annotate=selfplay
    player: str | None = None  # who plays in place of Stockfish, described as for `chessmill match`
    opponent: str | None = None  # whom `player` plays, with alternating colours; by default itself
    book: str | None = None  # a file of positions or games from which the games of `player` start

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, "source", games=self.games, min_nodes=self.min_nodes, max_plies=self.max_plies)
        require_at_least(0, "source", seed=self.seed, opening_plies=self.opening_plies)
        require_at_least(self.min_nodes, "source", max_nodes=self.max_nodes)
        for key in ("opponent", "book"):
            require(self.player or not getattr(self, key), f"source.{key} needs a player: add source.player=PLAYER")
        require(
            not (self.player and self.keep_scores),
            "source.keep_scores is for Stockfish's own games; label those of source.player with annotate=stockfish",
        )

    @property
    def count(self) -> int:
        """How many games are played."""
        return min(self.games, self.max_games or self.games)

    def _player_games(self, locations: Locations) -> Any:
        players = {"player": self.player, "opponent": self.opponent}
        return pkgutil.resolve_name(_PLAYER_GAMES).of(
            players, self.book, locations, seed=self.seed, opening_plies=self.opening_plies, max_plies=self.max_plies
        )

    @property
    @not_fingerprinted
    def needs_network(self) -> bool:
        return False

    def fetch(self, context: FetchContext) -> Fetched:
        pgn = context.folder / "selfplay.pgn"
        if self.player:
            self._player_games(context.locations).write(self.count, pgn, context.executor, context.folder)
        else:
            generate(self, pgn, context.executor, context.folder)
        caps = [f"source.max_games stopped self-play at {self.count:,} of {self.games:,} games"]
        return Fetched(Fetched.of(pgn).files, caps if self.count < self.games else [])

    @not_fingerprinted
    def identity(self, locations: Locations) -> Dependencies:
        if self.player:
            found: Dependencies = self._player_games(locations).dependencies()
            return found
        return Dependencies(stockfish=True)

    @not_fingerprinted
    def columns(self) -> frozenset[str]:
        return GAME_COLUMNS

    @not_fingerprinted
    def size(self, locations: Locations) -> SourceSize:
        spread = math.log(self.max_nodes / self.min_nodes)
        mean_nodes = (self.max_nodes - self.min_nodes) / spread if spread else self.max_nodes  # of a log-uniform draw
        per_ply = _SECONDS_PER_PLAYERS_PLY if self.player else _SECONDS_PER_PLY + mean_nodes * _SECONDS_PER_NODE
        seconds = self.count * min(_PLIES_PER_GAME, self.max_plies) * per_ply
        return SourceSize(self.count, self.count * PGN_GAME_BYTES, seconds=seconds, plies=_PLIES_PER_GAME)

    @not_fingerprinted
    def credit(self) -> Credit:
        if self.player:
            return Credit("The games were played by programs, for this dataset.")
        return Credit("Stockfish played the games against itself, for this dataset.")


def _eval_comment(score: int) -> str:
    """Write White's score, coded as in `board.scores`, as a PGN comment."""
    moves_to_mate = MATE - score if score > 0 else -MATE - score
    return f"{{ [%eval {score / 100:.2f}] }}" if abs(score) <= MAX_CP else f"{{ [%eval #{moves_to_mate}] }}"


def _play(engine: Engine, config: SelfplaySource, number: int) -> str:
    """Play the game with this number, and return its PGN."""
    generator = random.Random(f"{config.seed}/{number}")
    span = math.log(config.min_nodes), math.log(config.max_nodes)
    nodes = [round(math.exp(generator.uniform(*span))) for _ in "wb"]
    opening_plies = generator.randint(config.opening_plies // 2, config.opening_plies)
    board = chess.Board()
    played = "startpos moves"
    text: list[str] = []
    engine.send("ucinewgame")
    while not (result := game_result(board)) and board.ply() < config.max_plies:
        ply = board.ply()
        if ply in (0, opening_plies):
            engine.configure(MultiPV=_OPENING_CHOICES if ply < opening_plies else 1)
        if ply < opening_plies:
            move = generator.choice(engine.search(played, "depth 1", fresh=False).lines).move
        else:
            move, found = engine.search(played, f"nodes {nodes[ply % 2]}", fresh=False)
            if config.keep_scores and found and text:
                # A position's evaluation follows the move that led to it, and is from White's point of view.
                score = found[0].score if board.turn == chess.WHITE else -found[0].score
                text[-1] += f" {_eval_comment(score)}"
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


def _play_batch(config: SelfplaySource, numbers: range) -> str:
    with Engine([find_stockfish()]) as engine:
        engine.configure_if_declared(Threads=1, Hash=1)
        return "".join(_play(engine, config, number) for number in numbers)


def generate(config: SelfplaySource, pgn: Path, executor: Executor, work: Path) -> int:
    """Write Stockfish's games to the file `pgn`, and return how many there are."""
    write_batches(partial(_play_batch, config), config.count, _GAMES_PER_TASK, pgn, executor, work)
    return config.count
