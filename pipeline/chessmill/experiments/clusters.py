"""Getting ready to use a cluster: reading its file in `conf/cluster/`, and downloading what its jobs will need."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from chessmill.errors import ConfigError, require
from chessmill.executors.backend import BACKENDS, DEFAULT_BACKEND, BackendConfig, StageBackend
from chessmill.project.folder import Project
from chessmill.project.params import build, read_params
from chessmill.project.yaml_files import read_yaml_as_text
from chessmill.tracking.cache import Cache

_NULLS = ("", "~", "null")


@contextmanager
def _cluster_file(project: Project, name: str) -> Iterator[dict[str, Any]]:
    """Yield the values in `conf/cluster/NAME.yaml`. An error in the block is reported as an error in that file."""
    known = {path.stem: path for path in sorted((project.base / "conf" / "cluster").glob("*.yaml"))}
    require(name in known, f"there is no conf/cluster/{name}.yaml; write it, or choose from: {', '.join(known)}")
    try:
        # Every value is read as text, because YAML would otherwise read an account such as 010 as a number.
        values = read_yaml_as_text(known[name].read_bytes(), "it") or {}
        require(isinstance(values, dict), "it must hold settings, such as `partition: gpu`")
        yield {key: None if value in _NULLS else value for key, value in values.items()}
    except ConfigError as error:
        raise ConfigError(f"conf/cluster/{name}.yaml: {' '.join(str(error).split())}") from error


def _chosen_backend(values: dict[str, Any]) -> type[StageBackend[Any]]:
    name = values.get("backend", DEFAULT_BACKEND)
    require(
        isinstance(name, str) and (name in BACKENDS or "." in name),
        f"cluster.backend is {name!r}; choose from {', '.join(BACKENDS)}, or give the dotted path of your own class",
    )
    backend = BACKENDS.load(name)
    for attribute in ("title", "config_class"):
        require(hasattr(backend, attribute), f"{name} must define {attribute}, as every Backend does")
    return backend


def _lines(key: str, value: Any) -> list[str]:
    """Return the value of a setting that is a list of text. A single line needs no brackets."""
    lines = value if isinstance(value, list) else [] if value is None else [value]
    for line in lines:
        require(isinstance(line, str), f"cluster.{key} has {line!r}, which is not text; put that line in quotes")
    return lines


def _project_folders(project: Project) -> list[Path]:
    """Return the project, its work folder and its cache, under every path by which a job may reach them."""
    folders = [project.base]
    for folder in (project.work, Cache.of(project).folder):
        folder.mkdir(parents=True, exist_ok=True)
        folders += [name for name in (folder.resolve(), folder) if not any(map(name.is_relative_to, folders))]
    return list(dict.fromkeys(folders))


def backend_class(project: Project, name: str) -> type[StageBackend[Any]]:
    """Return the back end that `conf/cluster/NAME.yaml` chooses, without checking the file's other settings."""
    with _cluster_file(project, name) as values:
        return _chosen_backend(values)


def load_cluster(project: Project, name: str) -> BackendConfig:
    """Read and check `conf/cluster/NAME.yaml`.

    Returns:
        The settings, as an instance of the `config_class` of the back end that the file chooses.

    Raises:
        ConfigError: There is no such file, or it has an error.
    """
    with _cluster_file(project, name) as values:
        config_class = _chosen_backend(values).config_class
        # Lists of text bypass `build`, in which OmegaConf would try to parse a `${...}` that is meant for bash.
        list_keys = [field.name for field in dataclasses.fields(config_class) if field.type == list[str]]
        lists: dict[str, Any] = {key: _lines(key, values[key]) for key in list_keys if key in values}
        others = {key: value for key, value in values.items() if key not in lists}
        cluster = dataclasses.replace(build(config_class, "cluster", others), **lists)
    cluster.resolve_paths(project.base, partial(_project_folders, project))
    return cluster


def download_for_training(project: Project, params_file: Path) -> None:
    """Download the pretrained model that the settings in a file name, if any, because nodes may have no network."""
    from chessmill.models.prefetch import fetch_pretrained

    fetch_pretrained(read_params(params_file)["encoding"], project.base)
