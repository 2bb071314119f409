"""The "Strength in detail" section of the comparison page.

Its charts and tables break each row's scores down by puzzle rating, puzzle theme, game phase and ladder opponent.
"""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from chessmill.evaluation.intervals import Rating
from chessmill.experiments.compare.curves import Chart, Line, round_ticks
from chessmill.experiments.compare.groups import Group

_SHARES = {share / 5: f"{20 * share}%" for share in range(6)}
_FEWEST = 20  # a rating band or calibration bin with fewer items is left off its chart
_PHASE_MEASURES = {
    "best_move_accuracy": "Best move",
    "played_move_accuracy": "Played move",
    "win_probability_lost": "Win probability given away",
    "value_error": "Value's distance from the label",
    "calibration_error": "Value's calibration error",
    "illegal_probability": "Probability on illegal moves",
}


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    lines: dict[str, list[str]]  # by row label, one cell per group
    is_open: bool = False  # whether the page shows it unfolded


def _band_chart(groups: Sequence[Group]) -> Chart | None:
    curves = [
        (run.name, row, [((one["from"] + one["to"]) / 2, one["accuracy"]) for one in bands if one["count"] >= _FEWEST])
        for row, group in enumerate(groups)
        for run in group.runs
        if (bands := run.reports["evaluate"].get("puzzle_bands"))
    ]
    if not (ratings := [rating for *_, curve in curves for rating, _ in curve]):
        return None
    ticks = round_ticks(min(ratings), max(ratings))

    def place(rating: float) -> float:
        return (rating - ticks[0]) / (ticks[-1] - ticks[0])

    lines = [Line(run, row, [(place(x), y) for x, y in curve]) for run, row, curve in curves if curve]
    return Chart("puzzle rating", {place(tick): f"{tick:g}" for tick in ticks}, _SHARES, lines)


def _calibration_chart(groups: Sequence[Group]) -> Chart | None:
    lines = [
        Line(run.name, row, points)
        for row, group in enumerate(groups)
        for run in group.runs
        if (bins := run.reports["evaluate"].get("calibration"))
        and (points := [(one["expected"], one["scored"]) for one in bins if one["rows"] >= _FEWEST])
    ]
    return Chart("points that the value expected", _SHARES, _SHARES, lines, diagonal=True) if lines else None


def strength_charts(groups: Sequence[Group]) -> dict[str, Chart]:
    found = {"Puzzles solved": _band_chart(groups), "Points scored in the test games": _calibration_chart(groups)}
    return {title: chart for title, chart in found.items() if chart}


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
        Table("Ratings", "For each row's first seed, with 95% intervals.", _lines(groups, _summary), is_open=True),
        Table("By game phase", "On each row's own test set; the mean over seeds.", _lines(groups, _phases)),
        Table("By puzzle theme", "The mean over seeds; in brackets, how many puzzles.", _lines(groups, _themes)),
    ]
    return [table for table in tables if table.lines]
