"""Playing pairs of games (one opening, with each colour) in worker processes.

The pairs are divided into batches in a way that does not depend on the number of workers. Each batch starts with fresh
players, seeded by the batch's number. So the games are the same for any number of workers, unless a player depends on
the time or on randomness that chessmill does not seed.
"""

import itertools
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import chess

from chessmill.executors.local import LocalExecutor
from chessmill.play.engine_player import EnginePlayer
from chessmill.play.game import GameRecord, Rules, play_games
from chessmill.play.kinds import PlayerKind
from chessmill.play.player import NO_LIMITS, Player
from chessmill.runtime.resources import worker_count

# A network that does not search is faster with several positions per call. Searches and timed games gain nothing
# from that, so they get one pair per batch, which spreads them best over the workers.
_PAIRS_WITHOUT_SEARCH = 4


@dataclass(frozen=True)
class Entrant:
    """A player of a match or a tournament: how to open it, and how it is reported."""

    kind: PlayerKind
    name: str
    searches: bool
    engine_identity: dict[str, str] | None = None  # the version and the network that an engine says it has
    key: str = field(default_factory=lambda: uuid.uuid4().hex)  # identifies it in the workers


def enter(kind: PlayerKind, rules: Rules) -> Entrant:
    """Start a player once, to learn its name and to find any mistake in it before a game is played."""
    with kind.open(timed=rules.time_control is not None) as player:
        engine_identity = player.identity if isinstance(player, EnginePlayer) else None
        return Entrant(kind, player.name, player.searches, engine_identity)


@dataclass(frozen=True)
class Batch:
    """One worker task: two games from each of a few openings."""

    entrants: tuple[Entrant, Entrant]
    number: int  # among the batches of these two players, from 0
    first_pair: int  # how many pairs the earlier batches have
    openings: list[chess.Board]
    rules: Rules


def batches_of(first: Entrant, second: Entrant, openings: Iterable[chess.Board], rules: Rules) -> Iterator[Batch]:
    """Divide a match into batches. `openings` is read only as far as the batches are."""
    size = 1 if rules.time_control or (first.searches and second.searches) else _PAIRS_WITHOUT_SEARCH
    remaining = iter(openings)
    for number in itertools.count():
        if not (some := list(itertools.islice(remaining, size))):
            return
        yield Batch((first, second), number, number * size, some, rules)


# What this process keeps from batch to batch, by `Entrant.key`: descriptions, which hold their loaded models, and
# running engines. A worker's engines end when the worker does, because their input closes.
_KINDS: dict[str, PlayerKind] = {}
_RUNNING: dict[str, Player] = {}


@contextmanager
def _seated(entrant: Entrant, batch: Batch) -> Iterator[Player]:
    kind = _KINDS.setdefault(entrant.key, entrant.kind)
    timed = batch.rules.time_control is not None
    if kind.is_reusable:
        if entrant.key not in _RUNNING:
            _RUNNING[entrant.key] = kind.open(timed=timed)
        yield _RUNNING[entrant.key]
    else:
        with kind.open(batch.number, timed) as player:
            yield player


def _play_batch(batch: Batch) -> list[GameRecord]:
    starts = [opening for opening in batch.openings for _ in range(2)]
    # A clock would replace a player's default limits, so the limits that the user set are passed beside it.
    limits = [entrant.kind.limits() if batch.rules.time_control else NO_LIMITS for entrant in batch.entrants]
    with ExitStack() as stack:
        players = [stack.enter_context(_seated(entrant, batch)) for entrant in batch.entrants]
        return play_games(players, starts, batch.rules, limits)


@contextmanager
def playing(
    batches: Iterable[Batch], entrants: Sequence[Entrant], workers: int | None = None
) -> Iterator[Iterator[list[GameRecord]]]:
    """Play batches in parallel for as long as the block reads their results. Leaving it ends every worker and engine.

    Args:
        batches: The batches, of which only a few per worker are read ahead.
        entrants: Every player in the batches.
        workers: The number of processes. The default is one per core, or fewer if a player uses several threads or
            a GPU.

    Yields:
        An iterator over each batch's games, in the order of `batches`.
    """
    workers = workers or min(entrant.kind.workers(worker_count()) for entrant in entrants)
    try:
        with LocalExecutor(workers) as executor:
            yield executor.stream(_play_batch, batches)
    finally:
        for entrant in entrants:
            _KINDS.pop(entrant.key, None)
            if player := _RUNNING.pop(entrant.key, None):
                player.close()
