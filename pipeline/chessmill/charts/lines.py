"""Axes and line charts as plain data, so that a page and a saved figure draw the same thing."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from matplotlib.ticker import EngFormatter, MaxNLocator

Points: TypeAlias = list[tuple[float, float]]


@dataclass(frozen=True)
class Line:
    run: str  # the line's name
    row: int  # its row in the table beside the chart, which decides the colour
    points: Points  # in a chart, as shares of the two axes from 0 to 1


@dataclass(frozen=True)
class Chart:
    x_title: str
    x_ticks: dict[float, str]  # labels by their place on the axis, from 0 to 1
    y_ticks: dict[float, str]
    lines: list[Line]
    diagonal: bool = False  # whether to draw the line y = x
    y_title: str = ""


def round_ticks(low: float, high: float) -> list[float]:
    """A few round numbers, from `low` or less to `high` or more."""
    if math.isclose(low, high, abs_tol=1e-9):
        low, high = low - (abs(low) or 1) / 20, high + (abs(high) or 1) / 20
    return [round(float(tick), 12) + 0.0 for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)]


def plain(tick: float) -> str:
    return f"{tick:g}"


def percent(tick: float) -> str:
    return f"{tick * 100:g}%"


def abbreviated(tick: float) -> str:
    """Write 20,000 as 20k."""
    return EngFormatter(sep="")(tick) if tick >= 1000 else plain(tick)


@dataclass(frozen=True)
class Axis:
    """A linear scale from one round number to another."""

    title: str
    ticks: list[float]
    label: Callable[[float], str]

    @classmethod
    def over(cls, values: Iterable[float], title: str = "", label: Callable[[float], str] = plain) -> "Axis":
        """The axis that holds all the finite `values`."""
        finite = [value for value in values if math.isfinite(value)]
        return cls(title, round_ticks(min(finite, default=0), max(finite, default=1)), label)

    def place(self, value: float) -> float:
        """Where a value lies, from 0 to 1. One beyond an end of the axis lies at that end."""
        return min(max((value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 0.0), 1.0)

    @property
    def labels(self) -> dict[float, str]:
        return {self.place(tick): self.label(tick) for tick in self.ticks}


def line_chart(x_axis: Axis, y_axis: Axis, lines: Sequence[Line], diagonal: bool = False) -> Chart:
    """Scale lines whose points are in the axes' own units to a chart."""
    scaled = [Line(one.run, one.row, [(x_axis.place(x), y_axis.place(y)) for x, y in one.points]) for one in lines]
    return Chart(x_axis.title, x_axis.labels, y_axis.labels, scaled, diagonal, y_axis.title)
