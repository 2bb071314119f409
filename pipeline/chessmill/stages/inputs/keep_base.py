"""Finding and checking the base model, which `train.init_from` names, and keeping a copy in the work folder.

The copy is named by its hash, so `train` and `evaluate` read exactly the bytes that their fingerprints name.
"""

from pathlib import Path

from chessmill.errors import InputError, require
from chessmill.fingerprints.code import code_fingerprint
from chessmill.models.leela import is_leela_file
from chessmill.project.folder import Project
from chessmill.project.params import Params, target_module
from chessmill.stages.inputs.base_model import INIT_FROM, kept_folder
from chessmill.stages.inputs.checked import check_once
from chessmill.stages.locations import locations_of
from chessmill.storage.files import by_rename, link_tree
from chessmill.storage.inputs import InputFile, content_hash, unchanged
from chessmill.storage.manifest import read_manifest
from chessmill.storage.work import locked, work_folder
from chessmill.tracking.saved_model import is_intact


def _check_fit(folder: Path, params: Params) -> None:
    """Raise a `ChessmillError` unless the network that the settings describe can take the base's weights."""
    from chessmill.dataset.tokenize import FITTED
    from chessmill.models.model import Model
    from chessmill.stages.settings.architecture import build_family
    from chessmill.stages.settings.encoding import build_encoding
    from chessmill.training.base import take_weights

    base = Model.from_pretrained(folder).network
    architecture, config = build_family(params["model"], base)
    encoding = build_encoding(params["encoding"])
    if isinstance(encoding, type(base.encoding)):
        encoding.load(folder / FITTED)
    take_weights(architecture(config, encoding), base)


def _converted(project: Project, weights: Path) -> Path:
    """Convert a Leela weights file to a model folder, once."""
    if not weights.is_file():
        raise InputError(f"{INIT_FROM} names {weights}, which is not a file (relative paths start at {project.base})")
    file = InputFile(weights.name, weights, content_hash(weights, project.work))
    with work_folder(
        project.work, "models", [file.checksum, code_fingerprint(["chessmill.models.leela.reading"])]
    ) as work:
        if not is_intact(work / "model"):
            from chessmill.models.model import Model

            with by_rename(work / "model") as partial, unchanged([file], project.work):
                # Without predictions, the folder and so the fingerprint are the same on every machine.
                Model.from_pretrained(weights).save_pretrained(partial, predictions=False)
    return work / "model"


def _base_folder(project: Project, setting: str) -> Path:
    if is_leela_file(project.input(setting)):
        return _converted(project, project.input(setting))
    replaced = f"{INIT_FROM} is {setting}, which this run replaces; name its run as exp:NAME, or a copy of the folder"
    require(setting != "exp:workspace", replaced)
    try:
        folder = project.input(str(locations_of(project).find_model(setting)))
        require(folder.resolve() != project.input("data/model").resolve(), replaced)
        read_manifest(folder, "model")
    except InputError as error:
        recipe = "chessmill run --name base experiment=imitate_base"
        raise InputError(f"{INIT_FROM} is {setting}, but {error}. `{recipe}` trains one as exp:base") from error
    return folder


def keep_base(project: Project, params: Params) -> str | None:
    """Keep a copy of the base model, and return its hash. Returns None if training starts from scratch.

    Raises:
        ChessmillError: The base is missing, or does not fit the settings. This comes before any stage has run.
    """
    setting = params["train"].get("init_from")
    if not setting:
        return None
    folder = _base_folder(project, setting)
    digest = read_manifest(folder, "model").digest()
    code = code_fingerprint([target_module(params, "model"), target_module(params, "encoding")])
    check_once(project, [digest, params["model"], params["encoding"], code], lambda: _check_fit(folder, params))
    kept = kept_folder(project, digest)
    with locked(kept.parent):
        if not is_intact(kept):
            with by_rename(kept) as partial:
                link_tree(folder, partial)
    return digest
