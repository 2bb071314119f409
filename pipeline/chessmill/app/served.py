"""Load the models that the server offers, each with the move counts of its own training data."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from chessmill.app.counts import MoveCounts
from chessmill.errors import ConfigError, InputError
from chessmill.models.model import Model
from chessmill.play.style import load_model
from chessmill.project.folder import Project
from chessmill.storage.manifest import read_manifest
from chessmill.tracking.saved_model import resolve_model
from chessmill.tracking.training_data import find_train_split, read_provenance


@dataclass(frozen=True)
class Served:
    """One model that the server offers."""

    name: str
    model: Model
    counts: MoveCounts | str  # or a sentence on why there are none
    has_base: bool  # whether training started from another model, whose data is not counted
    lock: Lock = field(default_factory=Lock)  # one request at a time, as reading attention adds hooks to the network


@contextmanager
def open_models(model_dirs: Sequence[str], datasets: Sequence[Path] = ()) -> Iterator[list[Served]]:
    """Load models, and start counting the moves in their training data in the background.

    Args:
        model_dirs: Model folders, Leela weights files, `exp:NAME` or `hf:OWNER/NAME`.
        datasets: More places to look for training data.

    Raises:
        InputError: A model cannot be loaded, or none of the models was trained on one of `datasets`.
    """
    project = None
    with suppress(ConfigError):
        project = Project.find()
    folders = {name: resolve_model(name) for name in model_dirs}
    models = {name: load_model(folder) for name, folder in folders.items()}
    origins = {name: read_provenance(folder) for name, folder in folders.items()}
    hashes = {name: origin.train_hash for name, origin in origins.items()}
    for dataset in datasets:
        if read_manifest(dataset, "dataset").digest("train") not in hashes.values():
            raise InputError(
                f"none of these models was trained on {dataset}; give the data/dataset of the model's own run"
            )
    counts: dict[str | None, MoveCounts | str] = {None: "this model does not say what it was trained on"}
    with ExitStack() as stack:
        for name, digest in hashes.items():
            if digest is None or isinstance(counts.get(digest), MoveCounts):
                continue
            if parts := find_train_split(name, folders[name], datasets, project):
                counts[digest] = stack.enter_context(closing(MoveCounts(parts, project.work if project else None)))
            else:
                counts[digest] = "this model's training data was not found; name its data/dataset with --dataset"
        yield [Served(name, model, counts[hashes[name]], origins[name].has_base) for name, model in models.items()]
