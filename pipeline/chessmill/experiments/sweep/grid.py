"""Expanding a sweep's arguments, such as `train.lr=1e-3,3e-3`, into points: one for each combination of values."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, RangeSweep
from hydra.errors import HydraException

from chessmill.errors import ConfigError, require
from chessmill.project.folder import Project

MOST_POINTS = 10_000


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


def parsed_arguments(project: Project, arguments: Sequence[str]) -> list[tuple[str, Override]]:
    """Return each argument with Hydra's reading of it. Raises `ConfigError` if one is unreadable or repeats a key."""
    parsed: dict[str, tuple[str, Override]] = {}
    with initialize_config_dir(str(project.root.resolve() / "conf"), version_base=None):
        parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    for text in arguments:
        try:
            [override] = parser.parse_overrides([text])
        except HydraException as error:
            raise ConfigError(
                f"cannot read {text!r}; write KEY=A,B or 'KEY=range(0,3)', and quote odd text:"
                " 'source.paths=[\"my games.pgn\"]'"
            ) from error
        key = override.get_key_element()
        require(key not in parsed, f"{key} is given twice; give its values once, as {key}=A,B")
        parsed[key] = text, override
    return list(parsed.values())


def listed_values(text: str, override: Override) -> list[str]:
    """Return an override for each value of one argument."""
    if not override.is_sweep_override():
        return [text]
    require(
        override.is_discrete_sweep(),
        f"{text} has no end of values; list them, use range(START,STOP,STEP), or search with --trials",
    )
    if isinstance(span := override.value(), RangeSweep):
        _count_in_decimals(span)
    try:
        values = list(itertools.islice(override.sweep_string_iterator(), MOST_POINTS + 1))
    except (HydraException, ValueError, ArithmeticError) as error:
        raise ConfigError(f"cannot list the values of {text}: {error}") from error
    require(values, f"{text} has no values")
    return [f"{override.get_key_element()}={value}" for value in values]


def expand(project: Project, arguments: Sequence[str]) -> list[Point]:
    """Return a point for every combination of the arguments' values. The last argument changes fastest.

    Raises:
        ConfigError: An argument is not in Hydra's grammar, repeats a key, or gives no values or too many.
    """
    axes = [listed_values(text, override) for text, override in parsed_arguments(project, arguments)]
    require(math.prod(map(len, axes)) <= MOST_POINTS, f"that is more than {MOST_POINTS:,} points; give fewer values")
    varies = [len(axis) > 1 for axis in axes]
    return [Point(list(chosen), list(itertools.compress(chosen, varies))) for chosen in itertools.product(*axes)]
