"""From the names on the command line to a comparison: which runs and outside players, and on which scores."""

from collections.abc import Sequence
from dataclasses import replace

from chessmill.errors import InputError
from chessmill.evaluation.stored import Evaluation, changed_files, read_evaluations
from chessmill.experiments.compare.comparison import Comparison, compare_runs, name_a_few
from chessmill.experiments.compare.evaluations import (
    OutsidePlayer,
    choose_test_set,
    describe_test_sets,
    of_outside_player,
    of_run,
    rescored,
)
from chessmill.experiments.compare.recorded_settings import check_settings
from chessmill.models.leela import is_leela_file
from chessmill.project.folder import Project
from chessmill.tracking.cache import Cache
from chessmill.tracking.runs import Run, find_run, find_runs


def _is_outside_player(project: Project, evaluations: Sequence[Evaluation], name: str) -> bool:
    """Whether a name means an outside player. A run of the same name comes first."""
    if not of_outside_player(evaluations, name):
        if is_leela_file(name) or name.partition(",")[0] == "stockfish":
            scored = list(dict.fromkeys(one.name for one in evaluations if one.model_hash is None))
            others = f", or name a player that has: {name_a_few(scored)}" if scored else ""
            raise InputError(
                f"{name} has no scores yet; run `chessmill evaluate RUN... {name} --dataset DIR --puzzles FILE` first"
                + others
            )
        return False
    try:
        find_run(project, name)
    except InputError:
        return True
    return False


def _is_baseline(run: Run, baseline: Run | None) -> bool:
    return baseline is not None and run.commit == baseline.commit


def _checked(project: Project, runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """The runs with the settings that their models were trained with, and a warning for each wrong record."""
    cache = Cache.of(project)
    checked = [check_settings(cache, run) for run in runs]
    return [run for run, _ in checked], [warning for _, warning in checked if warning]


def _on_test_set(
    runs: Sequence[Run], evaluations: Sequence[Evaluation], outside: Sequence[Evaluation]
) -> tuple[list[Run], list[str]]:
    """The runs and outside players with their scores from one test set's `evaluations`, and any warnings."""
    found = {run.name: scored[-1] for run in runs if (scored := of_run(evaluations, run))}
    players = [rescored(run, found[run.name]) if run.name in found else run for run in runs]
    named = [*found.items(), *((one.name, one) for one in outside)]
    warnings = [f"{name}: {warning}" for name, one in named for warning in one.warnings]
    if unscored := [run.name for run in runs if run.name not in found]:
        warnings.append(f"Not scored on this test set, and shown with their own scores: {name_a_few(unscored)}.")
    return [*players, *map(OutsidePlayer.of, outside)], warnings


def compare_named(
    project: Project,
    names: Sequence[str] = (),
    metric: str | None = None,
    baseline: str | None = None,
    evaluation: str | None = None,
    better: str | None = None,
    columns: Sequence[str] = (),
) -> Comparison:
    """Compare a project's runs, as `chessmill compare` does.

    Args:
        project: The project that recorded the runs.
        names: Runs, globs of runs, or outside players that `chessmill evaluate` has scored. By default, all runs,
            or everything that was scored on the test set if one is chosen.
        metric: The name of the metric to rank by.
        baseline: The run or outside player to judge the others against, in place of the best.
        evaluation: The test set of `chessmill evaluate` whose scores to show, or `none` for the runs' own.
        better: Whether a `higher` or a `lower` value of the metric is better. By default, its name decides.
        columns: The names of the columns to show. By default, each format chooses.

    Raises:
        InputError: A name or the test set is unknown.
        ConfigError: A metric or column is unknown, the baseline lacks the metric, or its direction is unclear.
    """
    evaluations = read_evaluations(project.root)
    given = [*names, baseline] if baseline else [*names]
    outside_names = [name for name in dict.fromkeys(given) if _is_outside_player(project, evaluations, name)]
    run_names = [name for name in names if name not in outside_names]
    runs, left_out = find_runs(project, run_names) if run_names or not names else ([], {})
    baseline_run = find_run(project, baseline) if baseline and baseline not in outside_names else None
    if baseline_run and not any(_is_baseline(run, baseline_run) for run in runs):
        runs.append(baseline_run)
    if test_set := choose_test_set(evaluations, evaluation, runs, outside_names):
        evaluations = [one for one in evaluations if one.test_set == test_set]
        if not names:
            runs = [run for run in runs if of_run(evaluations, run) or _is_baseline(run, baseline_run)]

    players, warnings = _checked(project, runs)
    title = None
    if test_set:
        named = [one for name in outside_names for one in of_outside_player(evaluations, name)]
        outside = [one for one in evaluations if one.model_hash is None and (one in named or not names)]
        players, doubts = _on_test_set(players, evaluations, outside)
        warnings += doubts
        warnings += [
            f"{one.name} was scored before {name_a_few(changed)} changed; run `chessmill evaluate` on it again."
            for one in outside
            if (changed := changed_files(project.root, one))
        ]
        title = describe_test_sets(evaluations)
    elif evaluation is None and (others := [one for run in runs for one in of_run(evaluations, run)]):
        warnings.append(f"Some of these runs have more scores, which --evaluation shows: {describe_test_sets(others)}.")

    reference = baseline_run
    if baseline in outside_names:
        reference = OutsidePlayer.of(of_outside_player(evaluations, baseline)[-1])
    if not players:
        raise InputError(f"none of this project's runs was scored on {title}; run `chessmill evaluate` again")
    comparison = compare_runs(players, metric, reference, left_out, better, columns)
    return replace(comparison, warnings=warnings + comparison.warnings, evaluation=title, test_set=test_set)
