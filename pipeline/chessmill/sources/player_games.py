"""The games of `source.player`: a model, an engine or any other player, against itself or against an opponent.

The games of a batch advance together, so that a network answers them in one forward pass. Each batch starts with fresh
players, seeded by the batch's number, so the games are the same for any number of workers.
"""

import io
import math
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import chess
import pyarrow as pa

from chessmill.errors import EngineError, require
from chessmill.executors.base import Executor
from chessmill.executors.local import LocalExecutor
from chessmill.fingerprints.code import differing_keys
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.games.export_pgn import write_pgn
from chessmill.games.schema import GAMES
from chessmill.play.book import read_book
from chessmill.play.game import game_result
from chessmill.play.kinds import PlayerKind
from chessmill.play.match import game_row
from chessmill.play.player import Limits, Player
from chessmill.play.spec import describe_player
from chessmill.sources.generating import PlayBatch, write_batches
from chessmill.storage.inputs import InputChangedError, content_hash

_GAMES_PER_BATCH = 64
_GAMES_PER_BATCH_OF_SEARCHES = 4  # a search gains nothing from a batch, and small tasks keep all the workers busy
_OPENING_SHARE = 1 / 3  # in the opening, a player chooses among this share of the legal moves, drawn at random
_BATCHES_PER_SEED = 2**32


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Make torch, if a player has loaded it, round its sums in this process as it does in a one-thread worker."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield


def _move(player: Player, boards: Sequence[chess.Board], limits: Limits) -> None:
    """Have a player make one move on each board."""
    for board, choice in zip(boards, player.choose(boards, limits), strict=True):
        if not board.is_legal(choice.move):
            raise EngineError(f"{player.name} played the illegal move {choice.move} in {board.fen()}")
        board.push(choice.move)


@dataclass(frozen=True)
class _Game:
    number: int
    board: chess.Board
    roles: dict[chess.Color, str]  # `player` or `opponent`, for each colour

    @property
    def role_to_move(self) -> str:
        return self.roles[self.board.turn]


@dataclass(frozen=True)
class PlayerGames:
    """A series of games, with its players found but not started."""

    kinds: dict[str, PlayerKind]  # by role: `player`, and perhaps `opponent`
    book: Path | None
    seed: int
    opening_plies: int
    max_plies: int
    descriptions: dict[str, str | None]
    locations: Locations

    @classmethod
    def of(
        cls, descriptions: dict[str, str | None], book: str | None, locations: Locations, **settings: int
    ) -> "PlayerGames":
        """Find the book, and the players that `descriptions` gives by role. `settings` are the other fields."""
        kinds = {
            role: describe_player(text, partial(locations.model, f"source.{role}"), locations.base)
            for role, text in descriptions.items()
            if text
        }
        path = locations.path(book) if book else None
        require(
            path is None or path.is_file(),
            f"source.book is {book}, which is not a file (relative paths start at {locations.base})",
        )
        return cls(kinds, path, descriptions=descriptions, locations=locations, **settings)

    @not_fingerprinted
    def dependencies(self) -> Dependencies:
        """Check the players' options, and return the code and the files' content that decide the games."""
        modules = [__name__]
        for kind in self.kinds.values():
            kind.check()
            modules += kind.modules()
        book = {"source.book": content_hash(self.book, self.locations.work)} if self.book else {}
        return Dependencies(inputs=book | self._file_hashes(), modules=modules)

    def write(self, games: int, pgn: Path, executor: Executor, work: Path) -> None:
        """Write so many games to the file `pgn`. It resumes from `work`."""
        with ExitStack() as stack:
            all_search = all(player.searches for player in self._open(stack, 0).values())
        batch_size = _GAMES_PER_BATCH_OF_SEARCHES if all_search else _GAMES_PER_BATCH
        book = read_book(self.book) if self.book else [chess.Board()]
        workers = min(kind.workers(executor.workers) for kind in self.kinds.values())
        with ExitStack() as stack:
            if type(executor) is LocalExecutor and workers < executor.workers:
                executor = stack.enter_context(LocalExecutor(workers))
            write_batches(self._anywhere(book), games, batch_size, pgn, executor, work, self._files_to_send())

    def _anywhere(self, book: Sequence[chess.Board]) -> PlayBatch:
        """Return `play` in a form that finds the players again on the machine that runs it."""
        locations = self.locations.knowing(*(kind.name for kind in self.kinds.values()))
        settings = {"seed": self.seed, "opening_plies": self.opening_plies, "max_plies": self.max_plies}
        find = partial(PlayerGames.of, self.descriptions, None, locations, **settings)
        return partial(_play_checked, find, self._file_hashes(), book)

    def _file_hashes(self) -> dict[str, str]:
        files = ((role, *file) for role, kind in self.kinds.items() for file in kind.files().items())
        return {f"source.{role} {label}": content_hash(path, self.locations.work) for role, label, path in files}

    def _files_to_send(self) -> list[Path]:
        """Return the players' files, and each model's whole folder. A program outside the project must be installed."""
        found = [path for kind in self.kinds.values() for label, path in kind.files().items() if label != "program"]
        for kind in self.kinds.values():
            target = Path(kind.target)
            if target.is_absolute() and ("program" not in kind.files() or target.is_relative_to(self.locations.base)):
                found = [path for path in found if not path.is_relative_to(target)] + [target]
        return found

    def _open(self, stack: ExitStack, first_game: int) -> dict[str, Player]:
        """Start the players of one batch. Each gets its own random choices, even if both have the same description."""
        batch = self.seed * _BATCHES_PER_SEED + first_game
        return {
            role: stack.enter_context(kind.open(len(self.kinds) * batch + seat))
            for seat, (role, kind) in enumerate(self.kinds.items())
        }

    def _goes_on(self, game: _Game) -> bool:
        return len(game.board.move_stack) < self.max_plies and game_result(game.board) is None

    def _opened(self, number: int, book: Sequence[chess.Board], players: dict[str, Player]) -> _Game:
        """Start a game from a line of the book, and play its varied opening. The player has White in even games."""
        generator = random.Random(f"{self.seed}/{number}")
        roles = list(self.kinds)
        white = roles[number % len(roles)]
        black = roles[(number + 1) % len(roles)]
        game = _Game(number, generator.choice(book).copy(), {chess.WHITE: white, chess.BLACK: black})
        for _ in range(generator.randint(self.opening_plies // 2, self.opening_plies)):
            if self._goes_on(game):
                legal = sorted(game.board.legal_moves, key=chess.Move.uci)
                allowed = generator.sample(legal, math.ceil(len(legal) * _OPENING_SHARE))
                _move(players[game.role_to_move], [game.board], Limits(moves=tuple(allowed)))
        return game

    def play(self, book: Sequence[chess.Board], numbers: range) -> str:
        """Play one batch of games, and return their PGN."""
        with ExitStack() as stack:
            players = self._open(stack, numbers.start)
            stack.enter_context(_one_torch_thread())
            games = [self._opened(number, book, players) for number in numbers]
            running = games
            while running := list(filter(self._goes_on, running)):
                waiting = {role: [game.board for game in running if game.role_to_move == role] for role in players}
                for role, boards in waiting.items():
                    if boards:
                        _move(players[role], boards, Limits())
        # A player's own name has its model's path in it, and the games must not change when a model is moved.
        names = {role: kind.shown_name or role for role, kind in self.kinds.items()}
        rows = [
            game_row(
                game.board,
                event=f"Self-play, seed {self.seed}",
                round=str(game.number + 1),
                white=names[game.roles[chess.WHITE]],
                black=names[game.roles[chess.BLACK]],
                result=game_result(game.board) or "*",
            )
            for game in games
        ]
        text = io.StringIO()
        write_pgn([pa.Table.from_pylist(rows, GAMES)], text)
        return text.getvalue()


def _play_checked(
    find: Callable[[], PlayerGames], hashes: dict[str, str], book: Sequence[chess.Board], numbers: range
) -> str:
    games = find()
    if changed := differing_keys(hashes, games._file_hashes()):
        raise InputChangedError(f"{changed[0]} is not what this run started with; give every machine the same")
    return games.play(book, numbers)
