"""The two teachers that run nothing: `annotate=none` and `annotate=pgn_evals`."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.scores import NO_SCORE, cp_and_mate
from chessmill.errors import InputError
from chessmill.fingerprints.dependencies import Dependencies, Locations
from chessmill.labels.attach import Rewrite, with_columns
from chessmill.labels.teacher import LabelContext, LabelCost, Labelled, Teacher
from chessmill.storage.manifest import Manifest
from chessmill.storage.parquet import read_part


@dataclass
class NoTeacher(Teacher):
    """Rows keep their played move, their game's result, and any label that they were imported with."""

    name: str = "none"

    def label(self, rows: Manifest, context: LabelContext) -> Labelled:
        return Labelled([shard.link(context.out, shard.name) for shard in rows.all_parts])

    def identity(self, locations: Locations) -> Dependencies:
        return Dependencies()

    def columns(self) -> frozenset[str]:
        return frozenset()

    def cost(self, held_out: bool) -> LabelCost:
        return LabelCost(0)


def _with_pgn_scores(rows: pa.Table, played_is_best: bool) -> pa.Table:
    """Label the rows that have an evaluation from their game. The others keep any label that they came with."""
    cp, mate = cp_and_mate(rows["pgn_score"].fill_null(NO_SCORE).to_numpy())
    labels = {"cp": cp, "mate": mate} | ({"best_move": rows["played_move"]} if played_is_best else {})
    scored = rows["pgn_score"].is_valid()
    return with_columns(rows, {name: pc.if_else(scored, column, rows[name]) for name, column in labels.items()})


@dataclass
class PgnEvalsTeacher(NoTeacher):
    """The evaluations in the games' own comments become the value labels."""

    needs: ClassVar[tuple[str, ...]] = ("pgn_score",)

    name: str = "pgn_evals"
    played_is_best: bool = False  # an engine played the move of each search that it scored, so that is the best move

    def label(self, rows: Manifest, context: LabelContext) -> Labelled:
        if all(read_part(shard, ["pgn_score"])["pgn_score"].null_count == shard.rows for shard in rows.all_parts):
            raise InputError("annotate=pgn_evals found no [%eval] in the sample; use annotate=stockfish or none")
        change = partial(_with_pgn_scores, played_is_best=self.played_is_best)
        rewrites = [Rewrite(shard, change, context.out, context.folder) for shard in rows.all_parts]
        return Labelled(context.executor.map(Rewrite.run, rewrites, "Attaching labels"))

    def columns(self) -> frozenset[str]:
        return frozenset(("cp", "mate", "best_move") if self.played_is_best else ("cp", "mate"))
