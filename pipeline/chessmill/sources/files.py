"""`source=files`: the user's own games, read where they are."""

import math
from dataclasses import dataclass, field

from chessmill.errors import require
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.sources.base import GAME_COLUMNS, Credit, FetchContext, Source, SourceSize
from chessmill.sources.config import local_paths
from chessmill.sources.fetched import Fetched
from chessmill.sources.scid import convert_bases, inputs_with_siblings
from chessmill.sources.sizes import rows_in_files
from chessmill.storage.inputs import input_files


@dataclass
class FilesSource(Source):
    """Local PGN files, SCID databases and tables of games."""

    name: str = "files"
    paths: list[str] = field(default_factory=list)  # files, folders or globs

    def __post_init__(self) -> None:
        super().__post_init__()
        self.paths = local_paths(self.paths, "source=url 'source.urls=[URL]'")
        require(self.paths, "source=files needs files: add 'source.paths=[games.pgn]'")

    @property
    @not_fingerprinted
    def needs_network(self) -> bool:
        return False

    def fetch(self, context: FetchContext) -> Fetched:
        work = context.locations.work
        return Fetched(convert_bases(input_files(self.paths, context.locations.base, work), work))

    @not_fingerprinted
    def identity(self, locations: Locations) -> Dependencies:
        return Dependencies(inputs_with_siblings(self.paths, locations.base, locations.work))

    @not_fingerprinted
    def columns(self) -> frozenset[str]:
        return GAME_COLUMNS

    @not_fingerprinted
    def size(self, locations: Locations) -> SourceSize:
        return SourceSize(min(rows_in_files(self.paths, locations.base), self.max_games or math.inf))

    @not_fingerprinted
    def credit(self) -> Credit:
        return Credit()
