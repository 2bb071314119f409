"""Classes that are chosen by name: a registered short name, or a dotted path such as a model's `_target_`."""

import importlib
import inspect
from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar, cast

from chessmill.errors import ConfigError

TARGET = "_target_"

Base = TypeVar("Base")


def load_class(target: object, base: type) -> Any:
    """Import the class that a dotted path names.

    Args:
        target: A path such as `my_chess.networks.Small`.
        base: The class that it must derive from, so that no other callable is ever run.

    Raises:
        ConfigError: The class cannot be imported, does not derive from `base`, or lacks a required method.
    """
    module, _, name = str(target).rpartition(".")
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise ConfigError(f"cannot load {TARGET} {target!r}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ConfigError(f"{TARGET} {target!r} is not a subclass of {base.__module__}.{base.__name__}")
    if inspect.isabstract(found):
        missing = ", ".join(sorted(found.__abstractmethods__))  # type: ignore[attr-defined]
        raise ConfigError(f"{target} must define {missing}, as every {base.__name__} does")
    return found


def target_of(instance: object) -> str:
    """Return the dotted path of an object's class."""
    return f"{type(instance).__module__}.{type(instance).__qualname__}"


def settings_of(section: Mapping[str, Any]) -> dict[str, Any]:
    """Return a section of the settings without its `_target_`."""
    return {key: value for key, value in section.items() if key != TARGET}


class Registry(Mapping[str, type[Base]], Generic[Base]):
    """The built-in implementations of an interface, by short name.

    It holds dotted paths, and imports a class only when it is asked for. An implementation that is not chosen
    therefore costs no start-up time and stays out of the stage's fingerprint.
    """

    def __init__(self, base: type, targets: Mapping[str, str]) -> None:
        self.base = base
        self.targets = dict(targets)

    def __getitem__(self, name: str) -> type[Base]:
        return self.load(self.targets[name])

    def __contains__(self, name: object) -> bool:
        return name in self.targets

    def __iter__(self) -> Iterator[str]:
        return iter(self.targets)

    def __len__(self) -> int:
        return len(self.targets)

    def load(self, name: str) -> type[Base]:
        """Return the class that has a registered name, or a user's class by its dotted path."""
        return cast(type[Base], load_class(self.targets.get(name, name), self.base))
