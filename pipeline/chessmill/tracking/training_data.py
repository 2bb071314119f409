"""Finding the dataset rows that a model was trained on.

A model's manifest records a hash of its train split, and this module looks for a dataset with that hash. The app counts
the moves played in those rows, and `chessmill evaluate` checks them for test positions.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import yaml

from chessmill.errors import ChessmillError
from chessmill.project.folder import Project
from chessmill.storage.files import digest_of, read_json
from chessmill.storage.manifest import MANIFEST, Manifest, Part, read_manifest
from chessmill.tracking.cache import Cache
from chessmill.tracking.runs import find_runs

_PROVENANCE = re.compile(r"^## Provenance\s+```yaml\n(.*?)```", re.MULTILINE | re.DOTALL)


class Provenance(NamedTuple):
    train_hash: str | None = None  # of the dataset's train split
    has_base: bool = False  # whether training started from another model, which had its own training data


def read_provenance(model_folder: Path) -> Provenance:
    """What a model was trained on. The answer is empty if that is not recorded, as for a Leela weights file."""
    with suppress(ChessmillError, OSError, LookupError, TypeError):
        record = read_manifest(model_folder, "model").details["provenance"]
        return Provenance(record["train_split"], record["base"] is not None)
    return _provenance_in_card(model_folder)


def _provenance_in_card(model_folder: Path) -> Provenance:
    """Models saved by earlier releases state their provenance only in a YAML block of their README."""
    with suppress(OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        (text,) = _PROVENANCE.findall((model_folder / "README.md").read_text("utf-8"))
        record = yaml.safe_load(text)
        return Provenance(str(record["data"]["dataset"]["train"]), "base" in record)
    return Provenance()


def _recorded(project: Project, names: Sequence[str]) -> Iterator[list[Part]]:
    """Yield the train split of each recorded run, as files in the DVC cache."""
    cache = Cache.of(project)
    for dataset in {run.hashes["shard"] for run in find_runs(project, names)[0]}:
        paths = {name: cache.path(digest) for name, digest in cache.listing(dataset).items()}
        with suppress(OSError, ValueError, KeyError):
            parts = [Part(Path(), **file) for file in read_json(paths[MANIFEST])["files"]]
            train = Manifest(Path(), "dataset", parts).parts("train")
            yield [replace(part, folder=paths[part.name].parent, name=paths[part.name].name) for part in train]


def _candidates(folders: Sequence[Path], project: Project | None, names: Sequence[str]) -> Iterator[list[Part]]:
    for folder in folders:
        with suppress(ChessmillError, OSError):
            yield read_manifest(folder, "dataset").parts("train")
    if project:
        with suppress(ChessmillError):
            yield from _recorded(project, names)


def find_train_split(
    model_dir: str, folder: Path, datasets: Sequence[Path], project: Project | None
) -> list[Part] | None:
    """Find the shards of a model's train split, or return None.

    The search covers `datasets`, the folder beside the model, the project's `data/` and its recorded runs.

    Args:
        model_dir: The model as the user named it, such as `exp:NAME`.
        folder: Where that model's files are.
        datasets: Dataset folders that the user gave.
        project: The current project, if there is one.
    """
    wanted = read_provenance(folder).train_hash
    beside = [path.parent / "dataset" for path in (folder.absolute(), folder.resolve())]
    folders = [*datasets, *beside, *([project.output("shard")] if project else [])]
    for parts in _candidates(folders, project, re.findall("^exp:(.+)", model_dir)):
        if digest_of([part.checksum for part in parts]) == wanted and all(part.path.is_file() for part in parts):
            return parts
    return None
