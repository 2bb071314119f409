"""One player's games from one service, kept so that a refresh fetches only new ones."""

import itertools
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

from chessmill.errors import DamagedError, DownloadError
from chessmill.sources.account import PlayerConfig
from chessmill.sources.fetched import Fetched
from chessmill.storage.files import by_rename, checksum, remove
from chessmill.storage.inputs import InputFile
from chessmill.storage.work import work_folder

DAY = 86_400_000  # times are milliseconds since 1970, in UTC

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TABLES = """
    CREATE TABLE IF NOT EXISTS games (id TEXT PRIMARY KEY, time INTEGER NOT NULL, pgn BLOB);
    CREATE INDEX IF NOT EXISTS games_in_order ON games (time, id);
    CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
"""
_BETWEEN = "FROM games WHERE time >= ? AND time < ?"


def midnight(day: date) -> int:
    """Return the time at which a day starts."""
    return (day - _EPOCH.date()).days * DAY


class PlayerStore:
    """An SQLite database of one player's games, keyed by game id so that none is stored twice.

    A game that is still being played, or for which the site gives no PGN, is stored with None as its PGN.
    """

    def __init__(self, config: PlayerConfig, folder: Path, database: sqlite3.Connection) -> None:
        self._config = config
        self._folder = folder
        self._database = database
        first, last = config.days()
        # The wanted games are those from `start` up to but not including `end`.
        self.start = midnight(first)
        self.end = midnight(last) + DAY

    def add(self, game_id: str, time: int, pgn: str | None) -> None:
        text = pgn.strip().encode(errors="replace") + b"\n\n" if pgn else None
        self._database.execute("REPLACE INTO games VALUES (?, ?, ?)", (game_id, time, text))

    def forget(self, game_id: str) -> None:
        self._database.execute("DELETE FROM games WHERE id = ?", (game_id,))

    def recall(self, key: str, default: Any) -> Any:
        """Return what `note` recorded under a key."""
        row = self._database.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else default

    def note(self, key: str, value: object) -> None:
        """Record the progress of the fetch under a key, and commit it together with the games added so far."""
        self._database.execute("REPLACE INTO notes VALUES (?, ?)", (key, json.dumps(value)))
        self._database.commit()

    def count(self, through: int) -> int:
        """How many of the wanted games are here, up to and including a time."""
        span = (self.start, min(self.end, through + 1))
        return int(self._database.execute(f"SELECT count(pgn) {_BETWEEN}", span).fetchone()[0])

    def has_enough(self, through: int) -> bool:
        """Whether more than `max_games` games are stored up to a time. The extra game shows that the limit applies."""
        return self._config.max_games is not None and self.count(through) > self._config.max_games

    def without_pgn(self) -> list[tuple[str, int]]:
        """The id and time of each wanted game that has no PGN."""
        query = f"SELECT id, time {_BETWEEN} AND pgn IS NULL ORDER BY time, id"
        return self._database.execute(query, (self.start, self.end)).fetchall()

    @property
    def _request(self) -> str:
        """The key under which a finished fetch with these settings notes the time of its newest game."""
        config = self._config
        return json.dumps([self.start, self.end, config.max_games, config.refresh])

    def is_current(self) -> bool:
        """Whether a fetch with exactly these settings has finished before."""
        return self.recall(self._request, None) is not None

    def export(self) -> Fetched:
        """Mark the fetch as finished, and write one PGN file per month, so that a refresh changes only a few files."""
        config = self._config
        files = []
        caps = []
        if not self.count(self.end):
            raise DownloadError(
                f"{config.user} has no finished games there in that time; check source.user, source.since"
                " and source.until"
            )
        if not self.is_current():
            newest = self._database.execute(f"SELECT max(time) {_BETWEEN}", (self.start, self.end)).fetchone()
            self.note(self._request, newest[0])
        through = self.recall(self._request, None)  # a fetch with other settings may have added later games since
        query = f"SELECT time, pgn {_BETWEEN} AND pgn IS NOT NULL ORDER BY time, id LIMIT ?"
        games = self._database.execute(query, (self.start, through + 1, config.max_games or -1))
        for month, group in itertools.groupby(games, lambda row: _month_of(row[0])):
            draft = self._folder / "month"
            with by_rename(draft) as partial, partial.open("wb") as file:
                file.writelines(pgn for _, pgn in group)
            digest = checksum(draft)
            path = self._folder / f"{month}-{digest}.pgn"
            if not path.exists() or checksum(path) != digest:
                draft.replace(path)
            remove(draft)
            files.append(InputFile(f"{config.name}/{account(config)}/{month}.pgn", path, digest))
        if self.has_enough(through):
            caps.append(f"source.max_games={config.max_games} kept only the oldest games of {config.user}.")
        return Fetched(files, caps)


def _month_of(time: int) -> str:
    return f"{_EPOCH + timedelta(milliseconds=time):%Y-%m}"


def account(config: PlayerConfig) -> str:
    """The player's name as URLs have it. Both services ignore its case."""
    return str(config.user).lower()


@contextmanager
def player_store(config: PlayerConfig, work: Path) -> Iterator[PlayerStore]:
    """Lock and open the store of the player that `config` names."""
    with work_folder(work, "downloads", [config.name, config.base_url, account(config)]) as folder:
        path = folder / "games.sqlite"
        try:
            with closing(sqlite3.connect(path)) as database:
                database.executescript(_TABLES)
                yield PlayerStore(config, folder, database)
        except sqlite3.DatabaseError as error:
            raise DamagedError(
                f"{path} cannot be used ({error}); free some disk space, or delete it to fetch the games anew"
            ) from error
