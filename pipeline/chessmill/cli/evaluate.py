"""`chessmill evaluate`: score recorded runs and outside players on one test set, without training again."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from chessmill.cli.match_flags import require_pairs
from chessmill.cli.project import AsJson
from chessmill.cli.results import Seed, describe, listing, rating_text, show, title
from chessmill.errors import ConfigError, InputError, require
from chessmill.runtime.console import say

if TYPE_CHECKING:
    from chessmill.evaluation.scoring import TestSet
    from chessmill.evaluation.stored import Evaluation
    from chessmill.play.kinds import PlayerKind
    from chessmill.project.folder import Project

_ACCURACIES = {"best_move_accuracy": "Best move", "played_move_accuracy": "Played move"}


class _Subject(NamedTuple):
    """A run or an outside player that is to be scored."""

    name: str
    description: str
    kind: "PlayerKind"
    model_hash: str | None = None


def _subjects(argument: str, project: "Project | None") -> list[_Subject]:
    """Return the runs that an argument names, or else the outside player that it describes."""
    from chessmill.tracking.runs import find_runs

    not_a_run = "runs can be named only in a project"
    if project:
        try:
            runs, left_out = find_runs(project, [argument.removeprefix("exp:")])
        except InputError as error:
            not_a_run = str(error)
        else:
            for name, reason in left_out.items():
                say(f"Leaving out {name}: {reason}")
            return [
                _Subject(run.name, f"exp:{run.name}", describe(f"exp:{run.name}"), run.hashes["train"]) for run in runs
            ]
    try:
        kind = describe(argument)
    except InputError as error:
        raise error if argument.startswith(("exp:", "hf:")) else InputError(f"{error}; and {not_a_run}") from None
    kind.check()
    for path in kind.files().values():
        path.stat()  # a mistyped file is reported now, and not after the players before it have been scored
    return [_Subject(kind.shown_name or argument, argument, kind)]


def _check_data(subject: _Subject, test_set: "TestSet", project: "Project | None") -> tuple[dict[str, Any], list[str]]:
    """Look for the test set in a model's training data. Returns more keys for the report, and warnings."""
    from chessmill.evaluation.overlap import count_puzzle_overlap, count_test_overlap
    from chessmill.tracking.training_data import find_train_split, read_provenance

    folder = Path(subject.kind.target)
    provenance = read_provenance(folder)
    dataset = test_set.dataset
    if provenance.train_hash is None or not (dataset or test_set.puzzles):  # an engine, or a model from elsewhere
        return {}, []
    shards = find_train_split(subject.kind.name, folder, [dataset.folder] if dataset else [], project)
    if shards is None:
        return {}, ["its training data is not here, so it was not checked for test positions; `dvc pull` may fetch it"]
    found: dict[str, Any] = {}
    warnings = []
    if dataset:
        found["test_positions_in_train"] = seen = count_test_overlap(dataset, shards)
        if seen:
            warnings.append(f"{seen:,} of the {dataset.rows('test'):,} test positions are in its training data")
    if puzzles := test_set.chosen_puzzles:
        found["puzzle_overlap"] = count_puzzle_overlap(puzzles, shards)
        if seen := found["puzzle_overlap"]["puzzles_in_train"]:
            warnings.append(f"{seen:,} of the {len(puzzles):,} puzzles have a position that is in its training data")
    if provenance.has_base:
        warnings.append("it was fine-tuned, and the training data of its base was not checked for test positions")
    return found, warnings


def _evaluate(subject: _Subject, test_set: "TestSet", project: "Project | None") -> "Evaluation":
    from chessmill.evaluation.scoring import score_player
    from chessmill.evaluation.stored import Evaluation, file_checksums
    from chessmill.play.kinds import ModelKind

    overlap, warnings = _check_data(subject, test_set, project)
    kind = replace(subject.kind)  # a kind keeps its loaded model, so this copy frees it before the next one is loaded
    reads_history = isinstance(kind, ModelKind) and "moves" in kind.model.network.encoding.columns
    if reads_history and test_set.dataset and not test_set.dataset.details["filled"].get("moves"):
        warnings.append(
            "it reads each game's earlier moves, which this dataset lacks, so it may score lower than in play;"
            " a dataset made with model=leela has them"
        )
    files = file_checksums(project.root, kind.files().values()) if project and not subject.model_hash else {}
    return Evaluation(
        name=subject.name,
        player=subject.description,
        model_hash=subject.model_hash,
        test_set=test_set.id,
        test_set_title=test_set.title,
        date=datetime.now(UTC).isoformat(),
        warnings=warnings,
        report=score_player(kind, test_set) | overlap,
        files=files,
    )


def _scores(report: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    from chessmill.evaluation.intervals import wilson

    def share(accuracy: float, count: int) -> str:
        low, high = wilson(accuracy, count)
        return f"{accuracy:.1%} ({low:.1%} to {high:.1%}) of {count:,}"

    test = report.get("test", {})
    for key, label in _ACCURACIES.items():
        if key in test:
            yield label, share(test[key], test.get(f"{key}_rows", test["rows"]))
    if "puzzle_accuracy" in report:
        yield "Puzzles", share(report["puzzle_accuracy"], report["puzzles"])
    if rating := report.get("ladder_rating"):
        yield "Rating", f"{rating_text(rating, signed=True)}, where {rating['scale']} is 0"
    elif "ladder" in report:
        yield "Rating", "none, as it scored under 10% against the random mover"


def _lines(test_set: "TestSet", evaluations: Sequence["Evaluation"]) -> Iterator[str]:
    yield f"Test set {test_set.id}: {test_set.title}"
    for one in evaluations:
        rows = [*_scores(one.report), *(("Warning", warning) for warning in one.warnings)]
        yield from listing(title({"player": one.name, "search": one.report["search"]}), rows)


def _puzzle_path(puzzles: str | None, project: "Project | None") -> Path | None:
    from chessmill.project.folder import Project
    from chessmill.sources.puzzles import fetch_puzzles
    from chessmill.stages.inputs.puzzle_file import is_download

    if puzzles is None:
        return None
    if is_download(puzzles):
        return fetch_puzzles(puzzles, (project or Project(Path.cwd())).work).path
    return Path(puzzles).expanduser()


def evaluate(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...",
            help="Experiments, globs of them, Git revisions, workspace, or any player that `chessmill match` takes.",
        ),
    ],
    dataset: Annotated[Path | None, typer.Option(metavar="DIR", help="Score this dataset's test split.")] = None,
    puzzles: Annotated[
        str | None, typer.Option(metavar="FILE", help="Puzzles in Lichess's format, their URL, or `lichess`.")
    ] = None,
    skip_puzzles: Annotated[int, typer.Option(min=0, help="Skip this many puzzles at the start of the file.")] = 0,
    max_puzzles: Annotated[int, typer.Option(min=1, help="Score at most this many puzzles.")] = 10_000,
    ladder_games: Annotated[int, typer.Option(min=0, help="Games against each level of the ladder, for a rating.")] = 0,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Score existing runs and outside players on one test set, for `chessmill compare`."""
    from chessmill.engine.find import find_stockfish
    from chessmill.evaluation.scoring import TestSet
    from chessmill.evaluation.stored import FOLDER, write_evaluation
    from chessmill.project.folder import Project
    from chessmill.storage.manifest import read_manifest

    require(dataset or puzzles or ladder_games, "give --dataset DIR, --puzzles FILE or --ladder-games N to score on")
    require_pairs(ladder_games, "--ladder-games")
    if ladder_games:
        find_stockfish()
    project = None
    with suppress(ConfigError):
        project = Project.find()
    manifest = read_manifest(dataset, "dataset") if dataset else None
    require(manifest is None or manifest.rows("test"), f"--dataset is {dataset}, which has no test rows")
    test_set = TestSet(manifest, _puzzle_path(puzzles, project), skip_puzzles, max_puzzles, ladder_games, seed)
    subjects = {one.description: one for name in names for one in _subjects(name, project)}
    say(f"Scoring on {test_set.title}")
    evaluations = []
    for subject in subjects.values():
        evaluations.append(_evaluate(subject, test_set, project))
        if project:
            write_evaluation(project.root, evaluations[-1])
    report = {"test_set": test_set.id, "evaluations": [asdict(one) for one in evaluations]}
    show(report, _lines(test_set, evaluations), as_json)
    if project:
        say(f"The scores are in {FOLDER}/. `chessmill compare --evaluation {test_set.id}` shows them side by side.")
    else:
        say("The scores were not stored, because this folder is not in a chessmill project.")
