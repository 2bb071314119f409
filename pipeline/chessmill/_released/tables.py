"""Released functions of `games.tables` that each read one format, before all formats took one path."""

from collections.abc import Iterable, Iterator

from chessmill.games.batch import Batch
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.rows import ROWS
from chessmill.games.tables.chunks import regrouped
from chessmill.games.tables.epd import epd_chunk
from chessmill.games.tables.evaluations import evaluations_chunk
from chessmill.games.tables.formats import EPD, LICHESS_EVALUATIONS
from chessmill.games.tables.layout import Chunk
from chessmill.games.tables.positions import label_chunks


def _as_one(batches: Iterable[Batch]) -> Batch:
    return next(regrouped(batches, 1 << 62), Batch(ROWS.empty_table()))


def epd_batch(block: bytes, file: str, first_line: int, config: IngestConfig) -> Batch:
    """Read a block of EPD lines."""
    return _as_one(label_chunks([epd_chunk(block, file, first_line)], EPD, config))


def nested_batch(block: bytes, file: str, first_line: int) -> Batch:
    """Read a block of the JSON Lines form of Lichess's evaluation database."""
    return _as_one(flat_batches([evaluations_chunk(block, file, first_line)]))


def is_flat(chunk: Chunk) -> bool:
    """Whether a table has the columns of that database's copy on Hugging Face."""
    keys = [chunk.key(name) for name in ("best_move", "depth", "knodes", "cp", "score")]
    return keys == ["line", "depth", "knodes", "cp", ""]


def flat_batches(chunks: Iterable[Chunk]) -> Iterator[Batch]:
    """Read that copy, which has one row per line of play."""
    return label_chunks(chunks, LICHESS_EVALUATIONS, IngestConfig())
