"""For each stage, what it depends on that DVC cannot see: the user's files, the engine, and code loaded by name.

`project/stage_table.py` names these functions. They also read new input files once, so that a bad file is reported
before any stage has spent time.
"""

import re

from chessmill.dataset.pretrained import folder_checksums
from chessmill.errors import EngineError, require
from chessmill.fingerprints.dependencies import Dependencies
from chessmill.project.folder import Project
from chessmill.project.params import Params, target_module
from chessmill.runtime.console import say
from chessmill.stages.inputs.base_model import INIT_FROM
from chessmill.stages.inputs.checked import check_once
from chessmill.stages.inputs.fixed_dataset import fixed_dataset
from chessmill.stages.inputs.keep_base import keep_base
from chessmill.stages.inputs.puzzle_file import puzzle_file
from chessmill.stages.locations import locations_of
from chessmill.stages.opponents import opponent_dependencies
from chessmill.stages.validate import Settings
from chessmill.storage.files import read_json
from chessmill.storage.inputs import InputFile, content_hash
from chessmill.tracking.commands import running_dvc_arguments

# An argument of DVC's that asks for the openings study: the stage as a target, or an override of one of its settings.
_NAMES_OPENINGS = re.compile(r"(dvc\.yaml:)?openings|(-S|--set-param=)?openings\.(?!enabled=).*")


def _class_module(instance: object) -> Dependencies:
    return Dependencies(modules=[type(instance).__module__])


def _pretrained(project: Project, params: Params) -> Dependencies:
    name = params["encoding"].get("pretrained")
    return Dependencies(inputs={} if name is None else folder_checksums(str(name), project.base, project.work))


def _network(project: Project, params: Params) -> Dependencies:
    """The architecture, its encoding, and the model that training starts from."""
    base = keep_base(project, params)
    modules = [target_module(params, "encoding"), target_module(params, "model")]
    return Dependencies(inputs={INIT_FROM: base} if base else {}, modules=modules)


def _fixed_dataset(project: Project, settings: Settings) -> Dependencies:
    dataset = fixed_dataset(project, settings.evaluate.dataset)
    return Dependencies(inputs={"evaluate.dataset": dataset.digest("test")} if dataset else {})


def _puzzles(project: Project, settings: Settings) -> Dependencies:
    file = puzzle_file(project, settings.evaluate.puzzles)
    if file is None:
        return Dependencies()
    span = settings.evaluate.max_puzzles, settings.evaluate.skip_puzzles

    def read() -> None:
        from chessmill.games.tables.puzzles import read_puzzles

        read_puzzles(file.path, *span)

    check_once(project, [file.checksum, span], read)
    return Dependencies([InputFile("evaluate.puzzles", file.path, file.checksum)])


def none(project: Project, params: Params, settings: Settings) -> Dependencies:
    """For a stage that reads nothing but its settings and the outputs of earlier stages."""
    return Dependencies()


def download(project: Project, params: Params, settings: Settings) -> Dependencies:
    return _class_module(settings.source) | settings.source.identity(locations_of(project))


def sample(project: Project, params: Params, settings: Settings) -> Dependencies:
    return _fixed_dataset(project, settings)


def annotate(project: Project, params: Params, settings: Settings) -> Dependencies:
    try:
        found = settings.annotate.identity(locations_of(project))
    except EngineError as error:
        # A machine that only trains on pulled data needs no engine, so it keeps the identity that was last seen.
        path = project.fingerprint("annotate")
        last_seen = read_json(path).get("inputs", {}) if path.is_file() else {}
        if "annotate.engine" not in last_seen:
            raise
        say(f"Warning: {error}")
        found = Dependencies(inputs=last_seen)
    return _class_module(settings.annotate) | found


def shard(project: Project, params: Params, settings: Settings) -> Dependencies:
    credit = settings.source.credit()
    return Dependencies(facts={"credit": {"credit": credit.text, "licence": credit.licence}})


def tokenize(project: Project, params: Params, settings: Settings) -> Dependencies:
    return Dependencies(modules=[target_module(params, "encoding")]) | _pretrained(project, params)


def train(project: Project, params: Params, settings: Settings) -> Dependencies:
    return _pretrained(project, params) | _network(project, params)


def evaluate(project: Project, params: Params, settings: Settings) -> Dependencies:
    modules, checksums = opponent_dependencies(project, settings.evaluate)
    games = Dependencies(inputs=checksums, modules=list(modules), stockfish=bool(settings.evaluate.ladder_games))
    return _fixed_dataset(project, settings) | _puzzles(project, settings) | _network(project, params) | games


def openings(project: Project, params: Params, settings: Settings) -> Dependencies:
    section = params.get("openings", {})
    named = any(map(_NAMES_OPENINGS.fullmatch, running_dvc_arguments()))
    asked = Dependencies(facts={"request": bool(section.get("enabled") or named)})
    setting = section.get("names")
    if not (setting and asked.facts["request"]):
        return asked
    path = project.input(setting)
    require(
        path.is_file(), f"openings.names is {setting}, which is not a file (relative paths start at {project.base})"
    )
    file = InputFile("openings.names", path, content_hash(path, project.work))

    def read() -> None:
        from chessmill.openings.names import read_names

        read_names(path)

    check_once(project, [file.checksum, "names"], read)
    return asked | Dependencies([file])
