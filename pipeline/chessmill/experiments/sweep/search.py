"""Searching for settings with Optuna. Each trial is a point of a sweep that chooses its settings when it starts.

A trial keeps its settings, its validation curve and its score in a file of its job. Optuna's study is rebuilt from
those files whenever it has to decide something, so a search needs no server and no database, and survives any kill.
"""

import csv
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import optuna
from optuna.trial import TrialState, create_trial

from chessmill.errors import ConfigError, choose_from, require
from chessmill.experiments.sweep.folder import PARAMS, TRIAL, Job, Search, Sweep
from chessmill.experiments.sweep.grid import Point
from chessmill.experiments.sweep.space import Space
from chessmill.project.compose import compose, write_params
from chessmill.project.folder import Project
from chessmill.project.params import without_tracker
from chessmill.runtime.console import say
from chessmill.storage.files import read_json, write_json
from chessmill.storage.work import locked

_WHOLE_RUN = 1000  # curves are compared in thousandths of their run, as trials may differ in length
_FIRST_JUDGED = 250
_HOPELESS_PERCENTILE = 75  # a high learning rate lags until its schedule has decayed, so the median would be too strict
_FEWEST_TO_JUDGE_BY = 3
_SPREAD_SHARE = 1 / 3  # of the trials are spread evenly, within the next limits, before Optuna models the scores
_FEWEST_SPREAD = 3
_MOST_SPREAD = 10
_MOST_REDRAWS = 20


@dataclass
class TrialRecord:
    """The content of a trial's file."""

    drawn: dict[str, Any]  # by Optuna, for each dimension
    overrides: list[str]
    swept: list[str]
    curve: list[tuple[int, float]] = field(default_factory=list)  # the metric, by thousandths of the run
    score: float | None = None
    stopped: str = ""  # why it was stopped early
    problem: str = ""  # why no trial of this search can be scored

    def for_optuna(self, space: Space) -> optuna.trial.FrozenTrial:
        unscored = TrialState.PRUNED if self.stopped else TrialState.RUNNING
        return create_trial(
            state=unscored if self.score is None else TrialState.COMPLETE,
            value=self.score,
            params=self.drawn,
            distributions=space.distributions,
            intermediate_values=dict(self.curve),
        )


def _study(search: Search, space: Space, records: Sequence[TrialRecord], seed: int = 0) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        direction="maximize" if search.better == "higher" else "minimize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=_FEWEST_SPREAD, seed=seed),
        pruner=optuna.pruners.PercentilePruner(
            _HOPELESS_PERCENTILE,
            n_startup_trials=_FEWEST_TO_JUDGE_BY,
            n_warmup_steps=_FIRST_JUDGED,
            n_min_trials=_FEWEST_TO_JUDGE_BY,
        ),
    )
    study.add_trials(record.for_optuna(space) for record in records)
    return study


def _spread(space: Space, number: int) -> dict[str, Any]:
    """Return a point of a Sobol sequence. A few random draws would often leave much of the space untried."""
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.QMCSampler(scramble=True, seed=0, warn_independent_sampling=False)
    study = optuna.create_study(sampler=sampler)
    for _ in range(number + 1):  # the sequence starts only after a first trial has shown the sampler the space
        study.tell(study.ask(space.distributions), 0)
    return study.ask(space.distributions).params


def _draw(search: Search, space: Space, others: Sequence[TrialRecord]) -> TrialRecord:
    """Choose the next trial's settings. Settings that have been tried are avoided, as their result is known."""
    study = _study(search, space, others, seed=len(others))
    is_early = len(others) < min(max(round(search.trials * _SPREAD_SHARE), _FEWEST_SPREAD), _MOST_SPREAD)
    for attempt in range(_MOST_REDRAWS):
        drawn = _spread(space, len(others)) if is_early and not attempt else study.ask(space.distributions).params
        point = space.point(drawn)
        if all(point.swept != other.swept for other in others):
            break
        study.sampler = optuna.samplers.RandomSampler(len(others) * _MOST_REDRAWS + attempt)
    return TrialRecord(drawn, point.overrides, point.swept)


def points_to_check(search: Search, space: Space) -> Iterator[Point]:
    """Yield the first trial's point, and then that point with each extreme of each dimension in turn."""
    first = _draw(search, space, []).drawn
    yield space.point(first)
    for dimension in space.dimensions:
        yield from (space.point(first | {dimension.key: value}) for value in dimension.extremes())


class Trial:
    """The trial that a job runs. Creating it chooses the settings, unless an earlier attempt has done so.

    Args:
        sweep: The search.
        job: One of its points.
        clone: The job's checkout, in which the trial will be trained.
    """

    def __init__(self, sweep: Sweep, job: Job, clone: Project) -> None:
        assert sweep.search is not None
        self._sweep = sweep
        self._job = job
        self._clone = clone
        self._search = sweep.search
        self._space = Space.of(clone, sweep.search.arguments)
        with locked(sweep.folder / "search"):
            others = self._others()
            for other in others:
                require(not other.problem, other.problem)
            earlier = sweep.trial(job)
            self._record = TrialRecord(**earlier) if earlier else _draw(self._search, self._space, others)
            self._save()
        say(f"{job.name} tries {' '.join(self._record.swept)}")
        params, _ = without_tracker(compose(clone, self._record.overrides))
        write_params(Project(sweep.file(job, PARAMS).parent), params)

    def _others(self) -> list[TrialRecord]:
        found = (self._sweep.trial(job) for job in self._sweep.jobs if job != self._job)
        return [TrialRecord(**record) for record in found if record]

    def _save(self) -> None:
        write_json(self._sweep.file(self._job, TRIAL), asdict(self._record))

    def _read_curve(self, steps: int) -> list[tuple[int, float]]:
        """Read the metric from the training's log. A line that is still being written is left for the next time."""
        split, _, name = self._search.metric.partition("_")
        log = self._clone.root / "data" / "live" / "plots" / "metrics" / split / f"{name}.tsv"
        lines = log.read_text("utf-8").split("\n")[:-1] if log.is_file() else []
        rows = csv.DictReader(lines, delimiter="\t")
        return [(round(_WHOLE_RUN * int(row["step"]) / steps), float(row[name])) for row in rows]

    def reason_to_stop(self) -> str:
        """Look at the running training, and say why it is hopeless. Returns "" if it should go on."""
        steps = self._sweep.progress(self._job).get("steps")
        curve = self._read_curve(steps) if steps else []
        if len(curve) <= len(self._record.curve):
            return ""
        self._record.curve = curve
        self._save()
        study = _study(self._search, self._space, self._others())
        trial = study.ask()
        for place, value in dict(curve).items():
            trial.report(value, place)
        place, value = curve[-1]
        if place >= _WHOLE_RUN or not trial.should_prune():
            return ""
        return f"at {place / _WHOLE_RUN:.0%} of its steps, {self._search.metric} was {value:.4f}"

    def stop(self, reason: str) -> None:
        """Record that the trial was hopeless."""
        self._record.stopped = reason
        self._save()

    def finish(self) -> None:
        """Record the score of a trial that has been trained. Raises `ConfigError` if it does not have the metric."""
        report = read_json(self._clone.report("train"))
        metric = self._search.metric
        if metric not in report:
            known = [name for name in report if name.startswith("validation_")]
            fix = choose_from(metric, known) if known else "it had no validation rows"
            self._record.problem = f"the training did not report {metric}; {fix}, in a new search"
            self._save()
            raise ConfigError(self._record.problem)
        self._record.score = report[metric]
        self._record.curve = self._read_curve(report["steps"])
        self._save()
