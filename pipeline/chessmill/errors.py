"""The errors that a user can act on. The command line prints each as one line, with no traceback."""

import difflib
import importlib.util
from collections.abc import Iterable

from chessmill import hints


class ChessmillError(Exception):
    """The base class. Its message names the cause and, where there is one, the fix."""


class ConfigError(ChessmillError):
    """A setting is unknown, of the wrong type or out of range."""


class UnknownSettingError(ConfigError):
    """A setting does not exist. `key` is its dotted name."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class InputError(ChessmillError):
    """A user's file, position or move cannot be read."""


class DamagedError(ChessmillError):
    """Something that chessmill stored is missing or no longer matches its checksum."""


class EngineError(ChessmillError):
    """A UCI engine is missing, crashed or stopped answering."""


class DownloadError(ChessmillError):
    """A server did not deliver the data that was asked for."""


class TrainingError(ChessmillError):
    """Training cannot start or go on."""

    DIVERGED = "the loss stopped being finite"  # how the message starts if the settings made the training blow up


def require(condition: object, message: str) -> None:
    """Raise `ConfigError(message)` unless `condition` holds."""
    if not condition:
        raise ConfigError(message)


def require_extra(extra: str, user: str, *modules: str) -> None:
    """Raise `ConfigError` if an optional extra is missing or too old.

    Args:
        extra: The extra's name in pyproject.toml.
        user: The feature that needs it, as the message should name it.
        *modules: Modules that must also be importable.
    """
    wanted = hints.EXTRAS[extra]
    if hints.unmet(wanted) or not all(map(importlib.util.find_spec, modules)):
        raise ConfigError(f"{user} needs the {extra} extra; {hints.pip_hint(*wanted)}")


def require_package(package: str, user: str) -> None:
    """Raise `ConfigError` if the feature `user` needs a package that is not installed and belongs to no extra."""
    if importlib.util.find_spec(package) is None:
        raise ConfigError(f"{user} needs {package}; {hints.pip_hint(package)}")


def did_you_mean(word: object, choices: Iterable[str], prefix: str = "") -> str:
    """Return a question that suggests the choice closest to a mistyped word, or "" if none is close.

    >>> did_you_mean("Cosin", ["linear", "cosine"])
    'did you mean cosine?'
    """
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).lower(), by_lower_case, 1)
    return f"did you mean {prefix}{by_lower_case[close[0]]}?" if close else ""


def choose_from(word: object, choices: Iterable[str]) -> str:
    """Return the end of a message about a word that is not among the choices: their list, and any close one."""
    choices = list(choices)
    suggestion = did_you_mean(word, choices)
    return f"choose from {', '.join(choices)}" + (f" ({suggestion})" if suggestion else "")


def require_choice(key: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise `ConfigError` unless the setting `key` is one of `choices`."""
    if value not in choices:
        raise ConfigError(f"{key} is {value!r}; {choose_from(value, choices)}")


def require_at_least(minimum: float, section: str, **values: float | None) -> None:
    """Raise `ConfigError` if one of a section's settings is under `minimum`. None always passes."""
    for key, value in values.items():
        require(value is None or value >= minimum, f"{section}.{key} is {value}; it must be {minimum} or more")
