"""Finding the rows that a model was trained on, by the hash that its card records."""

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
    has_base: bool = False  # training started from another model, which had data of its own


def read_provenance(model_folder: Path) -> Provenance:
    """What a model's card says, if it has one."""
    with suppress(OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
        (text,) = _PROVENANCE.findall((model_folder / "README.md").read_text("utf-8"))
        record = yaml.safe_load(text)
        return Provenance(str(record["data"]["dataset"]["train"]), "base" in record)
    return Provenance()


def _recorded(project: Project, names: Sequence[str]) -> Iterator[list[Part]]:
    """The train split of each recorded run, as files of the DVC cache."""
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
    """The files of the train split of the model that `model_dir` names and `folder` holds, if they can be found.

    They are looked for in `datasets`, beside the model, in the project's `data/` and in its recorded runs.
    """
    wanted = read_provenance(folder).train_hash
    beside = [path.parent / "dataset" for path in (folder.absolute(), folder.resolve())]
    folders = [*datasets, *beside, *([project.output("shard")] if project else [])]
    for parts in _candidates(folders, project, re.findall("^exp:(.+)", model_dir)):
        if digest_of([part.checksum for part in parts]) == wanted and all(part.path.is_file() for part in parts):
            return parts
    return None
