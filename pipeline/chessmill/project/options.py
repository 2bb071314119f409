"""Reading the files of a config group, such as `conf/model/`, without composing them. That is quick, but inexact."""

from contextlib import suppress
from pathlib import Path

from chessmill.errors import ConfigError
from chessmill.project.folder import Project
from chessmill.project.params import Params, flatten
from chessmill.project.yaml_files import read_yaml

_GLOBAL_PACKAGE = "@package _global_"  # the header of a file that sets whole dotted keys, and not those of its group


def groups(project: Project) -> list[str]:
    """Return the names of the config groups. A cluster is not a setting, so `cluster` is not one."""
    return sorted(path.name for path in (project.root / "conf").iterdir() if path.is_dir() and path.name != "cluster")


def _settings(path: Path) -> Params:
    text = path.read_text("utf-8", "replace")
    values = dict(read_yaml(text, path) or {})
    settings: Params = {}
    for entry in values.pop("defaults", []):
        if isinstance(entry, str) and (extended := path.parent / f"{entry}.yaml").is_file():
            settings |= _settings(extended)
    return settings | dict(flatten(values, "" if _GLOBAL_PACKAGE in text else f"{path.parent.name}."))


def options(project: Project, group: str) -> dict[str, Params]:
    """Return the settings that each file of a group gives, by dotted key. A file that cannot be read is left out."""
    found = {}
    for path in sorted((project.root / "conf" / group).glob("*.yaml")):
        with suppress(ConfigError, ValueError, TypeError, RecursionError):
            found[path.stem] = _settings(path)
    return found


def options_with(project: Project, key: str) -> list[str]:
    """Return the choices, such as `source=files`, that have a setting."""
    section = key.partition(".")[0]
    group = "model" if section == "encoding" else section
    return [f"{group}={name}" for name, settings in options(project, group).items() if key in settings]
