"""Expanding a sweep's arguments, such as `train.lr=1e-3,3e-3`, into points: one for each combination of values."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import RangeSweep
from hydra.errors import HydraException

from chessmill.errors import ConfigError, require
from chessmill.project.folder import Project

_MOST_POINTS = 10_000


@dataclass(frozen=True)
class Point:
    """One combination of a sweep's values."""

    overrides: list[str]  # all of its overrides, as `chessmill run` takes them
    swept: list[str]  # only those that differ between the points


def _count_in_decimals(span: RangeSweep) -> None:
    """Make a range count in decimals. With floats, `range(0,0.9,0.3)` would end with an extra 0.8999999999999999."""
    for name in ("start", "stop", "step"):
        if isinstance(value := getattr(span, name), float):
            setattr(span, name, Decimal(repr(value)))


def _axis(parser: OverridesParser, text: str) -> tuple[str, list[str]]:
    """Return the key of one argument, and an override for each of its values."""
    try:
        [override] = parser.parse_overrides([text])
    except HydraException as error:
        raise ConfigError(
            f"cannot read {text!r}; write KEY=A,B or 'KEY=range(0,3)', and quote odd text:"
            " 'source.paths=[\"my games.pgn\"]'"
        ) from error
    key = override.get_key_element()
    if not override.is_sweep_override():
        return key, [text]
    require(override.is_discrete_sweep(), f"{text} has no end of values; list them, or use range(START,STOP,STEP)")
    if isinstance(span := override.value(), RangeSweep):
        _count_in_decimals(span)
    try:
        values = list(itertools.islice(override.sweep_string_iterator(), _MOST_POINTS + 1))
    except (HydraException, ValueError, ArithmeticError) as error:
        raise ConfigError(f"cannot list the values of {text}: {error}") from error
    require(values, f"{text} has no values")
    return key, [f"{key}={value}" for value in values]


def expand(project: Project, arguments: Sequence[str]) -> list[Point]:
    """Return a point for every combination of the arguments' values. The last argument changes fastest.

    Raises:
        ConfigError: An argument is not in Hydra's grammar, repeats a key, or gives no values or too many.
    """
    axes: dict[str, list[str]] = {}
    with initialize_config_dir(str(project.root.resolve() / "conf"), version_base=None):
        parser = OverridesParser.create(GlobalHydra.instance().config_loader())
        for text in arguments:
            key, overrides = _axis(parser, text)
            require(key not in axes, f"{key} is given twice; give its values once, as {key}=A,B")
            axes[key] = overrides
    require(
        math.prod(map(len, axes.values())) <= _MOST_POINTS,
        f"that is more than {_MOST_POINTS:,} points; give fewer values",
    )
    varies = [len(axis) > 1 for axis in axes.values()]
    return [
        Point(list(chosen), list(itertools.compress(chosen, varies))) for chosen in itertools.product(*axes.values())
    ]
