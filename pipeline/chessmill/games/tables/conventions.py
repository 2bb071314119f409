"""Deciding how to read one file's scores and results: in which unit, and from whose point of view.

The answer comes from the file's format where that is known, and otherwise from the user's settings. If neither gives
one, or if the data contradicts it, the file is refused with a message that names the setting. What was decided
without a setting is written to `notes`, which end up in the ingest report.
"""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chessmill.board.bits import BLACK
from chessmill.board.jit import Array
from chessmill.board.position import TURN
from chessmill.board.scores import NO_SCORE
from chessmill.errors import ConfigError
from chessmill.games import tags
from chessmill.games.ingest_config import IngestConfig
from chessmill.games.tables.cells import number, present, symbols
from chessmill.games.tables.contents import are_stand_ins, score_types
from chessmill.games.tables.formats import HALF_POINTS, POINTS, SIGNED, PositionFormat
from chessmill.games.tables.labelled import Labelled
from chessmill.games.tables.layout import Chunk, header_key
from chessmill.games.tables.plausibility import CLEAR_LEAD, are_whole, contradictions, material_lead, unit_objection
from chessmill.games.tables.scores import UNITS, UNREADABLE, is_centipawns, read_scores, with_counted_mates, with_mates
from chessmill.games.tables.text import excerpt

_SAMPLE_ROWS = 5000  # how many scores or results the checks look at
_CLEAR_SCORE = 100  # centipawns; a smaller score says little about who is ahead
_SMALLEST_SURE_CENTIPAWNS = 10  # whole numbers under this might be pawns after all
# By how many positions the evidence against a point of view must outweigh the evidence for it.
_MATERIAL_MARGIN, _RESULT_MARGIN, _RANK_MARGIN = 3, 8, 1

_SIDES = {"white": "White's point of view", "mover": "the point of view of the side to move"}
_OTHER_SIDE = {"white": "mover", "mover": "white"}
_OVERRIDE = "to read it as you have set it, add ingest.check_scores=false"
_SPELLED_CP = r"(?i)^cp[ (]*([+-]?\d+)\)?$"  # as UCI and python-chess write it: `cp 35`, `Cp(+35)`
_WINNERS = {"white": "1-0", "black": "0-1", "b": "0-1", "d": "1/2-1/2", "tie": "1/2-1/2"}
_WORD_RESULTS = {"loss": 0.0, "lose": 0.0, "lost": 0.0, "l": 0.0, "w": 1.0, "win": 1.0, "won": 1.0}


def _side(setting: str | None) -> str | None:
    return "mover" if setting == "side_to_move" else setting


def _numbers(column: pa.Array, grouped: bool) -> Array:
    """Return a column as float64, with NaN for each cell that is not a number."""
    values = tags.map_distinct(symbols(column), lambda text: number(text, grouped), pa.float64())
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _spread_over(rows: Array) -> Array:
    """Return at most about `_SAMPLE_ROWS` of `rows`, evenly spaced."""
    return rows[:: len(rows) // _SAMPLE_ROWS + 1]


class Conventions:
    """Reads the scores and results of one file, chunk by chunk."""

    def __init__(self, known: PositionFormat | None, config: IngestConfig, has_header: bool = True) -> None:
        self.format = known
        self.notes: list[str] = []  # each continues a sentence that starts with the file's name
        self._returned_notes = 0
        self._config = config
        self._no_header = "" if has_header else "has no header, and "
        self._point_of_view: str | None = None
        self._unit: str | None = None  # once this is set, the scores are settled
        self._w_is_white: bool | None = None  # a result `W` is a colour beside `B`, and a win beside `L`
        self._result_reading: tuple[str, tuple[float, float, float]] | None = None

    def new_notes(self) -> list[str]:
        """Return the notes that were not returned before, each once."""
        notes = list(dict.fromkeys(self.notes))
        fresh = notes[self._returned_notes :]
        self.notes = notes
        self._returned_notes = len(notes)
        return fresh

    def scores(self, chunk: Chunk, labelled: Labelled, owners: Array | None = None) -> Array:
        """Return the score of each row of `chunk` for the side to move, and set aside the positions with a bad one.

        `owners` gives each row's position in `labelled`, if a position has several rows.

        Raises:
            ConfigError: If the unit or the point of view is unknown, or contradicts the format or the data.
        """
        use_score = "score" in chunk.found and ("cp" not in chunk.found or "score" in self._config.columns)
        name = "score" if use_score else "cp"
        known = self.format if self.format and self.format.score and chunk.key(name) == self.format.score else None
        column = chunk.column(name)
        mates = chunk.column("mate")
        if known and known.no_score:
            column = pc.if_else(pc.is_in(symbols(column), pa.array(known.no_score)), None, column)
        named_centipawns = name == "cp"
        if pc.any(pc.match_substring_regex(symbols(column[:_SAMPLE_ROWS]), _SPELLED_CP)).as_py():
            column = pc.replace_substring_regex(symbols(column), _SPELLED_CP, r"\1")
            named_centipawns = True
        if name in chunk.found and (types := score_types(chunk, column)):
            is_mate = types.is_mate
            untyped = present(symbols(column)) & ~is_mate & ~types.is_other
            kinds = chunk.column(types.slot)
            labelled.reject(untyped, "bad_score", lambda at: f"the type {excerpt(kinds[at])} is not cp or mate", owners)
            distances = pc.if_else(is_mate, symbols(column), None)
            is_mate_column = chunk.found[types.slot] == chunk.found.get("mate")
            mates = distances if is_mate_column else pc.coalesce(symbols(mates), distances)
            too_long = is_mate & are_stand_ins(mates)
            labelled.reject(too_long, "bad_score", lambda at: f"{excerpt(mates[at])} is no distance to mate", owners)
            column = pc.if_else(is_mate, None, column)
            named_centipawns |= types.names_centipawns

        positions = labelled.positions if owners is None else labelled.positions[owners]
        valid = labelled.kept if owners is None else labelled.kept[owners]
        is_sample = self._unit is None
        if is_sample:
            self._settle(chunk, column, mates, known, named_centipawns, positions, valid)
        scores = read_scores(column, unit=self._unit or "centipawns")
        if known and known.mate_range:
            scores = with_counted_mates(scores, column, known.mate_range)
        scores = labelled.scores(with_mates(scores, mates), (column, mates), self._point_of_view == "white", owners)
        if is_sample and self._config.check_scores and not (known and known.ignores_settings):
            self._check_point_of_view(chunk, scores, positions, valid, owners)
        return scores

    def _settle(
        self,
        chunk: Chunk,
        column: pa.Array,
        mates: pa.Array,
        known: PositionFormat | None,
        named_centipawns: bool,
        positions: Array,
        valid: Array,
    ) -> None:
        """Choose the point of view if the chunk has scores, and the unit too if some of them are not mates."""
        spelled = read_scores(column, pawns=True)
        if (spelled == UNREADABLE).any():  # `1 250` can be read only in a unit of whole numbers
            spelled = np.where(spelled == UNREADABLE, read_scores(column), spelled)
        given = with_mates(spelled, mates)
        if not ((given != NO_SCORE) & (given != UNREADABLE)).any():
            return
        side, unit = self._stated_or_known(chunk.file, known)
        rows = _spread_over(np.flatnonzero(is_centipawns(given)))
        sample = column.take(rows)
        as_whole = _numbers(sample, grouped=pa.types.is_string(column.type))
        all_whole = are_whole(as_whole[~np.isnan(as_whole)])
        if len(rows) and named_centipawns and all_whole:
            unit = self._unit_of_whole_centipawns(unit, as_whole)

        needed = ["ingest.point_of_view to white or mover"] * (side is None)
        if unit is None and len(rows):
            needed.append(f"ingest.score_unit to one of {', '.join(UNITS)}")
        if needed:
            row = rows[0] if len(rows) else int(np.argmax(given != NO_SCORE))
            example = excerpt(column[row] if spelled[row] != NO_SCORE else mates[row])
            raise ConfigError(
                f"{chunk.file} {self._no_header}does not say how to read its scores, such as {example} on line"
                f" {chunk.lines[row]}; set {' and '.join(needed)}"
            )
        self._point_of_view = side
        if not (len(rows) and unit and side):
            return
        self._unit = unit
        if known:
            others = f" (set ingest.score_unit={known.units[1]} if they are not)" if len(known.units) == 2 else ""
            others *= self._config.score_unit is None
            self.notes.append(f"is {known.name}: its scores are read as {unit}{others}, from {_SIDES[side]}")
        if self._config.check_scores and not (known and known.ignores_settings):
            numbers = as_whole if UNITS[unit].whole and all_whole else _numbers(sample, grouped=False)
            usable = valid[rows] & np.isfinite(numbers)
            if usable.any() and (odd := unit_objection(unit, numbers[usable], material_lead(positions[rows[usable]]))):
                raise ConfigError(
                    f"the scores in {chunk.file} do not look like {unit}, because {odd[0]};"
                    f" set ingest.score_unit to {odd[1]}, or, {_OVERRIDE}"
                )

    def _stated_or_known(self, file: str, known: PositionFormat | None) -> tuple[str | None, str | None]:
        """Return the point of view and the unit that the settings or the format give."""
        side = _side(self._config.point_of_view)
        unit = self._config.score_unit
        if known is None:
            return side, unit
        if known.ignores_settings:
            return known.points_of_view[0], known.units[0]
        for key, stated, allowed in (("point_of_view", side, known.points_of_view), ("score_unit", unit, known.units)):
            if stated and stated not in allowed and self._config.check_scores:
                raise ConfigError(
                    f"{file} is {known.name}, whose scores are {known.units[0]} from"
                    f" {_SIDES[known.points_of_view[0]]}, but ingest.{key} is {stated}; unset it, or, {_OVERRIDE}"
                )
        return side or known.points_of_view[0], unit or known.units[0]

    def _unit_of_whole_centipawns(self, unit: str | None, numbers: Array) -> str | None:
        """Return the unit of whole numbers that the file calls centipawns. A setting may be for another file."""
        if unit and UNITS[unit].whole:
            return unit
        if unit and not (self._config.check_scores and np.nanmax(np.abs(numbers)) >= _SMALLEST_SURE_CENTIPAWNS):
            return unit
        instead = f", not as {unit}" if unit else ""
        self.notes.append(f"has whole numbers that it calls centipawns, so they are read as such{instead}")
        return "centipawns"

    def _check_point_of_view(
        self, chunk: Chunk, scores: Array, positions: Array, valid: Array, owners: Array | None
    ) -> None:
        """Compare the scores with the material balance, and with the order of ranked moves."""
        firsts = np.arange(len(scores)) if owners is None else np.flatnonzero(np.diff(owners, prepend=-1))
        rows = _spread_over(firsts[(valid & is_centipawns(scores))[firsts]])
        leads = material_lead(positions[rows])
        clear = (np.abs(leads) >= CLEAR_LEAD) & (np.abs(scores[rows]) >= _CLEAR_SCORE)
        evidence = [("the material balance", rows, leads * scores[rows] * clear, _MATERIAL_MARGIN)]
        if owners is not None and "rank" in chunk.found and len(firsts):
            lasts = np.append(firsts[1:], len(scores)) - 1
            scored = valid[firsts] & (scores[firsts] != NO_SCORE) & (scores[lasts] != NO_SCORE)
            drop = scores[firsts].astype(np.int64) - scores[lasts]
            evidence.append(("the order of the ranked moves", firsts, drop * scored, _RANK_MARGIN))
        for what, some, agreement, margin in evidence:
            if self._point_of_view and (found := contradictions(agreement, positions[some, TURN], margin)):
                raise ConfigError(
                    f"read from {_SIDES[self._point_of_view]}, the scores in {chunk.file} contradict {what} in"
                    f" {found[0]:,} of {found[1]:,} positions with Black to move; set"
                    f" ingest.point_of_view={_OTHER_SIDE[self._point_of_view]}{self._how_to_insist()}"
                )

    def _how_to_insist(self) -> str:
        """Return the end of a message that suggests another point of view, which a known format would refuse too."""
        return " and ingest.check_scores=false" if self.format else f", or, {_OVERRIDE}"

    def results(self, chunk: Chunk, labelled: Labelled, needed: bool) -> pa.Array:
        """Return each position's game result as PGN writes it.

        Args:
            chunk: One row per position.
            labelled: The positions.
            needed: Whether results are the file's only labels, or the user has named their column. If so, a position
                with an unreadable result is set aside. If not, its result is left empty, and `notes` says so.

        Raises:
            ConfigError: If results are numbers whose point of view contradicts the data, or is needed and unknown.
        """
        cells = symbols(pc.utf8_trim(symbols(chunk.column("result")), '[]"'))
        keys = tags.map_distinct(cells, header_key, pa.string())
        distinct = set(keys.unique().to_pylist())
        if self._w_is_white is None and distinct & {"w", "b", "l"}:
            self._w_is_white = "l" not in distinct and ("b" in distinct or chunk.key("result") == "winner")
        keys = tags.map_distinct(keys, lambda key: "white" if key == "w" and self._w_is_white else key, pa.string())
        results = pc.coalesce(tags.results(cells), tags.map_distinct(keys, _WINNERS.get, pa.string()))
        numbers = _numbers(cells, grouped=False)
        words = tags.map_distinct(keys, lambda key: _WORD_RESULTS.get(key, math.nan), pa.float64())
        points = np.array(words.to_numpy(zero_copy_only=False))
        relative = np.flatnonzero(np.isin(numbers, POINTS + SIGNED + HALF_POINTS) | ~np.isnan(points))
        column = excerpt(chunk.name("result"))
        if relative.size and not needed and self._result_side() is None:
            self.notes.append(
                f"does not say whose results its column {column} holds, so they are left out; to read them, set"
                " ingest.result_point_of_view to white or mover"
            )
            return pa.nulls(len(cells), pa.string())  # its draws alone would be a biased sample
        if relative.size:
            is_sample = self._result_reading is None
            self._result_reading = self._result_reading or self._settle_results(chunk, numbers, int(relative[0]))
            side, scale = self._result_reading
            for written, meant in zip(scale, POINTS, strict=True):
                points[numbers == written] = meant
            black = labelled.positions[:, TURN] == BLACK
            whites_points = np.where(black & (side == "mover"), 1 - points, points)
            if is_sample and self._config.check_scores:
                self._check_results(chunk.file, np.where(black, 1 - whites_points, whites_points), labelled, side)
            index = pa.array(np.nan_to_num(2 * whites_points).astype(np.int8), mask=np.isnan(points))
            results = pc.coalesce(results, pa.array(["0-1", "1/2-1/2", "1-0"]).take(index))
        unread = present(cells) & ~present(results)
        if not needed:
            if unread.any():
                self.notes.append(f"has cells in its column {column} that are no results; those are left out")
            return results
        fix = "write 1-0, 0-1 or 1/2-1/2, or ignore the column with ingest.columns.result=''"
        labelled.reject(unread, "bad_result", lambda at: f"{excerpt(cells[at])} is no result; {fix}")
        return results

    def _result_side(self) -> str | None:
        """Return the point of view of results that the settings or the format give."""
        return _side(self._config.result_point_of_view) or (self.format.result_point_of_view if self.format else None)

    def _settle_results(self, chunk: Chunk, numbers: Array, row: int) -> tuple[str, tuple[float, float, float]]:
        """Return the point of view of results that are numbers, and the numbers for a loss, a draw and a win."""
        known = self.format
        side = self._result_side()
        if side is None:
            raise ConfigError(
                f"{chunk.file} {self._no_header}does not say whose result {excerpt(chunk.column('result')[row])} on"
                f" line {chunk.lines[row]} is; set ingest.result_point_of_view to white or mover, or ignore the column"
                " with ingest.columns.result=''"
            )
        if known and known.result_point_of_view not in (None, side) and self._config.check_scores:
            raise ConfigError(
                f"{chunk.file} is {known.name}, whose results are from {_SIDES[_OTHER_SIDE[side]]}, but"
                f" ingest.result_point_of_view is {side}; unset it, or, {_OVERRIDE}"
            )
        best_fit = max((POINTS, SIGNED, HALF_POINTS), key=lambda scale: np.isin(numbers, scale).sum())
        scale = (known.result_scale if known else None) or best_fit
        if not np.isnan(numbers).all():
            reading = "{:g} for a loss, {:g} for a draw and {:g} for a win".format(*scale)
            what = f"is {known.name}: its results are" if known and known.result_scale else "has results that are"
            self.notes.append(f"{what} read as {reading}, from {_SIDES[side]}")
        return side, scale

    def _check_results(self, file: str, points: Array, labelled: Labelled, side: str) -> None:
        """Compare the points that the side to move went on to score with the material balance."""
        rows = _spread_over(np.flatnonzero(labelled.kept & ~np.isnan(points)))
        leads = material_lead(labelled.positions[rows])
        agreement = leads * (points[rows] - 0.5) * (np.abs(leads) >= CLEAR_LEAD)
        if found := contradictions(agreement, labelled.positions[rows, TURN], _RESULT_MARGIN):
            raise ConfigError(
                f"read from {_SIDES[side]}, the results in {file} contradict the material balance in {found[0]:,} of"
                f" {found[1]:,} positions with Black to move; set ingest.result_point_of_view={_OTHER_SIDE[side]}"
                f"{self._how_to_insist()}"
            )
