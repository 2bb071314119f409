"""Composing `params.yaml` from `conf/`, as `dvc exp run` does."""

import difflib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import yaml
from hydra import compose as hydra_compose
from hydra import initialize_config_dir
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import GrammarParseError, InterpolationResolutionError, OmegaConfBaseException

from chessmill.errors import ConfigError, UnknownSettingError, choose_from, did_you_mean
from chessmill.project.folder import Project
from chessmill.project.options import groups, options, options_with
from chessmill.project.overrides import hydra_text, implied_by, key_of
from chessmill.project.params import Params, flatten, read_params
from chessmill.project.schema import register
from chessmill.storage.files import write_text

_CLOSE_NAME = 0.75  # how alike a setting's name in another section must be, to be suggested


def _suggestion(project: Project, key: str, known: list[str]) -> str:
    """Say what the user may have meant by a key that is not among the `known` dotted keys, nor a group."""
    section, _, name = key.rpartition(".")
    if choices := options_with(project, key):
        return f"it belongs to {' or '.join(choices)}"
    if key in {one.rpartition(".")[2] for one in known}:
        return f"did you mean {' or '.join(one for one in known if one.endswith(f'.{key}'))}?"
    siblings = [one.removeprefix(f"{section}.") for one in known if one.startswith(f"{section}.")]
    if suggestion := did_you_mean(name, siblings, f"{section}."):
        return suggestion
    if not siblings and (suggestion := did_you_mean(key, known if section else groups(project))):
        return suggestion
    names = sorted({one.rpartition(".")[2] for one in known})
    if close := difflib.get_close_matches(name, names, 1, cutoff=_CLOSE_NAME):
        return f"did you mean {' or '.join(one for one in known if one.endswith(f'.{close[0]}'))}?"
    if siblings:
        return f"{section} has {', '.join(siblings)}"
    return f"write SECTION.KEY=VALUE for a key in params.yaml, or choose one of the groups {', '.join(groups(project))}"


def _explain(error: Exception, project: Project, overrides: Sequence[str]) -> str:
    """Turn one of Hydra's errors, which can run to several paragraphs, into one line that names the fix."""
    first_line = str(error).strip().splitlines()[0]
    if isinstance(error, MissingConfigException) and error.options:
        name = str(error.missing_cfg_file).rpartition("/")[2]
        return f"there is no conf/{error.missing_cfg_file}.yaml; {choose_from(name, error.options)}"
    if isinstance(error, InterpolationResolutionError | GrammarParseError):
        key = error.full_key or next((one.partition("=")[0] for one in overrides if "${" in one), "a value in conf/")
        return f"{key} has ${{...}}, which Hydra reads as another setting ({first_line}); for plain text write \\${{"
    if isinstance(error, OverrideParseException):
        example = "'source.paths=[\"my games.pgn\"]'"
        return f"cannot read the override {error.override!r}; write KEY=VALUE, and quote odd text: {example}"
    if first_line.startswith("Could not override"):
        choices = [one for one in overrides if (project.root / "conf" / one.partition("=")[0]).is_dir()]
        if len(choices) < len(overrides):
            key = first_line.split("'")[1]
            known = [one for one, _ in flatten(compose(project, choices)) if one != "conf_hash"]
            if key not in known:
                return f"{key} is not a setting; {_suggestion(project, key, known)}"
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
        overrides: Hydra overrides, such as `train.lr=0.003`. They bring what they imply; see `implied_by`.

    Raises:
        ConfigError: An override or a config file cannot be read, or names something that does not exist.
    """
    conf = project.root.resolve() / "conf"
    implied = [f"{key}={hydra_text(value)}" for key, value in implied_by(overrides).items()]
    try:
        with initialize_config_dir(str(conf), version_base=None):
            register(conf)
            composed = hydra_compose("config", [*overrides, *implied])
        OmegaConf.resolve(composed)
        return cast(Params, OmegaConf.to_container(composed, throw_on_missing=True))
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise ConfigError(_explain(error, project, overrides)) from error


@contextmanager
def blaming_experiment(project: Project, overrides: Sequence[str]) -> Iterator[None]:
    """If the block finds an unknown setting that the chosen experiment gave, and not the user, say so."""
    try:
        yield
    except UnknownSettingError as error:
        given = {key_of(one): one for one in overrides}
        experiment = given.get("experiment", "")
        its_settings = options(project, "experiment").get(experiment.partition("=")[2], {})
        owners = options_with(project, error.key)
        if error.key in given or error.key not in its_settings or not owners:
            raise
        choice = given.get(key_of(owners[0]), f"the chosen {key_of(owners[0])}")
        raise ConfigError(
            f"{experiment} sets {error.key}, an option of {' or '.join(owners)} that {choice} does not have; choose"
            f" one that has it, or copy conf/{experiment.replace('=', '/')}.yaml and take such options out"
        ) from error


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
