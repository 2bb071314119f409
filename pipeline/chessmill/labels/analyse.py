"""Labelling positions with an engine, so that each label is the same whatever came before it."""

import itertools
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from chessmill.board.moves import CODE_OF_UCI
from chessmill.engine.uci import Engine, last_exact_lines
from chessmill.errors import EngineError
from chessmill.labels.config import SearchSettings
from chessmill.labels.store import LABELS, LabelStore
from chessmill.storage.files import digest_of

_ATTEMPTS = 3
_PARSE_SECONDS = 0.5
_SAVE_SECONDS = 20  # the most finished work that a kill can lose


class Label(NamedTuple):
    position: str
    depth: int
    scored_moves: list[int]
    scores: list[int]


def _label(position: str, output: str) -> Label:
    moves, scores, depths = last_exact_lines(output)
    try:
        return Label(position, int(depths[0]), list(map(CODE_OF_UCI.__getitem__, moves)), scores)
    except LookupError:
        raise EngineError(f"the engine gave no scored move on the position {position}") from None


def _searches(
    positions: Iterable[str], command: Sequence[str], settings: SearchSettings
) -> Generator[tuple[str, str], None, None]:
    """Each position, and what one engine prints for it. The engine is restarted if it crashes or hangs."""
    engine: Engine | None = None
    try:
        for position in positions:
            for attempt in range(1, _ATTEMPTS + 1):
                try:
                    if engine is None:
                        engine = Engine(command)
                        engine.configure(Threads=1, Hash=settings.hash_mb, MultiPV=settings.multipv)
                    output = engine.go(f"fen {position} 0 1", f"{settings.unit} {settings.amount}")
                    if " pv " not in output:
                        raise EngineError(f"{engine.name} gave no scored move")
                    break
                except EngineError as error:
                    if engine is not None:
                        engine.close()
                    engine = None
                    if attempt == _ATTEMPTS:
                        raise EngineError(f"{error}, {_ATTEMPTS} times on the position {position}") from error
            yield position, output
    finally:
        if engine is not None:
            engine.close()


def analyse(positions: Iterable[str], command: Sequence[str], settings: SearchSettings) -> Iterator[Label]:
    """Label legal positions, given as four-field FENs, with one engine. It is restarted if it crashes or hangs.

    Short searches are parsed many at a time: each one empties the processor's caches, which makes a parse right after
    it four times as slow.
    """
    unparsed: list[tuple[str, str]] = []
    due = time.monotonic() + _PARSE_SECONDS
    try:
        with closing(_searches(positions, command, settings)) as searches:
            for search in searches:
                unparsed.append(search)
                if time.monotonic() > due:
                    ready, unparsed, due = unparsed, [], time.monotonic() + _PARSE_SECONDS
                    yield from itertools.starmap(_label, ready)
    except EngineError:
        yield from itertools.starmap(_label, unparsed)  # they are paid for
        raise
    yield from itertools.starmap(_label, unparsed)


def analyse_into(store: LabelStore, positions: Sequence[str], command: Sequence[str], settings: SearchSettings) -> None:
    """Label positions and store them as they come. A second call with the same positions resumes."""
    writer = digest_of(list(positions))[:16]
    done = {
        position
        for segment in store.segments(writer)
        for position in pq.ParquetFile(segment).read(["position"])["position"].to_pylist()
    }
    unsaved: list[Label] = []

    def save() -> None:
        if unsaved:
            store.add(pa.table(list(map(list, zip(*unsaved, strict=True))), schema=LABELS), writer)
            unsaved.clear()

    saved_at = time.monotonic()
    try:
        with closing(analyse((p for p in positions if p not in done), command, settings)) as labels:  # type: ignore[type-var]
            for label in labels:
                unsaved.append(label)
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    save()
                    saved_at = time.monotonic()
    finally:
        save()
