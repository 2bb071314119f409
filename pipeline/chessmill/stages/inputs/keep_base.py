"""Finding, checking and keeping the model that `train.init_from` names."""

from dataclasses import replace
from pathlib import Path

from chessmill.errors import InputError, require
from chessmill.project.folder import Project
from chessmill.project.params import Params
from chessmill.stages.inputs.base_model import INIT_FROM, kept_folder
from chessmill.storage.files import by_rename, link_tree
from chessmill.storage.manifest import read_manifest
from chessmill.storage.work import locked
from chessmill.tracking.saved_model import is_intact, resolve_model


def _check_fit(folder: Path, params: Params) -> None:
    from chessmill.dataset.tokenize import FITTED
    from chessmill.models.model import Model
    from chessmill.stages.settings.architecture import build_family
    from chessmill.stages.settings.encoding import build_encoding
    from chessmill.training.base import take_weights

    base = Model.from_pretrained(folder).network
    family, config = build_family(params["model"], base)
    encoding = build_encoding(params["encoding"])
    if isinstance(encoding, type(base.encoding)):
        encoding.load(folder / FITTED)
    take_weights(family(config, encoding), base)


def keep_base(project: Project, params: Params) -> str | None:
    """The hash of the base's content, if there is one. A base that does not fit fails here, before any stage runs."""
    setting = params["train"].get("init_from")
    if not setting:
        return None
    replaced = f"{INIT_FROM} is {setting}, which this run replaces; name its run as exp:NAME, or a copy of the folder"
    require(setting != "exp:workspace", replaced)
    try:
        folder = project.input(str(resolve_model(setting, replace(project, root=project.base))))
        require(folder.resolve() != project.input("data/model").resolve(), replaced)
        digest = read_manifest(folder, "model").digest()
    except InputError as error:
        recipe = "chessmill run --name base experiment=imitate_base"
        raise InputError(f"{INIT_FROM} is {setting}, but {error}. `{recipe}` trains one as exp:base") from error
    _check_fit(folder, params)
    kept = kept_folder(project, digest)
    with locked(kept.parent):
        if not is_intact(kept):
            with by_rename(kept) as partial:
                link_tree(folder, partial)
    return digest
