"""`annotate=stockfish`: labels from searches of the installed Stockfish."""

import functools
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chessmill.engine.find import find_stockfish, stockfish_identity
from chessmill.engine.uci import Engine
from chessmill.errors import EngineError, require, require_at_least
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.fingerprints.marks import not_fingerprinted
from chessmill.labels.analyse import analyse
from chessmill.labels.config import ALL_MOVES, SECONDS_PER_SEARCH, TYPICAL_LEGAL_MOVES, SearchSettings
from chessmill.labels.label import Label
from chessmill.labels.position_teacher import PositionTeacher
from chessmill.labels.store import LabelStore
from chessmill.labels.teacher import LabelContext, LabelCost, Labelled
from chessmill.storage.manifest import Part


@dataclass
class SearchTeacher(PositionTeacher):
    """The search settings that Stockfish and other UCI engines share."""

    depth: int = 2
    nodes: int | None = None  # if set, this limit replaces `depth`
    multipv: int | str = "all"  # how many moves to score: 1 for only the best, any other number, or all
    held_out_depth: int = 4  # the same three settings for validation and test positions
    held_out_nodes: int | None = None
    held_out_multipv: int | str = "all"
    hash_mb: int = 1  # the table is cleared before each position, so a larger one slows shallow searches
    relabel: bool = False  # also analyse imported positions that came with a label

    def __post_init__(self) -> None:
        limits = {key: getattr(self, key) for key in ("depth", "nodes", "held_out_depth", "held_out_nodes")}
        require_at_least(1, "annotate", hash_mb=self.hash_mb, **limits)
        for key, lines in (("multipv", self.multipv), ("held_out_multipv", self.held_out_multipv)):
            valid = lines >= 1 if isinstance(lines, int) else lines == "all"
            require(valid, f"annotate.{key} is {lines!r}; write a number from 1 up, or all")

    @property
    def replaces_imported_labels(self) -> bool:
        return self.relabel

    def settings(self, held_out: bool) -> SearchSettings:
        """Return the search settings for training positions, or for held-out ones."""
        depth = self.held_out_depth if held_out else self.depth
        nodes = self.held_out_nodes if held_out else self.nodes
        lines = self.held_out_multipv if held_out else self.multipv
        multipv = min(lines, ALL_MOVES) if isinstance(lines, int) else ALL_MOVES
        return SearchSettings("nodes" if nodes else "depth", nodes or depth, multipv, self.hash_mb)

    def open_store(self, root: Path, description: Mapping[str, str], held_out: bool) -> LabelStore:
        return LabelStore.open(root, description, self.settings(held_out))

    @not_fingerprinted
    def cost(self, held_out: bool) -> LabelCost:
        settings = self.settings(held_out)
        return LabelCost(settings.rough_seconds(), min(settings.multipv, TYPICAL_LEGAL_MOVES))


@not_fingerprinted
@functools.cache
def _extra_seconds_per_search() -> float:
    """Time how much longer the installed Stockfish takes to reset than version 15.1 does, in whole milliseconds."""
    timings = []
    with suppress(EngineError), Engine([find_stockfish()]) as engine:
        engine.configure_if_declared(Hash=1)
        for _ in range(10):
            started = time.perf_counter()
            engine.go("startpos", "depth 1")
            timings.append(time.perf_counter() - started)
    return max(0.0, round(min(timings, default=0) - SECONDS_PER_SEARCH, 3))


@dataclass
class StockfishTeacher(SearchTeacher):
    """The Stockfish that `CHESSMILL_STOCKFISH` names, or else the installed one."""

    name: str = "stockfish"
    fast: bool = False  # label the training rows without a reset before each; see `labels.fast`

    def _label_shards(
        self, description: dict[str, str], shards: list[Part], held_out: bool, context: LabelContext
    ) -> Labelled:
        if held_out or not self.fast:
            return super()._label_shards(description, shards, held_out, context)
        from chessmill.labels.fast import FastLabeller  # it loads numba

        own_analysis = type(self).analyse is not StockfishTeacher.analyse
        require(not own_analysis, f"annotate.fast would bypass {type(self).__name__}.analyse; set it to false")
        settings = self.settings(held_out)
        store = FastLabeller.open_store(context.stores, description, settings)
        check = functools.partial(self.require_unchanged, description, context.locations.knowing())
        return FastLabeller(store, settings, self.relabel, check).label(shards, context)

    def analyse(self, positions: Sequence[str], held_out: bool, locations: Locations) -> Iterable[Label]:
        return analyse(positions, [find_stockfish()], self.settings(held_out))

    def describe(self, locations: Locations) -> dict[str, str]:
        """Stockfish's name and network decide its scores, so all builds of one version share their labels."""
        return stockfish_identity()

    @not_fingerprinted
    def identity(self, locations: Locations) -> Dependencies:
        return Dependencies(stockfish=True)

    @not_fingerprinted
    def cost(self, held_out: bool) -> LabelCost:
        usual = super().cost(held_out)
        if self.fast and not held_out:
            return LabelCost(self.settings(held_out).rough_seconds(fast=True), usual.scored_moves)
        return LabelCost(usual.seconds + _extra_seconds_per_search(), usual.scored_moves)
