"""Released functions whose work the `Source` classes now do."""

from pathlib import Path

from chessmill.errors import ConfigError
from chessmill.executors.local import LocalExecutor
from chessmill.fingerprints.dependencies import Locations
from chessmill.sources.base import FetchContext, Source, SourceSize
from chessmill.sources.config import SourceConfig
from chessmill.sources.fetched import Fetched
from chessmill.sources.selfplay import SelfplaySource


def fetch(config: SourceConfig, work: Path, base: Path) -> Fetched:
    if not isinstance(config, Source) or isinstance(config, SelfplaySource):
        raise ConfigError(f"source={config.name} has no files to fetch")
    return config.fetch(FetchContext(Locations(base, work), work, LocalExecutor(1)))


def source_size(config: SourceConfig, base: Path) -> SourceSize:
    return config.size(Locations(base, base / ".work")) if isinstance(config, Source) else SourceSize(0)
