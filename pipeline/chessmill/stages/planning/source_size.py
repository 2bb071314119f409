"""About how many games a source has, without downloading it or reading much of it."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from chessmill.games.streams import members
from chessmill.sources.config import LichessConfig, PlayerConfig, SelfplayConfig, SourceConfig
from chessmill.storage.inputs import find_files

_HEAD_BYTES = 2 << 20  # of a file's text, from which the rest is judged
_FILES_READ = 20
_GAME_OPENING = re.compile(rb'\[(?:Event|Result) "')
_SCID_INDEX_BYTES = 47  # a game, in a .si4
_SCID_OTHERS = (".sg4", ".sn4", ".sg5", ".sn5")

# Round figures for the games in January's dump of some years, and for a game's compressed bytes there.
_LICHESS = {2013: (120e3, 150), 2014: (700e3, 160), 2016: (4.7e6, 180), 2018: (18e6, 300), 2021: (95e6, 320)}
_PGN_BYTES = 850  # a game with no clocks
_PLAYER_PGN_BYTES = 2500
_GAMES_IF_UNKNOWN = 10_000


@dataclass(frozen=True)
class SourceSize:
    rows: float  # games, or positions for `source=positions`
    fetched_bytes: float = 0  # what is downloaded or generated, as opposed to read where it lies
    guessed: bool = False  # nothing but a download could tell


def _rows_of_file(path: Path) -> float:
    size = path.stat().st_size
    if path.suffix.lower() in (".si4", ".si5", *_SCID_OTHERS):
        return 0 if path.suffix.lower() in _SCID_OTHERS else size / _SCID_INDEX_BYTES
    try:
        return float(pq.read_metadata(path).num_rows)
    except (pa.ArrowInvalid, OSError):
        pass
    rows, left = 0.0, _HEAD_BYTES
    with closing(members(path, path.name, allow_truncated=True)) as found:  # type: ignore[type-var]
        for member in found:
            head = member.stream.read(left)
            openings = _GAME_OPENING.findall(head)
            rows += max(map(openings.count, set(openings))) if openings else head.count(b"\n")
            if not (left := left - len(head)):
                return rows * size / member.position()
    return rows


def _rows_of_files(paths: Sequence[Path]) -> float:
    sizes = {path: path.stat().st_size for path in paths}
    largest = sorted(sizes, key=lambda path: -sizes[path])[:_FILES_READ]
    return sum(map(_rows_of_file, largest)) * sum(sizes.values()) / max(sum(sizes[path] for path in largest), 1)


def _lichess_month(month: str) -> tuple[float, float]:
    """The games and bytes of one dump."""
    year = int(month[:4]) + (int(month[5:]) - 1) / 12
    logarithms = np.log(list(_LICHESS.values())).T
    games, each = (float(np.exp(np.interp(year, list(_LICHESS), column))) for column in logarithms)
    return games, games * each


def source_size(config: SourceConfig, base: Path) -> SourceSize:
    """Relative paths start at `base`."""
    rows, each, guessed = 0.0, 0.0, False
    if isinstance(config, SelfplayConfig):
        rows, each = config.games, _PGN_BYTES
    elif isinstance(config, LichessConfig):
        rows, size = map(sum, zip(*map(_lichess_month, config.months), strict=True))
        each = size / rows
    elif isinstance(config, PlayerConfig) or getattr(config, "urls", None):
        rows, guessed = config.max_games or _GAMES_IF_UNKNOWN, True
        each = _PLAYER_PGN_BYTES if isinstance(config, PlayerConfig) else _PGN_BYTES
    fetched = min(rows, config.max_games or rows) * each
    if paths := getattr(config, "paths", None):
        rows += _rows_of_files(list(find_files(paths, base).values()))
    return SourceSize(min(rows, config.max_games or rows), fetched, guessed)
