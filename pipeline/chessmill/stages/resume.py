"""Resuming from a checkpoint that other code or other library versions wrote.

Training resumes by itself only if the settings, the data and the code are all the same, because only then does it
end with the weights of an unbroken run. After an upgrade or an edit, the user may still prefer the checkpoint to
starting again. This module finds such a checkpoint, says how to use it, and has the report state that it was used.
"""

import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from chessmill.errors import ChessmillError
from chessmill.fingerprints.code import describe_changes
from chessmill.project.folder import Project
from chessmill.project.params import Params, build, read_params, select
from chessmill.project.publish import PUBLISHED
from chessmill.runtime.console import say
from chessmill.storage.files import by_rename, digest_of, link_tree, read_json, write_json
from chessmill.storage.manifest import Manifest, read_manifest
from chessmill.training.config import TrainConfig

RESUME_VARIABLE = "CHESSMILL_RESUME"

_DESCRIPTION = "run.json"  # in a training run's work folder: its settings, data and fingerprint
_RESUMED = "resumed.json"  # there too, once it has taken over another run's checkpoint
_CHECKPOINTS = "checkpoints"


def _description(params: Params, tokens: Manifest, fingerprint: dict[str, Any]) -> dict[str, Any]:
    return {"params": params, "tokens": [part.checksum for part in tokens.all_parts], "fingerprint": fingerprint}


def _settings_and_data(description: dict[str, Any]) -> str:
    """Hash all but the code and versions. Settings that a release did not have yet count with their defaults."""
    params = description["params"] | {"train": asdict(build(TrainConfig, "train", description["params"]["train"]))}
    return digest_of([params, description["tokens"], description["fingerprint"].get("inputs")])


def _last_step(folder: Path) -> int:
    return max((int(path.name.removeprefix("step-")) for path in (folder / _CHECKPOINTS).glob("step-*")), default=0)


def _unfinished_twins(folder: Path, description: dict[str, Any]) -> list[Path]:
    """Find the other unfinished runs that have the same settings and data."""
    found = []
    for path in folder.parent.glob(f"*/{_DESCRIPTION}"):
        with suppress(ChessmillError, OSError, ValueError, KeyError):  # such a folder is of no use here
            is_twin = _settings_and_data(read_json(path)) == _settings_and_data(description)
            if is_twin and path.parent != folder and not (path.parent / PUBLISHED).exists():
                found.append(path.parent)
    return found


def offer_checkpoint(folder: Path, params: Params, tokens: Manifest, fingerprint: dict[str, Any]) -> list[Any]:
    """Look for a later checkpoint with the same settings and data but other code. Use it if `--resume` was given.

    Args:
        folder: This training's work folder.
        params: The `train` stage's settings.
        tokens: Its data.
        fingerprint: Its fingerprint.

    Returns:
        For the report, one entry for each such resume, with its step and what had changed.
    """
    description = _description(params, tokens, fingerprint)
    write_json(folder / _DESCRIPTION, description)
    other = max(_unfinished_twins(folder, description), key=_last_step, default=None)
    if other is not None and (step := _last_step(other)) > _last_step(folder):
        changes = describe_changes(read_json(other / _DESCRIPTION)["fingerprint"], fingerprint)
        if os.environ.get(RESUME_VARIABLE, "0") in ("", "0"):
            say(
                f"A checkpoint at step {step:,} has these settings and this data, but other code or versions"
                f" ({'; '.join(changes)}). To resume from it, stop this run and repeat the command with --resume,"
                f" or with {RESUME_VARIABLE}=1 for `dvc repro`."
            )
        else:
            earlier = read_json(other / _RESUMED) if (other / _RESUMED).is_file() else []
            write_json(folder / _RESUMED, [*earlier, {"step": step, "changes": changes}])
            with by_rename(folder / _CHECKPOINTS) as partial:
                link_tree(other / _CHECKPOINTS, partial)
    return list(read_json(folder / _RESUMED)) if (folder / _RESUMED).is_file() else []


def describe_released_checkpoints(project: Project) -> None:
    """Add the description that `offer_checkpoint` needs to a training that an earlier release left unfinished.

    Those releases kept only a hash, as the folder's name. It is rebuilt here from `params.yaml` and the fingerprint,
    so this must run before either is replaced.
    """
    with suppress(ChessmillError, OSError, ValueError, KeyError):  # then the project has no such training
        params = select(read_params(project.root / "params.yaml"), project.declared_params("train"))
        fingerprint = read_json(project.fingerprint("train"))
        tokens = read_manifest(project.output("tokenize"), "tokens")
        folder = project.work / "stages" / "train" / digest_of([params, fingerprint, [tokens.digest()]])[:24]
        if folder.is_dir() and not (folder / _DESCRIPTION).exists():
            write_json(folder / _DESCRIPTION, _description(params, tokens, fingerprint))
