"""From a source's settings to files that `ingest` can read."""

from pathlib import Path

from chessmill.errors import ConfigError
from chessmill.sources.chesscom import fetch_chesscom
from chessmill.sources.config import (
    ChesscomConfig,
    FilesConfig,
    LichessConfig,
    LichessUserConfig,
    PositionsConfig,
    SourceConfig,
    UrlConfig,
)
from chessmill.sources.fetched import Fetched
from chessmill.sources.lichess import fetch_months
from chessmill.sources.lichess_user import fetch_lichess_user
from chessmill.sources.scid import convert_bases
from chessmill.sources.urls import fetch_urls
from chessmill.storage.inputs import input_files

__all__ = ["Fetched", "fetch"]


def _gather(config: SourceConfig, work: Path, base: Path) -> Fetched:
    match config:
        case FilesConfig():
            return Fetched(input_files(config.paths, base, work))
        case PositionsConfig():
            local, remote = input_files(config.paths, base, work), fetch_urls(config, work)
            return Fetched(local + remote.files, remote.caps)
        case UrlConfig():
            return fetch_urls(config, work)
        case LichessConfig():
            return fetch_months(config, work)
        case LichessUserConfig():
            return fetch_lichess_user(config, work)
        case ChesscomConfig():
            return fetch_chesscom(config, work)
    raise ConfigError(f"source={config.name} has no files to fetch")


def fetch(config: SourceConfig, work: Path, base: Path) -> Fetched:
    """The files of any source but self-play, with SCID bases as PGN. Relative paths start at `base`.

    Downloads and exports lie under `work`, where later runs reuse them and nothing changes them in place.
    """
    gathered = _gather(config, work, base)
    return Fetched(convert_bases(gathered.files, work), gathered.caps)
