"""One player's games from chess.com's published-data API, which files them by the month they ended in."""

import json
import re
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import httpx

from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.games.periods import period
from chessmill.runtime.console import progress, say
from chessmill.sources.account import AccountSource
from chessmill.sources.base import UNKNOWN_TERMS, Credit, FetchContext
from chessmill.sources.fetched import Fetched
from chessmill.sources.player_store import DAY, PlayerStore, account, midnight, player_store
from chessmill.sources.transfer import Version
from chessmill.sources.web import CONTACT, Resource, TransientError, server_time

_SETTLING = 3 * DAY  # a month is final this long after its end: the API's caches lag by up to 12 hours
_NEEDS_CONTACT = f"chess.com wants contact details: set {CONTACT} to your e-mail address"
_NO_LIST = "the answer is cut short, or is no list of games"


@dataclass
class ChesscomSource(AccountSource):
    """`source=chesscom`."""

    name: str = "chesscom"
    base_url: str = "https://api.chess.com"

    def fetch(self, context: FetchContext) -> Fetched:
        return fetch_chesscom(self, context.locations.work)

    @not_fingerprinted
    def credit(self) -> Credit:
        return Credit(f"The source is one player's page on [Chess.com](https://www.chess.com). {UNKNOWN_TERMS}")


def _months(archives: Resource) -> list[tuple[date, date]]:
    """The first and last day of each month with games. The listed URLs themselves are not followed."""
    with archives.open() as response:
        try:
            found = [re.search(r"\d{4}/\d\d$", url) for url in json.loads(response.read())["archives"]]
        except (ValueError, KeyError, TypeError):
            raise TransientError(_NO_LIST) from None
    if not all(found):
        raise TransientError(_NO_LIST)
    return sorted({period("chess.com's list of months", month[0]) for month in found if month})


def _update(month: Resource, store: PlayerStore, key: str, end: int) -> None:
    """Store a month's games, unless the server says that they have not changed."""
    known = store.recall(key, {"etag": None, "modified": None, "latest": 0})
    with month.open(Version(known["etag"], known["modified"]).unless_unchanged(), (200, 304)) as response:
        if response.status_code == httpx.codes.OK:
            try:
                listed = json.loads(response.read())["games"]
                games = [(str(game["url"]), int(game["end_time"]) * 1000, game.get("pgn")) for game in listed]
            except (ValueError, KeyError, TypeError):
                raise TransientError(_NO_LIST) from None
            for game in games:
                store.add(*game)
            version, latest = Version.of(response), max((time for _, time, _ in games), default=0)
            known = {"etag": version.etag, "modified": version.modified, "latest": latest}
        store.note(key, known | {"final": server_time(response).timestamp() * 1000 > end + _SETTLING})


def _fetch_months(config: ChesscomSource, store: PlayerStore) -> None:
    url = f"{config.base_url}/pub/player/{account(config)}/games"
    label = f"chess.com games of {config.user}"
    no_account = "check source.user: there is no such account"
    archives = Resource(f"{url}/archives", label, advice={403: _NEEDS_CONTACT, 404: no_account, 410: no_account})
    months = [  # a day's margin, in case the months are not those of UTC
        (first, midnight(last) + DAY)
        for first, last in archives.retrying(partial(_months, archives))
        if midnight(first) - DAY < store.end and midnight(last) + 2 * DAY > store.start
    ]
    advice = {403: _NEEDS_CONTACT, 404: "run again later, or leave that month out with source.since"}
    with progress(label, len(months)) as advance:
        for first, end in months:
            key = f"{first:%Y/%m}"
            if not store.recall(key, {}).get("final"):
                month = Resource(f"{url}/{key}", f"{label} in {first:%Y-%m}", advice=advice)
                month.retrying(partial(_update, month, store, key, end))
            advance(1)
            if store.has_enough(store.recall(key, {})["latest"]):
                break


def fetch_chesscom(config: ChesscomSource, work: Path) -> Fetched:
    """The player's finished games, oldest first, one file for each month in which games ended."""
    with player_store(config, work) as store:
        if not store.is_current():
            _fetch_months(config, store)
        if missing := len(store.without_pgn()):
            say(f"Games of {config.user} for which chess.com gives no PGN, as for bughouse: {missing:,}")
        return store.export()
