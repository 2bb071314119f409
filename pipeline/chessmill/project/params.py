"""Reading `params.yaml`, and turning its sections into checked config objects."""

import dataclasses
import difflib
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from chessmill.errors import ConfigError, require, require_choice

Params: TypeAlias = dict[str, Any]
Config = TypeVar("Config")


def read_params(path: Path) -> Params:
    try:
        params = OmegaConf.to_container(OmegaConf.load(path))
    except FileNotFoundError:
        raise ConfigError(f"{path} is missing; compose it with `chessmill compose`") from None
    except (yaml.YAMLError, OmegaConfBaseException, UnicodeDecodeError) as error:
        raise ConfigError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    require(isinstance(params, dict), f"{path} holds no settings; compose it with `chessmill compose`")
    return cast(Params, params)


def flatten(params: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting by its dotted key."""
    for key, value in params.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def select(params: Params, keys: Iterable[str]) -> Params:
    """Just the sections and settings with the given dotted keys, under those keys."""
    chosen = {}
    for key in keys:
        value: Any = params
        for name in key.split("."):
            require(
                isinstance(value, dict) and name in value,
                f"params.yaml has no {key}; run `chessmill compose`",
            )
            value = value[name]
        chosen[key] = value
    return chosen


def reject_unknown(prefix: str, keys: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(str(key), known, 1)
            hint = f"did you mean {prefix}{close[0]}?" if close else f"there are {', '.join(known)}"
            raise ConfigError(f"{prefix}{key} is not a setting; {hint}")


def build(config_class: type[Config], section: str, values: Any) -> Config:
    """A dataclass from a section's values, with their names, types and ranges checked."""
    require(isinstance(values, Mapping), f"{section} is {values!r}; it must be a section of settings")
    fields = {field.name: field for field in dataclasses.fields(config_class)}  # type: ignore[arg-type]
    reject_unknown(f"{section}.", values, fields)
    typed = OmegaConf.structured(config_class)
    for key, value in values.items():
        require(not isinstance(value, float) or math.isfinite(value), f"{section}.{key} is {value}, not a number")
        if fields[key].type == list[str] and not isinstance(value, list):
            value = [] if value is None else [value]  # one item needs no brackets
        try:
            typed[key] = value
        except OmegaConfBaseException as error:
            raise ConfigError(f"{section}.{key}: {str(error).splitlines()[0]}") from error
    # Unresolved, so that a user's `${...}` in a path or a name stays text.
    return config_class(**cast(Params, OmegaConf.to_container(typed)))


def build_named(classes: Mapping[str, type[Config]], section: str, values: Any) -> Config:
    """`build` for a section whose `name` picks its class."""
    name = values.get("name") if isinstance(values, Mapping) else None
    require_choice(f"{section}.name", name, tuple(classes))
    return build(classes[str(name)], section, values)
