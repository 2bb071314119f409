"""One player's games from Lichess's API.

The API selects and sorts games by when they began. A game that is still being played is therefore noted,
and asked for again by each later fetch until it has ended.
"""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import httpx

from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.runtime.console import progress
from chessmill.sources.account import AccountSource
from chessmill.sources.base import UNKNOWN_TERMS, Credit, FetchContext
from chessmill.sources.config import (
    LICHESS_SITE,
)
from chessmill.sources.fetched import Fetched
from chessmill.sources.player_store import PlayerStore, account, player_store
from chessmill.sources.web import Resource, TransientError, header_from_environment, is_framed, is_loopback
from chessmill.storage.work import locked

_TOKEN = "LICHESS_TOKEN"
_EARLIEST, _LATEST = 1_356_998_400_070, 4_102_444_800_000  # the API's minimum for a time; the year 2100
_OVERLAP = 60_000  # a game may be listed a little after one that began later
_SAVE_EVERY = 100  # games: five seconds of an anonymous stream
_LONGEST_LINE = 1 << 24
_OPTIONS = dict.fromkeys(("pgnInJson", "clocks", "evals", "opening", "ongoing"), "true") | {"sort": "dateAsc"}


@dataclass
class LichessUserSource(AccountSource):
    """`source=lichess_user`."""

    name: str = "lichess_user"
    base_url: str = LICHESS_SITE

    def fetch(self, context: FetchContext) -> Fetched:
        return fetch_lichess_user(self, context.locations.work)

    @not_fingerprinted
    def credit(self) -> Credit:
        return Credit(f"The source is one player's page on [Lichess](https://lichess.org). {UNKNOWN_TERMS}")


@dataclass(frozen=True)
class _Game:
    id: str
    time: int
    status: str
    pgn: str

    @classmethod
    def parse(cls, line: bytes) -> "_Game":
        try:
            record = json.loads(line)
            return cls(str(record["id"]), int(record["createdAt"]), record["status"], str(record["pgn"]))
        except (ValueError, KeyError, TypeError):
            raise TransientError("the answer is cut short, or is no list of games") from None

    def save(self, store: PlayerStore) -> bool:
        """Add the game to the store, and return whether it is finished."""
        if self.status == "aborted":  # Lichess deletes these in time, so another fetch would not see it
            store.forget(self.id)
            return False
        finished = self.status not in ("created", "started")
        store.add(self.id, self.time, self.pgn if finished else None)
        return finished


def _lines(response: httpx.Response) -> Iterator[bytes]:
    """Split a response at newlines. httpx's `iter_lines` also splits at Unicode line ends inside JSON strings."""
    rest = b""
    for block in response.iter_bytes():
        *lines, rest = (rest + block).split(b"\n")
        yield from lines
        if len(rest) > _LONGEST_LINE:
            break
    yield rest


def _games(api: Resource, start: int, end: int, seen: int = _LATEST) -> Generator[_Game, None, None]:
    """Yield the games that began from `start` up to but not including `end`, oldest first.

    A response that does not mark its own end may have been cut short. It is trusted only if it has no game later
    than `seen`, the time that an earlier request reached.
    """
    span = {key: time for key, time in (("since", start), ("until", end)) if _EARLIEST <= time < _LATEST}
    request = replace(api, url=f"{api.url}?{urlencode(_OPTIONS | span)}")
    latest = start
    with request.open({"Accept": "application/x-ndjson"}) as response:
        for game in map(_Game.parse, filter(bytes.strip, _lines(response))):  # blank lines keep it alive
            if game.time >= end:
                return
            latest = game.time
            if game.time >= start:
                yield game
        if latest > max(seen, start) and not is_framed(response):
            raise TransientError("the server does not mark the end of the games, so it is asked again")


def _settle(api: Resource, store: PlayerStore, game_id: str, time: int) -> None:
    """Ask again for a game that was in progress."""
    games = list(_games(api, time - 1, time + 1))
    store.forget(game_id)
    for game in games:
        game.save(store)


class _Stream:
    """A resumable download. `through` is the time up to which all the wanted games are already stored."""

    def __init__(self, api: Resource, store: PlayerStore, max_games: int | None) -> None:
        self._api, self._store, self._max_games = api, store, max_games
        self._spans: dict[str, int] = store.recall("spans", {})  # each fetch's start, and how far it came
        earlier = [through for start, through in self._spans.items() if int(start) <= store.start]
        self.through = max([store.start - 1, *earlier])

    def _save(self) -> None:
        self._store.note("spans", self._spans | {str(self._store.start): self.through})

    def attempt(self, advance: Callable[[float], None]) -> None:
        store, seen = self._store, self.through
        if seen >= store.end or store.has_enough(seen):
            return
        finished = store.count(seen)
        games = _games(self._api, max(store.start, seen - _OVERLAP), store.end, seen)
        try:
            with closing(games):
                for index, game in enumerate(games, 1):
                    enough = self._max_games is not None and finished > self._max_games
                    if enough and game.time > self.through:  # games of the same moment stay together
                        return
                    if game.save(store) and game.time > seen:
                        finished += 1
                        advance(1)
                    self.through = max(self.through, game.time)
                    if index % _SAVE_EVERY == 0:
                        self._save()
        finally:
            self._save()


def fetch_lichess_user(config: LichessUserSource, work: Path) -> Fetched:
    """The player's finished games, oldest first, one file for each month in which games began."""
    is_lichess = config.base_url == LICHESS_SITE or is_loopback(config.base_url)
    api = Resource(
        f"{config.base_url}/api/games/user/{account(config)}",
        f"Lichess games of {config.user}",
        header_from_environment(_TOKEN) if is_lichess else None,
        {
            401: f"renew or unset {_TOKEN}",
            404: "check source.user: there is no such account, or it is closed",
        },
    )
    with player_store(config, work) as store:
        if not store.is_current():
            with locked(work / "downloads" / "lichess-api"):  # Lichess allows one request at a time
                for game_id, time in store.without_pgn():
                    api.retrying(partial(_settle, api, store, game_id, time))
                stream = _Stream(api, store, config.max_games)
                with progress(api.label, config.max_games, store.count(stream.through)) as advance:
                    api.retrying(partial(stream.attempt, advance), lambda: stream.through)
        return store.export()
