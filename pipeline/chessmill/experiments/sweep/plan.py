"""Planning a sweep: checking the settings of every point, and working out which jobs the points can share.

A point is one combination of the swept values. Points whose data settings are equal share one data job, and on a
cluster, points with the same source share one download.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from chessmill.errors import ChessmillError, require, require_extra
from chessmill.experiments.sweep.folder import PARAMS, Job, Search, Sweep, new_folder
from chessmill.experiments.sweep.grid import MOST_POINTS, Point, expand
from chessmill.project.compose import blaming_experiment, compose, write_params
from chessmill.project.folder import OUTPUTS, Project
from chessmill.project.params import Params, build_chosen, select, without_tracker
from chessmill.runtime.console import progress, say
from chessmill.sources.registry import SOURCES
from chessmill.storage.files import digest_of, remove
from chessmill.tracking.cache import Cache
from chessmill.tracking.members import join
from chessmill.tracking.record import check_name
from chessmill.tracking.snapshot import take_snapshot
from chessmill.training.trackers import chosen_trackers

# The stages that each kind of job brings up to date.
_STAGES = list(OUTPUTS)
STAGES_OF = {"fetch": _STAGES[:1], "data": _STAGES[: _STAGES.index("train")], "point": _STAGES}


@dataclass(frozen=True)
class Plan:
    """A sweep that is not yet on disk."""

    sweep: Sweep
    params: dict[str, Params]  # the settings of each job, by its name

    def write(self) -> Sweep:
        """Create the sweep's folder, with a snapshot of the project and the settings of every job."""
        sweep = self.sweep
        sweep.folder.mkdir(parents=True)
        try:
            join(sweep.project, Cache.of(sweep.project))
            take_snapshot(sweep.project, sweep.folder)
            for job in sweep.jobs:
                write_params(Project(sweep.file(job, PARAMS).parent), self.params[job.name])
            sweep.save()
        except BaseException:
            remove(sweep.folder)
            raise
        return sweep


def _blame(point: Point, error: ChessmillError) -> ChessmillError:
    """Return the same error, with the point that caused it named in its message."""
    return type(error)(f"at {' '.join(point.swept)}: {error}") if point.swept else error


def _checked(
    project: Project, points: list[Point], checks: Sequence[Callable[[Params], object]], quiet: bool = False
) -> list[tuple[Point, Params]]:
    """Return the distinct points with their settings, once all have passed the checks.

    Every point passes one check before any point is given the next, so later checks may be expensive.
    """
    distinct: dict[str, tuple[Point, Params]] = {}
    with progress("Checking the points", len(points) * (1 + len(checks))) as advance:
        try:
            for point in points:
                params = compose(project, point.overrides)
                first, _ = distinct.setdefault(digest_of(without_tracker(params)[0]), (point, params))
                if first is not point and not quiet:
                    say(f"Left out {' '.join(point.swept)}, which has the same settings as {' '.join(first.swept)}")
                advance(1)
            for check in checks:
                for point, params in distinct.values():
                    with blaming_experiment(project, point.overrides):
                        check(params)
                    advance(len(points) / len(distinct))
        except ChessmillError as error:
            raise _blame(point, error) from error
    return list(distinct.values())


def search_for(trials: int, metric: str | None, better: str | None, arguments: Sequence[str]) -> Search:
    """Check the options of a search. Raises `ConfigError` unless the metric is measured on the validation split."""
    from chessmill.experiments.compare.reported import VALIDATION, checked_better, reported_name  # it loads SciPy

    require_extra("search", "--trials")
    require(trials <= MOST_POINTS, f"--trials is {trials:,}; a sweep has at most {MOST_POINTS:,} points")
    name = reported_name(metric or "validation_loss")
    require(
        name.startswith(VALIDATION),
        f"--metric is {name}, but a search must use a validation metric, such as validation_loss or"
        " validation_accuracy, so that test scores stay unbiased",
    )
    return Search(trials, name, checked_better(name, better), list(arguments))


def _first_trial(
    project: Project, search: Search, checks: Sequence[Callable[[Params], object]]
) -> tuple[Point, Params]:
    """Check the extremes of a search's space, and return its first trial, whose data the sweep makes in advance."""
    from chessmill.experiments.compare.metrics import loss_definition
    from chessmill.experiments.sweep.search import points_to_check
    from chessmill.experiments.sweep.space import Space

    found = _checked(project, list(points_to_check(search, Space.of(project, search.arguments))), checks, quiet=True)
    first, first_params = found[0]
    for point, params in found:
        changed = " ".join(text for text in point.swept if text not in first.swept)
        require(
            not search.metric.endswith("loss") or loss_definition(params) == loss_definition(first_params),
            f"{changed} changes what {search.metric} means, so the trials could not be compared by it;"
            " use --metric validation_accuracy",
        )
    return Point(first.overrides, []), first_params


def make_plan(
    project: Project,
    arguments: Sequence[str],
    checks: Sequence[Callable[[Params], object]],
    name: str | None = None,
    cluster: str | None = None,
    trackers: Sequence[str] = (),
    search: Search | None = None,
) -> Plan:
    """Plan a job for each point, for each distinct data config and, on a cluster, for each source to download.

    Args:
        project: The project to sweep.
        arguments: Hydra overrides, some of which list several values.
        checks: Functions that raise a `ChessmillError` if a point's settings are invalid.
        name: The sweep's name. By default the first free one of sweep1, sweep2 and so on.
        cluster: The name of a file in `conf/cluster/`, or None to run on this machine.
        trackers: Trackers for the points' curves, besides those in `CHESSMILL_TRACKERS`.
        search: What to search for, from `search_for`. The points are then its trials, which share one data job.

    Raises:
        ChessmillError: An argument or the name is invalid, or a point fails a check.
    """
    check_name(project, None)
    folder = new_folder(project, name)
    if search:
        points = [_first_trial(project, search, checks)] * search.trials
    else:
        points = _checked(project, expand(project, arguments), checks)
    trackers = chosen_trackers([*trackers, *(one for _, params in points for one in without_tracker(params)[1])])
    points = [(point, without_tracker(params)[0]) for point, params in points]
    kinds: list[Literal["fetch", "data", "point"]] = ["fetch", "data", "point"]
    jobs: list[Job] = []
    settings: dict[str, Params] = {}
    needs: dict[int, str] = {}  # for each point's index, the job that it belongs to among those of the previous kind
    declared = project.declared_stages()
    # Points share a job of some kind if they agree on every setting that its stages read.
    for kind in kinds:
        keys = [key for stage in STAGES_OF[kind] if stage in declared for key in project.declared_params(stage)]
        groups: dict[str, list[int]] = {}
        for index, (_, params) in enumerate(points):
            if kind != "fetch" or (cluster and build_chosen(SOURCES, "source", params["source"]).needs_network):
                groups.setdefault(digest_of(index if kind == "point" else select(params, keys)), []).append(index)
        for number, members in enumerate(groups.values(), 1):
            job = f"{folder.name}-{'' if kind == 'point' else kind}{number:0{len(str(len(groups)))}d}"
            point, settings[job] = points[members[0]]
            common = [text for text in point.swept if all(text in points[index][0].swept for index in members)]
            jobs.append(Job(job, kind, needs.get(members[0]), point.overrides, common))
            needs |= dict.fromkeys(members, job)
    return Plan(Sweep(folder, project, cluster, jobs, trackers, search), settings)
