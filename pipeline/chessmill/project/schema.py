"""The typed shape of `params.yaml`, which Hydra checks overrides against. It is built from the table of stages."""

import pkgutil
from dataclasses import field, make_dataclass
from pathlib import Path
from typing import Any

from omegaconf import MISSING, OmegaConf

from chessmill.project.folder import Project
from chessmill.project.stage_table import STAGE_TABLE
from chessmill.storage.files import digest_of

# The dataclass of each section, or None where the class depends on the choice in the section's config group.
SECTIONS: dict[str, type | None] = {
    section: pkgutil.resolve_name(target) if target else None
    for spec in STAGE_TABLE.values()
    for section, target in spec.sections.items()
}
# `dvc.yaml` lists these keys for other stages, so they must exist even if a user's own config file omits them.
_REQUIRED_KEYS = {"source": {"name": "custom", "max_games": None}}


def _field(section: str, config_class: type | None) -> tuple[str, Any, Any]:
    if config_class is not None:
        return section, config_class, field(default_factory=config_class)
    if section in _REQUIRED_KEYS:
        return section, Any, field(default_factory=_REQUIRED_KEYS[section].copy)
    return section, Any, field(default=MISSING)


Schema = make_dataclass(
    "Schema",
    [*(_field(*section) for section in SECTIONS.items()), ("conf_hash", str, field(default=""))],
    namespace={"__module__": __name__},
)


def conf_hash(conf: Path) -> str:
    """Hash the files that `params.yaml` is composed from. Cluster files change no result, so they do not count."""
    files = {path.relative_to(conf).as_posix(): path for path in conf.rglob("*.yaml") if path.is_file()}
    texts = {
        name: path.read_text("utf-8", "replace")  # line ends may differ between checkouts
        for name, path in files.items()
        if not name.startswith("cluster/")
    }
    return f"conf-{digest_of(texts)[:12]}"


def register(conf: Path | None = None) -> None:
    """Register the schema and the `${conf_hash:}` resolver with Hydra.

    Args:
        conf: The folder to hash; by default the current project's. The Hydra plugin cannot derive it from its own
            path, because Hydra may import the copy in chessmill's checkout instead of the one in the project.
    """
    from hydra.core.config_store import ConfigStore

    ConfigStore.instance().store(name="schema", node=Schema)
    OmegaConf.register_new_resolver("conf_hash", lambda: conf_hash(conf or Project.find().root / "conf"), replace=True)
