"""Checking a run's recorded settings against those that its model was really trained with.

Earlier releases could record a run under the wrong settings, if `params.yaml` was rewritten while it trained. The
model folder keeps its own copy of them: `config.json` has the `model` and `encoding` sections, and the card `train`.
"""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import yaml

from chessmill.runtime.pages import as_text
from chessmill.tracking.cache import Cache
from chessmill.tracking.runs import Run

_CARD_SETTINGS = re.compile(r"^## Provenance\s+```yaml\n(.*?)```", re.MULTILINE | re.DOTALL)
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, yaml.YAMLError)


def _models_own_settings(cache: Cache, run: Run) -> dict[str, dict[str, Any]]:
    """The sections that the model's files state. There are none if the model is not in the local DVC cache."""
    files = cache.listing(run.hashes["train"])
    sections: dict[str, dict[str, Any]] = {}
    with suppress(*_UNREADABLE):
        config = json.loads(cache.path(files["config.json"]).read_bytes())
        sections |= {section: dict(config[section]) for section in ("model", "encoding")}
    with suppress(*_UNREADABLE):
        card = cache.path(files["README.md"]).read_text("utf-8")
        sections["train"] = dict(yaml.safe_load(_CARD_SETTINGS.findall(card)[0])["train"])
    return sections


def _agree(run: Run, section: str, key: str, own: Any) -> bool:
    if key not in run.params[section]:  # an older project's config lacks newer settings
        return True
    recorded = run.params[section][key]
    if section != "train" and recorded is None:  # a preset filled it
        return True
    if (section, key) == ("model", "size") and run.params["train"].get("init_from"):  # the base decided it
        return True
    if isinstance(recorded, str) and isinstance(own, str):
        if key == "_target_":  # a class can be named through a module that imports it
            return recorded.rpartition(".")[2] == own.rpartition(".")[2]
        return own in (recorded, PurePath(recorded).name)  # a card leaves out the folders of a path
    return bool(recorded == own)


def check_settings(cache: Cache, run: Run) -> tuple[Run, str | None]:
    """Compare a run's recorded settings with its model's own.

    Returns:
        The run and None if they agree. Otherwise the run with the model's settings, and a warning that names them.
    """
    params = dict(run.params)
    conflicts = []
    for section, settings in _models_own_settings(cache, run).items():
        for key, own in settings.items():
            if not _agree(run, section, key, own):
                conflicts.append(f"{section}.{key}={as_text(own)} (recorded as {as_text(params[section][key])})")
                params[section] = params[section] | {key: own}
    if not conflicts:
        return run, None
    return replace(run, params=params), (
        f"The record of {run.name} is wrong: its model was trained with {', '.join(conflicts)}, as shown here."
        f" Its other settings may be wrong too; `chessmill verify {run.name}` checks them."
    )
