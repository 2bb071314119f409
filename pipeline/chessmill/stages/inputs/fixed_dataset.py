"""Another run's dataset, which `evaluate.dataset` names so that several runs are scored on the same test split."""

from chessmill.errors import require
from chessmill.project.folder import Project
from chessmill.storage.manifest import Manifest, read_manifest


def fixed_dataset(project: Project, setting: str | None) -> Manifest | None:
    """Open the dataset, or return None if the run is scored on its own test split."""
    if not setting or setting == "none":
        return None
    folder = project.input(setting)
    require(
        folder.resolve() != project.input("data/dataset").resolve(),
        "evaluate.dataset is data/dataset, which this run replaces; copy it elsewhere and name the copy",
    )
    dataset = read_manifest(folder, "dataset")
    require(dataset.rows("test"), f"evaluate.dataset is {setting}, which has no test rows")
    return dataset
