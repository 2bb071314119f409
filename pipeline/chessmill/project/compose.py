"""Composing `params.yaml` from `conf/`, as `dvc exp run` does."""

from collections.abc import Sequence
from typing import cast

import yaml
from hydra import compose as hydra_compose
from hydra import initialize_config_dir
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import GrammarParseError, InterpolationResolutionError, OmegaConfBaseException

from chessmill.errors import ConfigError
from chessmill.project.folder import Project
from chessmill.project.params import Params, flatten, read_params, reject_unknown
from chessmill.project.schema import register
from chessmill.storage.files import write_text


def _explain(error: Exception, project: Project, overrides: Sequence[str]) -> str:
    """Turn one of Hydra's errors, which can run to several paragraphs, into one line that names the fix."""
    first_line = str(error).strip().splitlines()[0]
    if isinstance(error, MissingConfigException) and error.options:
        return f"there is no conf/{error.missing_cfg_file}.yaml; choose from {', '.join(error.options)}"
    if isinstance(error, InterpolationResolutionError | GrammarParseError):
        key = error.full_key or next((one.partition("=")[0] for one in overrides if "${" in one), "a value in conf/")
        return f"{key} has ${{...}}, which Hydra reads as another setting ({first_line}); for plain text write \\${{"
    if isinstance(error, OverrideParseException):
        example = "'source.paths=[\"my games.pgn\"]'"
        return f"cannot read the override {error.override!r}; write KEY=VALUE, and quote odd text: {example}"
    if first_line.startswith("Could not override"):
        groups = [o for o in overrides if (project.root / "conf" / o.partition("=")[0]).is_dir()]
        if len(groups) < len(overrides):
            known = [key for key, _ in flatten(compose(project, groups))]
            reject_unknown("", [first_line.split("'")[1]], known)
    if first_line.startswith("Error merging override"):
        key, _, value = first_line.removeprefix("Error merging override ").partition("=")
        others = [one for one in overrides if one.partition("=")[0] != key]
        if len(others) < len(overrides) and isinstance(dict(flatten(compose(project, others))).get(key), list):
            return f"{key} takes a list; write '{key}=[{value}]'"
    cause = error.__cause__ or error.__context__
    return f"{first_line}: {str(cause).splitlines()[0]}" if cause else " ".join(str(error).split())


def compose(project: Project, overrides: Sequence[str] = ()) -> Params:
    """Compose the settings from a project's `conf/`. `stages.validate` checks their values.

    Args:
        project: The project.
        overrides: Hydra overrides, such as `train.lr=0.003`.

    Raises:
        ConfigError: An override or a config file cannot be read, or names something that does not exist.
    """
    conf = project.root.resolve() / "conf"
    try:
        with initialize_config_dir(str(conf), version_base=None):
            register(conf)
            composed = hydra_compose("config", list(overrides))
        OmegaConf.resolve(composed)
        return cast(Params, OmegaConf.to_container(composed, throw_on_missing=True))
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise ConfigError(_explain(error, project, overrides)) from error


def write_params(project: Project, params: Params) -> list[str]:
    """Replace `params.yaml`, and return a line for each value that this changed."""
    path = project.root / "params.yaml"
    try:
        before = dict(flatten(read_params(path)))
    except ConfigError:
        before = dict(flatten(params))
    write_text(path, OmegaConf.to_yaml(params))
    after = dict(flatten(params))
    return [
        f"{key}: {before.get(key, '(unset)')} -> {after.get(key, '(unset)')}"
        for key in {**after, **before}
        if before.get(key) != after.get(key) and key != "conf_hash"
    ]
