"""Labelling positions with a UCI engine. The engine is reset before each one, so no label depends on earlier ones."""

import itertools
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from chessmill.board.moves import CODE_OF_UCI
from chessmill.engine.uci import Engine, last_exact_lines
from chessmill.errors import EngineError
from chessmill.labels.config import ALL_MOVES, SearchSettings
from chessmill.labels.label import Label
from chessmill.labels.store import LabelStore

ATTEMPTS = 3
_PARSE_SECONDS = 0.5


def read_label(position: str, output: str) -> Label:
    """Make a position's label from the engine's output for one search."""
    moves, scores, depths = last_exact_lines(output)
    try:
        return Label(position, int(depths[0]), list(map(CODE_OF_UCI.__getitem__, moves)), scores)
    except LookupError:
        raise EngineError(f"the engine gave no scored move on the position {position}") from None


def start_engine(
    command: Sequence[str], settings: SearchSettings, options: Mapping[str, object], cwd: Path | None = None
) -> Engine:
    """Start an engine for labelling: on one thread, with the search settings, and then with the user's `options`."""
    engine = Engine(command, cwd=cwd)
    try:
        engine.configure_if_declared(Threads=1, Hash=settings.hash_mb)
        option = engine.option_named("MultiPV")
        most = 1 if option is None else engine.ranges.get(option, [ALL_MOVES])[-1]
        if most < settings.multipv < ALL_MOVES:
            raise EngineError(f"{engine.name} scores at most {most} move(s) per position; lower annotate.multipv")
        engine.configure_if_declared(MultiPV=min(settings.multipv, most))
        engine.configure(**options)
    except EngineError:
        engine.close()
        raise
    return engine


def _searches(
    positions: Iterable[str], start: Callable[[], Engine], settings: SearchSettings
) -> Generator[tuple[str, str], None, None]:
    """Yield each position with the engine's output for it. The engine is restarted if it crashes or hangs."""
    engine: Engine | None = None
    try:
        for position in positions:
            for attempt in range(1, ATTEMPTS + 1):
                try:
                    engine = engine or start()
                    output = engine.go(f"fen {position} 0 1", f"{settings.unit} {settings.amount}")
                    if " pv " not in output:
                        raise EngineError(f"{engine.name} gave no scored move")
                    break
                except EngineError as error:
                    if engine is not None:
                        engine.close()
                    engine = None
                    if attempt == ATTEMPTS:
                        raise EngineError(f"{error}, {ATTEMPTS} times on the position {position}") from error
            yield position, output
    finally:
        if engine is not None:
            engine.close()


def analyse(
    positions: Iterable[str],
    command: Sequence[str],
    settings: SearchSettings,
    options: Mapping[str, object] | None = None,
    cwd: Path | None = None,
) -> Iterator[Label]:
    """Label positions with one engine process.

    Args:
        positions: The first four fields of each FEN. The positions must be legal, as engines do not check.
        command: The engine and its arguments.
        settings: How to search.
        options: Further UCI options.
        cwd: The folder to run the engine in.

    Raises:
        EngineError: The engine crashed or hung three times on one position.
    """
    start = partial(start_engine, command, settings, options or {}, cwd)
    # Outputs are parsed many at a time. A search flushes the CPU's caches, so a parse right after it is 4x slower.
    unparsed: list[tuple[str, str]] = []
    due = time.monotonic() + _PARSE_SECONDS
    try:
        with closing(_searches(positions, start, settings)) as searches:
            for search in searches:
                unparsed.append(search)
                if time.monotonic() > due:
                    ready, unparsed, due = unparsed, [], time.monotonic() + _PARSE_SECONDS
                    yield from itertools.starmap(read_label, ready)
    except EngineError:
        yield from itertools.starmap(read_label, unparsed)  # keep the searches that did finish
        raise
    yield from itertools.starmap(read_label, unparsed)


def analyse_into(store: LabelStore, positions: Sequence[str], command: Sequence[str], settings: SearchSettings) -> None:
    """Label positions with an engine, and store the labels as they come. A second call resumes."""
    store.fill(positions, lambda missing: analyse(missing, command, settings))
