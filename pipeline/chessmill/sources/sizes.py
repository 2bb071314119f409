"""Estimating how many games some files hold, without reading much of them."""

import re
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from chessmill.games.streams import members
from chessmill.games.tables.binary import count_entries
from chessmill.sources.base import SourceSize
from chessmill.storage.inputs import find_files

PGN_GAME_BYTES = 850  # a typical game with no clock comments

_HEAD_BYTES = 2 << 20  # this much of a file's text is read, and the rest is extrapolated
_MAX_FILES_READ = 20
_GAME_OPENING = re.compile(rb'\[(?:Event|Result) "')
_SCID_INDEX_BYTES = 47  # per game, in a .si4 file
_SCID_OTHERS = (".sg4", ".sn4", ".sg5", ".sn5")
_GAMES_IF_UNKNOWN = 10_000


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
            entries = count_entries(head)
            if entries is None:
                entries = max(map(openings.count, set(openings))) if openings else head.count(b"\n")
            rows += entries
            if not (left := left - len(head)):
                return rows * size / member.position()
    return rows


def rows_in_files(patterns: Sequence[str], base: Path) -> float:
    """Estimate the games or positions in files, folders and globs, from the start of the largest few files."""
    sizes = {path: path.stat().st_size for path in find_files(patterns, base).values()}
    largest = sorted(sizes, key=lambda path: -sizes[path])[:_MAX_FILES_READ]
    return sum(map(_rows_of_file, largest)) * sum(sizes.values()) / max(sum(sizes[path] for path in largest), 1)


def unknown_size(max_games: int | None, game_bytes: float) -> SourceSize:
    """Guess the size of a source that only a download could measure."""
    games = max_games or _GAMES_IF_UNKNOWN
    return SourceSize(games, games * game_bytes, guessed=True)
