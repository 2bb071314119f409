"""Hydra's command-line overrides, such as `train.lr=0.003`: their keys, their values and what they imply."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from chessmill.project.params import Params

STUDY_OPENINGS = "openings.enabled"

_BUDGETS = ("train.steps", "train.epochs", "train.minutes")
_PLAIN_TEXT = re.compile(r"(?!(null|true|false|inf|nan)$)[a-z_/@][a-z0-9_./:@-]*", re.IGNORECASE)


def key_of(override: str) -> str:
    """Return the key or the group that an override names.

    >>> key_of("+model.width=8"), key_of("~annotate.depth")
    ('model.width', 'annotate.depth')
    """
    return override.partition("=")[0].lstrip("+~")


def hydra_text(value: Any) -> str:
    """Write a value so that Hydra reads it back unchanged.

    >>> print(hydra_text(["a.pgn", "my games.pgn", "12", 12, None]))
    [a.pgn,'my games.pgn','12',12,null]
    """
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{hydra_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(hydra_text, value))}]"
    if not isinstance(value, str):
        return "null" if value is None else repr(value).lower()
    if _PLAIN_TEXT.fullmatch(value):
        return value
    return QuotedString(re.sub(r"(\\*)\$\{", r"\1\1\\${", value), Quote.single).with_quotes()


def implied_by(overrides: Sequence[str]) -> Params:
    """Return the settings that some overrides would have no effect without, unless they name those too.

    A budget for training replaces any other that `conf/` sets, and a setting of the openings study asks for the study.

    >>> implied_by(["train.epochs=2", "openings.seed=1"])
    {'train.minutes': None, 'openings.enabled': True}
    """
    keys = [*map(key_of, overrides)]
    implied: Params = {}
    if any(key_of(one) in _BUDGETS and not one.endswith("=null") for one in overrides):
        implied |= dict.fromkeys(_BUDGETS[1:])
    if any(key.startswith("openings.") for key in keys):
        implied[STUDY_OPENINGS] = True
    return {key: value for key, value in implied.items() if key not in keys}
