"""Building the architecture's class and config from the `model` section of the settings."""

from typing import Any

from chessmill.models.family import Family, FamilyConfig
from chessmill.project.params import build
from chessmill.runtime.targets import TARGET, load_class, settings_of
from chessmill.training.base import shaped_like


def build_family(section: dict[str, Any], base: Family | None = None) -> tuple[type[Family], FamilyConfig]:
    """Return the architecture's class and its config. A network that starts from `base` takes the base's shape."""
    family, settings = load_class(section[TARGET], Family), settings_of(section)
    return family, build(
        family.config_class, "model", settings if base is None else shaped_like(base, family, settings)
    )
