"""Reading `conf/cluster/`."""

import dataclasses
from pathlib import Path
from typing import Any

import yaml

from chessmill.errors import ConfigError, require
from chessmill.executors.cluster_config import ClusterConfig
from chessmill.project.folder import Project
from chessmill.project.params import build
from chessmill.tracking.cache import Cache

_LISTS = ("setup", "image_options", "options")
_NULLS = ("", "~", "null")


def _lines(key: str, value: Any) -> list[str]:
    lines = value if isinstance(value, list) else [] if value is None else [value]
    for line in lines:
        require(isinstance(line, str), f"cluster.{key} has {line!r}, which is not text; put that line in quotes")
    return lines


def _mount(folder: Path) -> str:
    """An option that shows a folder inside the image. Unlike `--bind`, it takes any name."""
    quoted = str(folder).replace('"', '""')
    return f'--mount=type=bind,"source={quoted}","destination={quoted}"'


def _shown_folders(project: Project) -> list[Path]:
    """The project, its work folder and its cache, by every name that a job may use."""
    folders = [project.base]
    for folder in (project.work, Cache.of(project).folder):
        folder.mkdir(parents=True, exist_ok=True)
        folders += [name for name in (folder.resolve(), folder) if not any(map(name.is_relative_to, folders))]
    return list(dict.fromkeys(folders))


def _read(path: Path) -> ClusterConfig:
    # Every value is read as text, as YAML would take the time 4:00:00 for 14400 and the account 010 for 8.
    values = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    require(isinstance(values, dict), "it must hold settings, such as `partition: gpu`")
    values = {key: None if value in _NULLS else value for key, value in values.items()}
    lists: dict[str, Any] = {key: _lines(key, values.pop(key, None)) for key in _LISTS}  # `${...}` is for bash
    return dataclasses.replace(build(ClusterConfig, "cluster", values), **lists)


def load_cluster(project: Project, name: str) -> ClusterConfig:
    """`conf/cluster/NAME.yaml`, checked. An image gets its full path, and sees the project's folders."""
    known = {path.stem: path for path in sorted((project.base / "conf" / "cluster").glob("*.yaml"))}
    require(name in known, f"there is no conf/cluster/{name}.yaml; write it, or choose from: {', '.join(known)}")
    try:
        cluster = _read(known[name])
    except (ConfigError, yaml.YAMLError) as error:
        raise ConfigError(f"conf/cluster/{name}.yaml: {' '.join(str(error).split())}") from error
    if cluster.image is not None:
        image = project.input(cluster.image)
        require(image.exists(), f"there is no image {image}; build it from chessmill's chessmill.def")
        cluster.image = str(image)
        cluster.image_options += map(_mount, _shown_folders(project))
    return cluster
