"""Finding the folder of a model that is named as a path, as `exp:NAME` or as `hf:OWNER/NAME`."""

import shutil
from contextlib import suppress
from pathlib import Path

from chessmill.errors import ConfigError, DamagedError, InputError
from chessmill.fingerprints.code import code_fingerprint, first_few
from chessmill.models.hub import download_model, is_on_hub
from chessmill.project.folder import Project
from chessmill.runtime.console import say
from chessmill.runtime.targets import TARGET
from chessmill.storage.files import by_rename
from chessmill.storage.manifest import read_manifest
from chessmill.storage.work import work_folder
from chessmill.tracking.cache import Cache
from chessmill.tracking.commands import dvc_get
from chessmill.tracking.runs import Run, find_run, read_files

EXPERIMENT_PREFIX = "exp:"


def is_intact(folder: Path) -> bool:
    """Whether a folder holds a whole model, with every file matching its checksum."""
    try:
        return all(part.intact() for part in read_manifest(folder, "model").all_parts)
    except (InputError, DamagedError):
        return False


def copy_recorded_model(project: Project, run: Run, folder: Path) -> None:
    """Copy a run's model to a new folder, from the DVC cache or else from the DVC remote.

    Raises:
        DamagedError: Neither has an intact copy.
    """
    cache = Cache.of(project)
    advice = f"rebuild it with `chessmill verify {run.name} --keep DIR`"
    with by_rename(folder) as partial:
        if cache.holds(run.hashes["train"]):  # this needs no DVC, which would write to the project
            for file, digest in cache.files(partial, run.hashes["train"]).items():
                file.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(cache.path(digest), file)
        elif not dvc_get(project, "data/model", run.commit, partial):
            raise DamagedError(
                f"the model of {run.name} is in neither the DVC cache nor a DVC remote; run `chessmill push {run.name}`"
                f" where it was trained, or {advice}"
            )
        if not is_intact(partial):
            raise DamagedError(f"the DVC cache's copy of the model of {run.name} is damaged; {advice}")


def recorded_run(model_dir: str | Path, project: Project) -> Run:
    """Return the run that `exp:NAME` names."""
    return find_run(project, str(model_dir).removeprefix(EXPERIMENT_PREFIX))


def _network_modules(run: Run) -> list[str]:
    return [str(run.params[section][TARGET]).rpartition(".")[0] for section in ("model", "encoding")]


def _is_users(module: str) -> bool:
    return module.partition(".")[0] != "chessmill"


def edited_modules(project: Project, run: Run) -> list[str]:
    """Return the modules of a run's architecture and encoding whose code is not the same today.

    A file that Git shows to be unchanged does not count, because an earlier release may have hashed it differently.
    """
    try:
        today = code_fingerprint(_network_modules(run))["code"]
    except ConfigError:  # one is gone or is not valid Python, which loading the model reports
        return []
    edited = []
    for module in (module for module, digest in today.items() if run.merged("code").get(module) != digest):
        paths = [f"pipeline/{module.replace('.', '/')}{ending}" for ending in (".py", "/__init__.py")]
        sources = read_files(project, [(commit, path) for commit in (run.commit, None) for path in paths])
        if not any(sources) or sources[:2] != sources[2:]:
            edited.append(module)
    return edited


def _warn_of_edits(project: Project, run: Run) -> None:
    """Warn about edits to a user's own architecture. chessmill's tests hold the built-in ones to their old answers."""
    if not any(map(_is_users, _network_modules(run))):
        return
    if edited := [*filter(_is_users, edited_modules(project, run))]:
        say(
            f"Warning: {first_few(edited)} changed after {run.name} was trained, and its model is too old to have"
            f" stored predictions, so it may answer differently now; see `git diff {run.commit or 'HEAD':.7} pipeline`"
        )


def resolve_model(model_dir: str | Path, project: Project | None = None) -> Path:
    """Return the path of a model.

    Args:
        model_dir: A path, which is returned as it is. Or `exp:NAME`, a recorded run, whose model is copied to the
            work folder once. Or `hf:OWNER/NAME`, which is downloaded from the Hugging Face Hub once.
        project: The project that recorded the run; by default the current one.

    Raises:
        ChessmillError: There is no such run, or its model is no longer stored.
    """
    if not str(model_dir).startswith(EXPERIMENT_PREFIX):
        with suppress(ConfigError):
            Project.find()  # makes `pipeline/` importable, as the model's architecture may be defined there
        return download_model(model_dir) if is_on_hub(model_dir) else Path(model_dir)
    project = project or Project.find()
    run = recorded_run(model_dir, project)
    with work_folder(project.work, "models", run.hashes["train"]) as work:
        if not is_intact(work / "model"):
            copy_recorded_model(project, run, work / "model")
    if not (work / "model" / "predictions.json").is_file():
        _warn_of_edits(project, run)
    return work / "model"
