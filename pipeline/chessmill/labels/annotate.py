"""Giving sampled rows their labels: from an engine through the store, from the games, or not at all."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.moves import uci_column
from chessmill.board.scores import NO_SCORE, cp_and_mate
from chessmill.engine.find import find_stockfish
from chessmill.engine.uci import Engine
from chessmill.errors import DamagedError, InputError
from chessmill.executors.base import Executor
from chessmill.labels.analyse import analyse_into
from chessmill.labels.config import AnnotateConfig, SearchSettings, StockfishConfig
from chessmill.labels.lookup import find_labels, find_missing
from chessmill.labels.store import LabelStore
from chessmill.runtime.affinity import on_own_core
from chessmill.storage.manifest import Manifest, Part, write_manifest
from chessmill.storage.parquet import read_part, write_part
from chessmill.storage.spill import rows_of_part, spill_folder
from chessmill.storage.work import Piece, locked, resume_piece

_TASK_SECONDS = 15  # long enough to repay an engine's start, short enough to keep the workers even
_MIN_TASK_SECONDS = 1


@dataclass(frozen=True)
class _Analysis:
    missing: Path
    index: int
    store: LabelStore
    command: Sequence[str]
    settings: SearchSettings
    workers: int


def _task_size(positions: int, seconds_each: float, workers: int) -> int:
    """A size that gives every worker the same number of tasks, so that none waits while another does the last."""
    rounds = max(2, math.ceil(positions * seconds_each / (workers * _TASK_SECONDS)))
    return max(1, math.ceil(positions / (workers * rounds)), round(_MIN_TASK_SECONDS / seconds_each))


def _run_analysis(task: _Analysis) -> None:
    positions = rows_of_part(task.missing, task.index)["position"].to_pylist()
    with on_own_core(task.workers):  # a worker and its engine take turns, and waking another core for that is slow
        analyse_into(task.store, positions, task.command, task.settings)


def _with_columns(rows: pa.Table, columns: Mapping[str, pa.Array | pa.ChunkedArray]) -> pa.Table:
    for name, column in columns.items():
        field = rows.schema.field(name)
        rows = rows.set_column(rows.schema.get_field_index(name), field, column.cast(field.type))
    return rows


def _with_engine_labels(rows: pa.Table, labels: pa.Table, relabel: bool) -> pa.Table:
    scores, moves = (pc.list_element(labels[name], 0).to_numpy() for name in ("scores", "scored_moves"))
    cp, mate = cp_and_mate(scores)
    found = {"best_move": uci_column(moves), "cp": cp, "mate": mate}
    found |= {name: labels[name].combine_chunks() for name in ("depth", "scored_moves", "scores")}
    # Each row takes from [its own label..., the labels found...].
    source = np.arange(len(rows))
    source[labels["row"].to_numpy()] = len(rows) + np.arange(len(labels))
    merged = {}
    for name, column in found.items():
        own = pa.nulls(len(rows), rows[name].type) if relabel else rows[name].combine_chunks()
        merged[name] = pa.concat_arrays([own, column.cast(own.type)]).take(source)
    if pc.any(
        pc.and_(merged["best_move"].is_null(), pc.and_(merged["cp"].is_null(), merged["mate"].is_null()))
    ).as_py():
        raise DamagedError("labels vanished from the store while they were being read; run again")
    return _with_columns(rows, merged)


def _with_pgn_labels(rows: pa.Table) -> pa.Table:
    cp, mate = cp_and_mate(rows["pgn_score"].fill_null(NO_SCORE).to_numpy())
    return _with_columns(rows, {"cp": cp, "mate": mate})


@dataclass(frozen=True)
class _Rewrite:
    index: int
    part: Part
    out: Path
    work: Path
    labels: Path | None  # from `find_labels`, or None to use the games' own evaluations
    relabel: bool = False


def _rewrite(task: _Rewrite) -> Part:
    def build() -> Piece:
        rows = read_part(task.part)
        if task.labels is None:
            rows = _with_pgn_labels(rows)
        else:
            rows = _with_engine_labels(rows, rows_of_part(task.labels, task.index), task.relabel)
        return Piece([write_part(rows, task.out, task.part.name)], {})

    return resume_piece(task.work / "receipts" / f"{task.part.name}.json", task.out, build).parts[0]


@dataclass
class _EngineLabeller:
    config: StockfishConfig
    executor: Executor
    stores: Path
    work: Path

    def __post_init__(self) -> None:
        self.command = [find_stockfish()]
        with Engine(self.command) as engine:
            self.identity = engine.identity
        self.counts = Counter(analysed=0, reused=0)

    def label(self, parts: list[Part], held_out: bool, out: Path) -> list[Part]:
        settings, relabel = self.config.settings(held_out), self.config.relabel
        store = LabelStore.open(self.stores, self.identity, settings)
        files = [part.verified() for part in parts]
        workers = self.executor.workers
        task_size = _task_size(sum(part.rows for part in parts), settings.rough_seconds(), workers)
        with spill_folder(self.work) as spill:
            missing, labels = spill / "missing.parquet", spill / "labels.parquet"
            # One run at a time fills a store, so two runs that want the same position never both pay for it.
            with locked(store.folder):
                distinct, count = find_missing(store, files, relabel, task_size, missing)
                self.counts.update(analysed=count, reused=distinct - count)
                if not distinct:
                    return [part.link(out, part.name) for part in parts]
                indices = range(-(-count // task_size))
                analyses = [_Analysis(missing, index, store, self.command, settings, workers) for index in indices]
                self.executor.map(_run_analysis, analyses, f"Analysing {count:,} positions")
                store.compact()
                find_labels(store, files, relabel, labels)
            rewrites = [_Rewrite(i, part, out, self.work, labels, relabel) for i, part in enumerate(parts)]
            return self.executor.map(_rewrite, rewrites, "Attaching labels")


def annotate(
    source: Manifest, out: Path, config: AnnotateConfig, executor: Executor, work: Path, stores: Path
) -> dict[str, Any]:
    """Write the rows of `source` with their labels to `out`, and return the report.

    `analysed` and `reused` count distinct positions. The output is the same from a cold or a warm store.
    """
    counts = Counter(analysed=0, reused=0)
    details: dict[str, Any] = {"annotate": config.name}
    if isinstance(config, StockfishConfig):
        labeller = _EngineLabeller(config, executor, stores, work)
        groups = {False: source.parts("train"), True: source.parts("validation") + source.parts("test")}
        parts = [part for held_out, group in groups.items() if group for part in labeller.label(group, held_out, out)]
        counts = labeller.counts
        details |= {"engine": labeller.identity, "settings": vars(config)}
    elif config.name == "pgn_evals":
        if not any(read_part(part, ["pgn_score"])["pgn_score"].null_count < part.rows for part in source.all_parts):
            raise InputError("annotate=pgn_evals found no [%eval] in the sample; use annotate=stockfish or none")
        rewrites = [_Rewrite(index, part, out, work, None) for index, part in enumerate(source.all_parts)]
        parts = executor.map(_rewrite, rewrites, "Attaching labels")
    else:
        parts = [part.link(out, part.name) for part in source.all_parts]
    write_manifest(out, "positions", parts, {**source.details, "labels": details})
    rows = sum(part.rows for part in parts)
    return {"rows_in": rows, "rows_out": rows, "dropped": {}, **counts}
