"""`exp:NAME` as a model folder."""

from contextlib import suppress
from pathlib import Path

from chessmill.errors import ConfigError, DamagedError, InputError
from chessmill.models.hub import download_model, is_on_hub
from chessmill.project.folder import Project
from chessmill.storage.files import by_rename
from chessmill.storage.manifest import read_manifest
from chessmill.storage.work import work_folder
from chessmill.tracking.runs import Run, find_run

_PREFIX = "exp:"


def is_intact(folder: Path) -> bool:
    try:
        return all(part.intact() for part in read_manifest(folder, "model").all_parts)
    except (InputError, DamagedError):
        return False


def _copy_from_dvc(project: Project, run: Run, folder: Path) -> None:
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException
    from dvc_data.index.index import DataIndexDirError

    try:
        DVCFileSystem(str(project.root), rev=run.commit).get("data/model", str(folder), recursive=True)
    except (DvcException, DataIndexDirError, FileNotFoundError) as error:
        raise DamagedError(
            f"the model of {run.name} is in neither the DVC cache nor a DVC remote; push it from where it was"
            f" trained, or rebuild it with `chessmill verify {run.name} --keep DIR`"
        ) from error


def resolve_model(model_dir: str | Path, project: Project | None = None) -> Path:
    """The folder that a MODEL_DIR means: a path as it is, and `exp:NAME` as the model of a recorded run.

    That model is copied once, from the DVC cache or else the DVC remote, to the work folder of `project`, by default
    the current one. `hf:OWNER/NAME` is downloaded once from the Hugging Face Hub.
    """
    if not str(model_dir).startswith(_PREFIX):
        with suppress(ConfigError):
            Project.find()  # the model's family may be a module of the current project
        return download_model(model_dir) if is_on_hub(model_dir) else Path(model_dir)
    project = project or Project.find()
    run = find_run(project, str(model_dir).removeprefix(_PREFIX))
    with work_folder(project.work, "models", run.hashes["train"]) as work:
        folder = work / "model"
        if not is_intact(folder):
            with by_rename(folder) as partial:
                _copy_from_dvc(project, run, partial)
                if not is_intact(partial):
                    raise DamagedError(
                        f"the DVC cache's copy of the model of {run.name} is damaged;"
                        f" rebuild it with `chessmill verify {run.name} --keep DIR`"
                    )
    return folder
