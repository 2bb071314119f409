"""The settings that a search may try, written as for Hydra's Optuna sweeper."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from chessmill.errors import require
from chessmill.experiments.sweep.grid import Point, listed_values, parsed_arguments
from chessmill.project.folder import Project

_DIGITS = 3  # a drawn number is rounded to so many significant digits, to be easy to read and to type


@dataclass(frozen=True)
class Dimension:
    """One searched setting. Optuna draws either a number from an interval, or an index into `listed`."""

    key: str
    distribution: BaseDistribution
    listed: Sequence[str] = ()  # an override for each value of a list or a range

    def override(self, drawn: Any) -> str:
        if self.listed:
            return self.listed[int(drawn)]
        if isinstance(self.distribution, FloatDistribution):
            drawn = min(max(float(f"{drawn:.{_DIGITS}g}"), self.distribution.low), self.distribution.high)
        return f"{self.key}={drawn}"

    def extremes(self) -> Sequence[Any]:
        """Return every choice, or both ends. If these are valid settings, the values between them should be too."""
        if isinstance(self.distribution, FloatDistribution | IntDistribution):
            return self.distribution.low, self.distribution.high
        return range(len(self.listed))


def _interval(text: str, key: str, span: IntervalSweep) -> Dimension:
    log = "log" in span.tags
    start, end = cast(tuple[float, float], (span.start, span.end))
    require(span.tags <= {"log"}, f"{text} has an unknown tag; the only one is log")
    require(-math.inf < start < end < math.inf, f"{text} must go from a lower number to a higher one")
    require(start > 0 or not log, f"{text} is on a log scale, so it must start above 0")
    if isinstance(start, int) and isinstance(end, int):
        return Dimension(key, IntDistribution(start, end, log=log))
    return Dimension(key, FloatDistribution(start, end, log=log))


def _dimension(text: str, override: Override) -> Dimension | None:
    """Return None for an argument that has only one value."""
    key = override.get_key_element()
    if isinstance(span := override.value(), IntervalSweep):
        return _interval(text, key, span)
    listed = listed_values(text, override)
    if len(listed) == 1:
        return None
    if isinstance(span, RangeSweep) and not span.shuffle:  # neighbours in a range are expected to score alike
        return Dimension(key, IntDistribution(0, len(listed) - 1), listed)
    return Dimension(key, CategoricalDistribution(range(len(listed))), listed)


@dataclass(frozen=True)
class Space:
    """A search's arguments in their order: for each one, a fixed override or a dimension."""

    arguments: list[str | Dimension]

    @classmethod
    def of(cls, project: Project, arguments: Sequence[str]) -> "Space":
        """Read the arguments. Raises `ConfigError` if one is invalid, or if none has several values."""
        parsed = parsed_arguments(project, arguments)
        space = cls([_dimension(text, override) or listed_values(text, override)[0] for text, override in parsed])
        require(space.dimensions, "--trials needs something to search, such as 'train.lr=tag(log,interval(1e-4,1e-2))'")
        return space

    @property
    def dimensions(self) -> list[Dimension]:
        return [one for one in self.arguments if isinstance(one, Dimension)]

    @property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {one.key: one.distribution for one in self.dimensions}

    def point(self, drawn: Mapping[str, Any]) -> Point:
        """Return the overrides for what Optuna has drawn."""
        overrides = [one if isinstance(one, str) else one.override(drawn[one.key]) for one in self.arguments]
        return Point(overrides, [one.override(drawn[one.key]) for one in self.dimensions])
