"""How long a run trains, and its learning rate at each step.

A budget in steps or epochs fixes both at the start. With a budget in minutes, the number of steps depends on the
machine, so the run measures its speed as it goes and plans its length again from time to time. The list of those
plans is called its pace. The pace alone decides the learning rates, so it is all that is needed to repeat the run.
"""

import time
from dataclasses import replace
from typing import TypeAlias

from accelerate.utils import broadcast_object_list

from chessmill.training.job import Pace, TrainingJob
from chessmill.training.optimizers import decay_factor, rate_factor

_FIRST_PLAN = 10_000  # steps; it holds only until two steps have been timed
_PLANS_PER_RUN = 40  # after the first few steps, which are planned more often


class FixedBudget:
    """A number of steps that is known at the start."""

    def __init__(self, job: TrainingJob, steps: int) -> None:
        self.steps = steps
        self.pace: Pace = []
        self._config = replace(job.config, steps=steps)

    def resume(self, pace: Pace) -> None:
        """There is nothing to restore."""

    def plan(self, step: int, seconds: float) -> None:
        """There is nothing to plan."""

    def rate_factor(self, step: int) -> float:
        """The share of the peak learning rate for a step, counted from 0."""
        return rate_factor(step, self._config)


class TimedBudget:
    """As many steps as fit in some minutes. Each plan spreads the rest of the schedule evenly over the steps left."""

    def __init__(self, job: TrainingJob, minutes: float) -> None:
        self.pace: Pace = [[0, _FIRST_PLAN]]
        self._config = job.config
        self._seconds = minutes * 60
        self._recorded = None if job.pace is None else {plan[0]: plan[1] for plan in job.pace}
        self._first_step: int | None = None  # of this process, which may have resumed
        self._timed_since = 0.0
        self._share_at_plan = 0.0  # of the schedule that had passed when the newest plan was made

    @property
    def steps(self) -> int:
        """The run's length according to the newest plan."""
        return self.pace[-1][1]

    def resume(self, pace: Pace) -> None:
        """Take over the plans in a checkpoint."""
        for step, steps in pace[1:]:
            self._adopt(step, steps)

    def plan(self, step: int, seconds: float) -> None:
        """Plan the run's length again if that is due. Every process calls this before every step.

        Args:
            step: How many steps are done.
            seconds: How long the run has trained. The main process's clock decides for all.
        """
        if self._recorded is not None:
            if step and step in self._recorded:
                self._adopt(step, self._recorded[step])
            return
        if self._first_step is None:
            self._first_step = step
        timed_steps = step - self._first_step - 1  # the first step is not typical, as it may compile the network
        if timed_steps == 0:
            self._timed_since = time.monotonic()
        planned_at = self.pace[-1][0]
        if timed_steps > 0 and step >= planned_at + min(planned_at, self.steps // _PLANS_PER_RUN):
            seconds_per_step = (time.monotonic() - self._timed_since) / timed_steps
            steps_left = max(1, round((self._seconds - seconds) / seconds_per_step))
            self._adopt(step, broadcast_object_list([step + steps_left])[0])

    def _adopt(self, step: int, steps: int) -> None:
        self._share_at_plan = self._share(step)
        self.pace.append([step, steps])

    def _share(self, step: int) -> float:
        """The share of the schedule that has passed before a step, which must not be older than the newest plan."""
        planned_at, steps = self.pace[-1]
        return self._share_at_plan + (1 - self._share_at_plan) * (step - planned_at) / (steps - planned_at)

    def rate_factor(self, step: int) -> float:
        """The share of the peak learning rate for a step, counted from 0."""
        warmup = self._config.warmup
        share = self._share(step)
        if share < warmup:
            return min(1, self._share(step + 1) / warmup)
        return decay_factor((share - warmup) / (1 - warmup), self._config.schedule)


Budget: TypeAlias = FixedBudget | TimedBudget


def budget_of(job: TrainingJob) -> Budget:
    """Return the budget that a job's settings give it."""
    return TimedBudget(job, job.config.minutes or 0) if job.steps is None else FixedBudget(job, job.steps)
