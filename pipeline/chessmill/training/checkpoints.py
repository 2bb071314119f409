"""Saves and loads checkpoints. Each is renamed into place once complete, and the previous one is kept as a spare."""

import logging
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from accelerate import Accelerator
from accelerate.utils import SCALER_NAME, broadcast_object_list
from safetensors import SafetensorError

from chessmill.errors import DamagedError, InputError, TrainingError
from chessmill.runtime.console import say
from chessmill.storage.files import PARTIAL_SUFFIX, files_under, remove
from chessmill.storage.group import match_folder
from chessmill.storage.manifest import Manifest, Part, read_manifest, write_manifest
from chessmill.training.job import Pace, Record

_KEPT = 2


@dataclass
class Progress:
    """How far a job has come."""

    step: int = 0  # the number of finished steps
    seconds: float = 0
    cpu_seconds: float = 0  # of the steps alone, over all threads and processes
    history: list[Record] = field(default_factory=list)
    # If the job stopped between two logged steps: each process's loss names, and their totals since the last one.
    unlogged: list[tuple[list[str], list[list[float]]]] = field(default_factory=list)
    pace: Pace = field(default_factory=list)  # of a timed run


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*"), reverse=True)


def remove_old_checkpoints(folder: Path) -> None:
    """Delete all but the newest checkpoint and its spare."""
    for old in _newest_first(folder)[_KEPT:]:
        remove(old)


def save_checkpoint(accelerator: Accelerator, folder: Path, progress: Progress) -> Path:
    """Save the state after `progress.step` steps, and return its folder. Every process must call this."""
    whole = folder / f"step-{progress.step:012d}"
    partial = folder / f".next{PARTIAL_SUFFIX}"
    logging.getLogger("accelerate.utils.other").setLevel(logging.ERROR)  # it warns about tied weights, needlessly
    try:
        accelerator.save_state(str(partial))
    except (RuntimeError, SafetensorError) as error:  # torch and safetensors do not raise OSError
        free = shutil.disk_usage(folder).free / 1e6
        raise TrainingError(f"cannot write a checkpoint in {folder} ({free:,.0f} MB free): {error}") from error
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        match_folder(files_under(partial))
        parts = [Part.of(partial, file.name, 0) for file in files_under(partial)]
        write_manifest(partial, "checkpoint", parts, asdict(progress))
        remove(whole)
        partial.replace(whole)
        remove_old_checkpoints(folder)
    accelerator.wait_for_everyone()
    return whole


def _newest_whole(folder: Path) -> Manifest | None:
    for path in _newest_first(folder):
        try:
            checkpoint = read_manifest(path, "checkpoint")
            if all(part.intact() for part in checkpoint.all_parts):
                return checkpoint
        except (DamagedError, InputError):
            pass
        say(f"The checkpoint {path} is damaged; going back to before it")
        remove(path)
    return None


def load_checkpoint(accelerator: Accelerator, folder: Path) -> Progress:
    """Restore the newest intact checkpoint, if there is one. It may come from any device and number of processes."""
    [checkpoint] = broadcast_object_list([_newest_whole(folder) if accelerator.is_main_process else None])
    if checkpoint is None:
        return Progress()
    own_copy = folder / checkpoint.folder.name  # nodes that share no disk have it under different paths
    scaler = accelerator.scaler
    if not (own_copy / SCALER_NAME).exists():  # the run began without fp16's loss scaler
        accelerator.scaler = None
    accelerator.load_state(str(own_copy))
    accelerator.scaler = scaler
    return Progress(**checkpoint.details)
