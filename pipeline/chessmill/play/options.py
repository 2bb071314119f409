"""Converting the `KEY=VALUE` options in a player's description from text to typed values.

A player or search class declares its options simply as the arguments of its constructor.
"""

import inspect
import math
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from chessmill.errors import ConfigError, require, require_choice

_Number = TypeVar("_Number", int, float)
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def read_number(key: str, text: str, kind: type[_Number], above: float = -math.inf) -> _Number:
    """Convert an option to a finite `int` or `float` that is greater than `above`, or raise `ConfigError`."""
    if kind is int:
        wanted = "a whole number" + (f" from {above + 1:g} up" if above > -math.inf else "")
    else:
        wanted = "a number" + (f" above {above:g}" if above > -math.inf else "")
    message = f"the player's {key} is {text!r}; write {wanted}"
    try:
        number = kind(text)
    except ValueError:
        raise ConfigError(message) from None
    require(above < number < math.inf, message)
    return number


def take_number(options: dict[str, str], key: str, kind: type[_Number], above: float = 0) -> _Number | None:
    """Remove a numeric option from `options` and return its value, or None if it was not given."""
    return read_number(key, options.pop(key), kind, above) if key in options else None


def read_flag(key: str, text: str) -> bool:
    """Convert `true` or `false`, in any case, or raise `ConfigError`."""
    require_choice(key, text.lower(), ("true", "false"))
    return text.lower() == "true"


def declared_options(cls: type) -> dict[str, inspect.Parameter]:
    """Return the constructor arguments of a class that can be given by name."""
    return {key: one for key, one in inspect.signature(cls).parameters.items() if one.kind in _NAMED}


def _converted(text: str, parameter: inspect.Parameter) -> object:
    """Convert an option to its argument's annotated type, or else to the type of its default."""
    annotation = type(parameter.default) if parameter.annotation is parameter.empty else parameter.annotation
    # Types are compared by name, because `from __future__ import annotations` leaves them as text.
    if isinstance(annotation, str):
        names = [name.strip().rpartition(".")[2] for name in annotation.split("|")]
    else:
        names = [getattr(one, "__name__", "") for one in typing.get_args(annotation) or [annotation]]
    if "bool" in names:
        return read_flag(parameter.name, text)
    if "float" in names:
        return read_number(parameter.name, text, float)
    if "int" in names:
        return read_number(parameter.name, text, int, above=-1 if parameter.name == "seed" else -math.inf)
    return Path(text) if "Path" in names else text


def constructor_arguments(cls: type, options: Mapping[str, str], owner: str, others: Sequence[str]) -> dict[str, Any]:
    """Convert options to the keyword arguments of a class's constructor.

    Args:
        cls: The class of a player or a search.
        options: The options as the user typed them.
        owner: What error messages call the player.
        others: The options that the caller has handled, which error messages also list.

    Raises:
        ConfigError: An option is unknown, has the wrong type, or is required and missing.
    """
    declared = declared_options(cls)
    for key in options:
        require(key in declared, f"{owner} has no option {key!r}; it takes {', '.join([*others, *declared])}")
    for key, parameter in declared.items():
        is_optional = parameter.default is not parameter.empty
        require(is_optional or key in options, f"{owner} needs the option {key}; add ,{key}=VALUE")
    return {key: _converted(text, declared[key]) for key, text in options.items()}
