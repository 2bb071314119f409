"""Reading `params.yaml`, and turning its sections into checked config objects."""

import dataclasses
import inspect
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from chessmill.errors import ConfigError, UnknownSettingError, choose_from, did_you_mean, require
from chessmill.runtime.targets import TARGET, Registry, settings_of

Params: TypeAlias = dict[str, Any]
Config = TypeVar("Config")


def read_params(path: Path) -> Params:
    """Read `params.yaml`. Raises `ConfigError` if it is missing or invalid."""
    try:
        params = OmegaConf.to_container(OmegaConf.load(path))
    except FileNotFoundError:
        raise ConfigError(f"{path} is missing; compose it with `chessmill compose`") from None
    except (yaml.YAMLError, OmegaConfBaseException, UnicodeDecodeError) as error:
        raise ConfigError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    require(isinstance(params, dict), f"{path} holds no settings; compose it with `chessmill compose`")
    return cast(Params, params)


def flatten(params: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each setting with its dotted key.

    >>> dict(flatten({"train": {"lr": 0.01}}))
    {'train.lr': 0.01}
    """
    for key, value in params.items():
        if isinstance(value, Mapping) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def select(params: Params, keys: Iterable[str]) -> Params:
    """Pick out sections and single settings by their dotted keys.

    >>> select({"train": {"lr": 0.01, "seed": 1}}, ["train.lr"])
    {'train.lr': 0.01}
    """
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


def target_module(params: Params, section: str) -> str:
    """Return the module of the class that a section's `_target_` names."""
    target = select(params, [f"{section}.{TARGET}"])[f"{section}.{TARGET}"]
    return str(target).rpartition(".")[0]


def without_tracker(params: Params) -> tuple[Params, list[str]]:
    """Take `train.tensorboard` out of a run's settings, because DVC would train again whenever it changed.

    Returns:
        The settings with it switched off, and the trackers that it asked for.
    """
    if not params.get("train", {}).get("tensorboard"):
        return params, []
    return params | {"train": params["train"] | {"tensorboard": False}}, ["tensorboard"]


def reject_unknown(prefix: str, keys: Iterable[str], known: Iterable[str]) -> None:
    """Raise `ConfigError` for the first of `keys` that is not among `known`, and suggest a close match."""
    known = list(known)
    for key in keys:
        if key not in known:
            hint = did_you_mean(key, known, prefix) or f"there are {', '.join(known)}"
            raise UnknownSettingError(f"{prefix}{key} is not a setting; {hint}", f"{prefix}{key}")


def build(config_class: type[Config], section: str, values: Any) -> Config:
    """Build a dataclass from one section of the settings.

    Raises:
        ConfigError: A key is unknown, or a value has the wrong type or is out of range.
    """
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


def chosen_target(registry: Registry[Any], section: str, values: Any) -> str:
    """Return the dotted path of the class that a section chooses: its `_target_`, or else its `name` in `registry`."""
    values = values if isinstance(values, Mapping) else {}
    if TARGET in values:
        return str(values[TARGET])
    name = str(values.get("name"))
    require(
        name in registry,
        f"{section}.name is {name!r}; {choose_from(name, registry)}, or name your own class in {section}.{TARGET}",
    )
    return registry.targets[name]


def build_chosen(registry: Registry[Config], section: str, values: Any) -> Config:
    """Build the object that a section chooses and configures, such as a source or a teacher."""
    chosen = registry.load(chosen_target(registry, section, values))
    require(
        "__dataclass_fields__" in vars(chosen) or not inspect.get_annotations(chosen),
        f"{chosen.__name__} declares settings, so it needs the decorator @dataclass",
    )
    return build(chosen, section, settings_of(values))
