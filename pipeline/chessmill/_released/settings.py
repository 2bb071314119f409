"""Released functions on settings that chessmill itself no longer calls."""

from collections.abc import Mapping
from typing import Any

from chessmill.errors import require_choice
from chessmill.project.params import Config, build


def build_named(classes: Mapping[str, type[Config]], section: str, values: Any) -> Config:
    """`build` for a section whose `name` picks its class."""
    name = values.get("name") if isinstance(values, Mapping) else None
    require_choice(f"{section}.name", name, tuple(classes))
    return build(classes[str(name)], section, values)
