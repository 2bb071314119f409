"""The record of how a model was trained: its card (`README.md`) for people, and its provenance for programs.

Neither contains anything that differs between two runs of the same job, such as a time or a full path.
"""

import importlib.metadata
from dataclasses import asdict
from pathlib import PurePath
from typing import Any

import yaml

from chessmill.dataset.card import credit
from chessmill.dataset.pretrained import local_folder
from chessmill.models.hub import is_on_hub, split_name
from chessmill.storage.manifest import read_manifest
from chessmill.training.job import TrainingJob, TrainingResult

_LIBRARIES = ("chessmill", "torch", "accelerate", "numpy")


def _without_folders(value: Any) -> Any:
    """Shorten each full path in some settings to its last component. Cards get published, and paths name users."""
    if isinstance(value, dict):
        return {key: _without_folders(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_without_folders, value)]
    return PurePath(value).name if isinstance(value, str) and value.startswith(("/", "~")) else value


def _header(job: TrainingJob) -> dict[str, Any]:
    """The card's YAML header, which the Hugging Face Hub reads."""
    header = {"library_name": "chessmill", "tags": ["chess", job.family.__name__.lower()]}
    start = job.config.init_from or ""
    pretrained = getattr(job.encoding, "pretrained", None)
    if is_on_hub(start):
        header["base_model"] = split_name(start)[0]
    elif pretrained and "/" in pretrained and not job.base and not local_folder(pretrained, job.encoding.base):
        header["base_model"] = pretrained  # the Hub accepts only OWNER/NAME here
    return header


def provenance(job: TrainingJob) -> dict[str, str | None]:
    """The hashes of the train split and of the model that training started from, for the new model's manifest.

    Settings, hardware and versions are only on the card, because the manifest is part of the model's own hash.
    """
    return {
        "train_split": job.tokens.details.get("dataset", {}).get("train"),
        "base": read_manifest(job.base, "model").digest() if job.base else None,
    }


def model_card(job: TrainingJob, result: TrainingResult) -> str:
    """The Markdown text of a trained model's `README.md`."""
    kept = result.kept
    measures = [f"| {name} | {value:.4f} |" for name, value in kept.items() if "/" in name]
    record = {
        "model": asdict(job.model),
        "encoding": asdict(job.encoding),
        "train": asdict(job.config),
        **({"pace": " ".join(f"{step}:{steps}" for step, steps in result.pace)} if result.pace else {}),
        **({"base": provenance(job)["base"]} if job.base else {}),
        "data": {"train_rows": job.tokens.rows("train"), "tokens": job.tokens.digest(), **job.tokens.details},
        "ran_on": {key: getattr(result, key) for key in ("device", "precision", "processes", "threads", "compiled")},
        "versions": {library: importlib.metadata.version(library) for library in _LIBRARIES},
    }
    start = f", starting from `{_without_folders(job.config.init_from)}`" if job.base else ""
    lines = [
        "---",
        yaml.safe_dump(_header(job)) + "---",
        "",
        f"# {job.family.__name__}, {result.parameters:,} parameters",
        "",
        f"A chess network that chessmill trained on {kept['samples']:,} samples{start}.",
        credit(job.tokens.details),
        "",
        "```python",
        "from chessmill.models.model import Model",
        "",
        'model = Model.from_pretrained("path/to/this/folder")  # or hf:OWNER/NAME on the Hub',
        'model.predict(["rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"])',
        "```",
        "",
        f"| At step {kept['step']:,} of {result.history[-1]['step']:,} | |",
        "|---|--:|",
        *measures,
        "",
        "## Provenance",
        "",
        "```yaml",
        yaml.safe_dump(_without_folders(record), sort_keys=False) + "```",
    ]
    return "\n".join(lines) + "\n"
