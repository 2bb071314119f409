"""`source=positions`: labelled positions instead of games."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar

from chessmill.errors import require
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.games.rows import ROWS
from chessmill.sources.base import FetchContext, SourceSize
from chessmill.sources.config import local_paths
from chessmill.sources.fetched import Fetched
from chessmill.sources.scid import convert_bases, inputs_with_siblings
from chessmill.sources.sizes import rows_in_files
from chessmill.sources.urls import UrlSource, fetch_urls
from chessmill.storage.inputs import input_files


@dataclass
class PositionsSource(UrlSource):
    """Tables of positions, in local files, at URLs, or both."""

    table: ClassVar[str] = "positions"

    name: str = "positions"
    paths: list[str] = field(default_factory=list)  # files, folders or globs; read before the URLs

    def __post_init__(self) -> None:
        self.paths = local_paths(self.paths, "'source.urls=[URL]'")
        super().__post_init__()

    def _require_input(self) -> None:
        require(
            self.paths or self.urls,
            "source=positions needs files: add 'source.paths=[positions.epd]' or 'source.urls=[URL]'",
        )

    @property
    @not_fingerprinted
    def needs_network(self) -> bool:
        return bool(self.urls)

    def fetch(self, context: FetchContext) -> Fetched:
        work = context.locations.work
        local = input_files(self.paths, context.locations.base, work)
        remote = fetch_urls(self, work)
        return Fetched(convert_bases(local + remote.files, work), remote.caps)

    @not_fingerprinted
    def identity(self, locations: Locations) -> Dependencies:
        return Dependencies(inputs_with_siblings(self.paths, locations.base, locations.work))

    @not_fingerprinted
    def columns(self) -> frozenset[str]:
        return frozenset(ROWS.names) - {"pgn_score"}  # whichever of them the files have

    @not_fingerprinted
    def size(self, locations: Locations) -> SourceSize:
        remote = super().size(locations) if self.urls else SourceSize(0)
        rows = remote.rows + rows_in_files(self.paths, locations.base)
        return replace(remote, rows=min(rows, self.max_games or math.inf))
