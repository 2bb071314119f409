"""The "Strength in detail" section of the comparison page.

Its charts and tables break each row's scores down by puzzle rating, puzzle theme, game phase and ladder opponent.
"""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chessmill.charts.lines import Axis, Chart, Line, line_chart, percent
from chessmill.evaluation.intervals import Rating
from chessmill.experiments.compare.groups import Group

_FEWEST = 20  # a rating band or calibration bin with fewer items is left off its chart
_PHASE_MEASURES = {
    "best_move_accuracy": "Best move",
    "played_move_accuracy": "Played move",
    "win_probability_lost": "Given away",
    "value_error": "Value's distance from the label",
    "calibration_error": "Value's calibration error",
    "illegal_probability": "Probability on illegal moves",
}
_RATINGS_NOTE = (
    "For each row's first seed alone, with 95% intervals. Search says whether it looked ahead. Its puzzle rating is"
    " that of a puzzle which it would solve half of the time, and Elo against an opponent is its lead in their games."
)
_PHASES_NOTE = (
    "The mean over seeds, on each row's own test positions. The value is the network's estimate of the result, and"
    " its calibration error is the mean gap between the points that it expected and those that were scored."
)
_THEMES_NOTE = "The share solved, as the mean over seeds. The number of puzzles is in brackets."


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    lines: dict[str, list[str]]  # by row label, one cell per group
    is_open: bool = False  # whether the page shows it unfolded


def _shares(title: str) -> Axis:
    return Axis.over([0, 1], title, percent)


def _band_chart(groups: Sequence[Group]) -> Chart | None:
    lines = [
        Line(run.name, row, points)
        for row, group in enumerate(groups)
        for run in group.runs
        if (bands := run.reports["evaluate"].get("puzzle_bands"))
        and (points := [((one["from"] + one["to"]) / 2, one["accuracy"]) for one in bands if one["count"] >= _FEWEST])
    ]
    ratings = Axis.over((rating for line in lines for rating, _ in line.points), "puzzle rating")
    return line_chart(ratings, _shares("Puzzles solved"), lines) if lines else None


def _calibration_chart(groups: Sequence[Group]) -> Chart | None:
    lines = [
        Line(run.name, row, points)
        for row, group in enumerate(groups)
        for run in group.runs
        if (bins := run.reports["evaluate"].get("calibration"))
        and (points := [(one["expected"], one["scored"]) for one in bins if one["rows"] >= _FEWEST])
    ]
    axes = _shares("points that the value expected"), _shares("Points scored in the test games")
    return line_chart(*axes, lines, diagonal=True) if lines else None


def strength_charts(groups: Sequence[Group]) -> dict[str, Chart]:
    """The charts that these groups have the data for, by title."""
    return {chart.y_title: chart for chart in (_band_chart(groups), _calibration_chart(groups)) if chart}


_Reader = Callable[[Mapping[str, Any]], Iterator[tuple[str, float | str]]]


def _lines(groups: Sequence[Group], read: _Reader) -> dict[str, list[str]]:
    """A table's rows. Numbers are averaged over a group's seeds, and text is taken from its first seed."""
    found: dict[str, list[list[Any]]] = {}
    for column, group in enumerate(groups):
        for run in group.runs:
            for label, value in read(run.reports["evaluate"]):
                found.setdefault(label, [[] for _ in groups])[column].append(value)

    def cell(values: list[Any]) -> str:
        return "" if not values else values[0] if isinstance(values[0], str) else f"{statistics.fmean(values):.1%}"

    return {label: list(map(cell, cells)) for label, cells in found.items()}


def _summary(report: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if "search" in report:
        yield "Search", "yes" if report["search"] else "none"
    if rating := report.get("puzzle_rating"):
        yield "Puzzle rating", Rating(**rating).format()
    if overlap := report.get("puzzle_overlap"):
        yield "Puzzles with a position in train", f"{overlap['puzzles_in_train']:,} of {report['puzzles']:,}"
    if rating := report.get("ladder_rating"):
        yield "Ladder rating", Rating(rating["elo"], rating["low"], rating["high"]).format(signed=True)
    for level in report.get("ladder", []):
        yield f"Elo against {level['opponent']}", Rating(level["elo"], level["low"], level["high"]).format(signed=True)


def _phases(report: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    phases = report.get("test_phases", [])
    for key, title in _PHASE_MEASURES.items():
        yield from ((f"{title}, {phase['phase']}", phase[key]) for phase in phases if key in phase)


def _themes(report: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    return ((f"{one['theme']} ({one['count']:,})", one["accuracy"]) for one in report.get("puzzle_themes", []))


def strength_tables(groups: Sequence[Group]) -> list[Table]:
    tables = [
        Table("Ratings", _RATINGS_NOTE, _lines(groups, _summary), is_open=True),
        Table("By game phase", _PHASES_NOTE, _lines(groups, _phases)),
        Table("By puzzle theme", _THEMES_NOTE, _lines(groups, _themes)),
    ]
    return [table for table in tables if table.lines.keys() - {"Search"}]
