"""Finding the overrides that make today's `conf/` give a recorded run's settings, for `--from` and `chessmill show`.

A run records its settings but not its command, and `conf/` may have changed since. So the closest experiment and the
run's source, teacher and architecture are chosen again, and every setting that still differs is overridden.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from chessmill.errors import ConfigError, require
from chessmill.project.compose import compose
from chessmill.project.folder import Project
from chessmill.project.options import options
from chessmill.project.overrides import hydra_text, implied_by, key_of
from chessmill.project.params import Params, flatten
from chessmill.project.schema import SECTIONS
from chessmill.runtime.targets import TARGET

# The groups whose files choose a class, and the sections that each fills.
_SECTIONS_OF = {"source": ("source",), "annotate": ("annotate",), "model": ("model", "encoding")}
UNSET = "(unset)"


def _complete(params: Params) -> Params:
    """A run's settings by dotted key. A typed setting that its release did not have yet gets its default."""
    defaults = {section: asdict(config_class()) for section, config_class in SECTIONS.items() if config_class}
    return {key: value for key, value in (*flatten(defaults), *flatten(params)) if key != "conf_hash"}


def _chosen_class(settings: Params, group: str) -> Any:
    return settings.get(f"{group}.{TARGET}") or settings.get(f"{group}.name")


def _likeness(settings: Params, wanted: Params) -> int:
    return sum(1 if wanted.get(key, UNSET) == value else -1 for key, value in settings.items())


def _group_choices(project: Project, wanted: Params, base: list[str]) -> list[str]:
    """Choose another source, teacher or architecture wherever the overrides `base` do not give the wanted one."""
    composed = _complete(compose(project, base))
    choices = []
    for group in _SECTIONS_OF:
        chosen = _chosen_class(wanted, group)
        files = {
            name: found for name, found in options(project, group).items() if _chosen_class(found, group) == chosen
        }
        if files and _chosen_class(composed, group) != chosen:
            choices.append(f"{group}={max(files, key=lambda name: _likeness(files[name], wanted))}")
    return [*base, *choices]


def _differences(project: Project, wanted: Params, overrides: list[str]) -> dict[str, tuple[Any, Any]]:
    composed = _complete(compose(project, overrides))
    pairs = {key: (composed.get(key, UNSET), wanted.get(key, UNSET)) for key in composed | wanted}
    # A null setting that the run lacks is a later release's, and switched off. Hydra could not delete it either.
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1] and pair != (None, UNSET)}


def _with_settings(project: Project, wanted: Params, choices: list[str]) -> list[str]:
    """Add an override for each setting that some choices of groups leave different from the wanted one."""
    overrides = list(choices)
    for _ in range(2):  # an override may imply another setting, or be interpolated into one
        for key, (ours, theirs) in _differences(project, wanted, overrides).items():
            prefix = "+" if ours is UNSET else ""
            overrides.append(f"~{key}" if theirs is UNSET else f"{prefix}{key}={hydra_text(theirs)}")
    return overrides


def differences_from_defaults(project: Project, params: Params) -> tuple[list[str], dict[str, tuple[Any, Any]]]:
    """Compare a run's settings with those of a plain `chessmill run`.

    Returns:
        The groups that it chose differently, such as `model=gpt2`. Then, by dotted key, the default under those
        choices and the run's value of every setting that differs. A setting that one side lacks is `UNSET` there.
    """
    wanted = _complete(params)
    choices = _group_choices(project, wanted, [])
    return choices, _differences(project, wanted, choices)


def overrides_for(project: Project, params: Params) -> list[str]:
    """Return a short list of overrides with which the project's `conf/` composes to a run's settings."""
    wanted = _complete(params)
    found = [_with_settings(project, wanted, _group_choices(project, wanted, []))]
    experiments = options(project, "experiment")
    if found[0] and experiments:
        closest = max(experiments, key=lambda name: _likeness(experiments[name], wanted))
        with suppress(ConfigError):  # it cannot be composed by itself
            found.append(_with_settings(project, wanted, _group_choices(project, wanted, [f"experiment={closest}"])))
    return min(found, key=len)


def inherit(project: Project, params: Params, overrides: Sequence[str]) -> list[str]:
    """Return the overrides for a run that starts from another run's settings, and then applies its own `overrides`.

    Choosing a source, a teacher or an architecture replaces the earlier run's settings for it.

    Raises:
        ConfigError: `overrides` choose an experiment, which would be a second starting point.
    """
    named = {*map(key_of, overrides), *implied_by(overrides)}
    require("experiment" not in named, "--from and experiment= both say where the settings start; give only one")
    replaced = {section for group in named & _SECTIONS_OF.keys() for section in _SECTIONS_OF[group]}
    inherited = [
        one
        for one in overrides_for(project, params)
        if key_of(one) not in named and key_of(one).partition(".")[0] not in replaced
    ]
    return [*inherited, *overrides]
