"""`source=lichess`: Lichess's monthly dumps of rated standard games."""

import calendar
import re
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from chessmill.errors import DownloadError, require
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.games.periods import period
from chessmill.sources.base import GAME_COLUMNS, Credit, FetchContext, Source, SourceSize
from chessmill.sources.config import (
    LICHESS_DATABASE,
    as_list,
    checked_base_url,
)
from chessmill.sources.download import downloading
from chessmill.sources.fetched import Fetched
from chessmill.sources.prefix import first_records, kept_prefix
from chessmill.sources.web import Resource, TransientError

_FIRST_LICHESS_MONTH = "2013-01"
# Round figures for January's dump in some years: the number of games, and the compressed bytes per game.
_DUMP_SIZES = {2013: (120e3, 150), 2014: (700e3, 160), 2016: (4.7e6, 180), 2018: (18e6, 300), 2021: (95e6, 320)}
_GAME_OPENING = b'[Event "'  # a dump has no free text, so only a game starts a line like this
_CHECKSUM_LINE = re.compile(r"^([0-9a-f]{64}) +\*?lichess_db_standard_rated_(\d{4}-\d\d)\.pgn\.zst\s*$", re.M)


def _months_of(value: object) -> list[str]:
    """Expand a month, a year or a range FIRST..LAST into a list of YYYY-MM."""
    start, _, end = str(value).partition("..")
    first, last = period("source.months", start)[0], period("source.months", end or start)[1]
    require(first <= last, f"source.months has {value}; put the earlier month first")
    require(
        first.day == 1 and last.day == calendar.monthrange(last.year, last.month)[1],
        f"source.months has {value}; write whole months, and choose days with filter.since and filter.until",
    )
    days = (first + timedelta(days) for days in range((last - first).days + 1))
    return [day.isoformat()[:7] for day in days if day.day == 1]


def _dump_size(month: str) -> tuple[float, float]:
    """Estimate the games and the bytes in one month's dump."""
    year = int(month[:4]) + (int(month[5:]) - 1) / 12
    logarithms = np.log(list(_DUMP_SIZES.values())).T
    games, bytes_per_game = (float(np.exp(np.interp(year, list(_DUMP_SIZES), column))) for column in logarithms)
    return games, games * bytes_per_game


@dataclass
class LichessSource(Source):
    """Whole months of Lichess's database, each checked against its published checksum."""

    name: str = "lichess"
    # A month, a year, a range FIRST..LAST, or a list of those. It becomes a list of YYYY-MM.
    months: Any = field(default_factory=lambda: [_FIRST_LICHESS_MONTH])
    base_url: str = LICHESS_DATABASE  # or a mirror with the same layout

    def __post_init__(self) -> None:
        super().__post_init__()
        self.base_url = checked_base_url(self.base_url)
        self.months = list(dict.fromkeys(m for value in as_list(self.months) for m in _months_of(value)))
        require(self.months, "source=lichess needs a month: add source.months=2013-01")
        require(
            min(self.months) >= _FIRST_LICHESS_MONTH,
            f"source.months has {min(self.months)}; Lichess's database starts in {_FIRST_LICHESS_MONTH}",
        )

    def fetch(self, context: FetchContext) -> Fetched:
        return fetch_months(self, context.locations.work)

    @not_fingerprinted
    def identity(self, locations: Locations) -> Dependencies:
        return Dependencies()

    @not_fingerprinted
    def columns(self) -> frozenset[str]:
        return GAME_COLUMNS

    @not_fingerprinted
    def size(self, locations: Locations) -> SourceSize:
        games, size = map(sum, zip(*map(_dump_size, self.months), strict=True))
        wanted = min(games, self.max_games or games)
        return SourceSize(wanted, wanted * size / games)

    @not_fingerprinted
    def credit(self) -> Credit:
        return Credit(
            "The games are from the [Lichess open database](https://database.lichess.org), which is under CC0.",
            "cc0-1.0",
        )


def _checksums(config: LichessSource) -> dict[str, str]:
    """Each published month's SHA-256. Raises `DownloadError` if a month that is wanted has none."""
    url = f"{config.base_url}/standard/sha256sums.txt"
    resource = Resource(url, url, advice={404: "check source.base_url"})

    def attempt() -> dict[str, str]:
        with resource.open() as response:
            lines = _CHECKSUM_LINE.findall(response.read().decode(errors="replace"))
        if not lines:
            raise TransientError("the answer is no list of checksums")
        return {month: digest for digest, month in lines}

    published = resource.retrying(attempt)
    if missing := [month for month in config.months if month not in published]:
        raise DownloadError(
            f"Lichess has not published {missing[0]}; set source.months between {min(published)} and {max(published)}"
        )
    return published


def fetch_months(config: LichessSource, work: Path) -> Fetched:
    """Download one file per month. A month that is already here needs no network."""
    checksums = cache(partial(_checksums, config))
    files, caps, left = [], [], config.max_games
    for index, month in enumerate(config.months):
        if left == 0:
            caps.append(f"source.max_games={config.max_games} left out {', '.join(config.months[index:])}.")
            break
        file_name = f"lichess_db_standard_rated_{month}.pgn.zst"
        name, url = f"lichess/{file_name}", f"{config.base_url}/standard/{file_name}"
        with downloading(Resource(url, f"Lichess {month}"), work) as download:
            stored = download.kept(name) or (left and kept_prefix(download, name, left))
            sha256 = None if stored else checksums()[month]
            if left is None:
                files.append(download.whole(name, sha256))
                continue
            prefix = first_records(download, name, _GAME_OPENING, left, sha256)
        files.append(prefix.file)
        left -= prefix.records
        if prefix.cut:
            caps.append(
                f"source.max_games={config.max_games} kept only the first {prefix.records:,} games of"
                f" {month}; a part of a month cannot be checked against Lichess's checksum."
            )
    return Fetched(files, caps)
