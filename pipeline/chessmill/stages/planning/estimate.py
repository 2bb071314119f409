"""Adding up the CPU time and disk space that a run would need, for `chessmill run --dry-run`."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass, field

from chessmill.project.folder import Project
from chessmill.project.params import Params
from chessmill.project.stage_table import STAGE_TABLE
from chessmill.stages.planning.forecast import Cost as Cost
from chessmill.stages.planning.forecast import Forecast
from chessmill.stages.planning.plan import Step
from chessmill.stages.validate import settings_from


@dataclass
class Estimate:
    """The cost of a whole run."""

    costs: dict[str, Cost] = field(default_factory=dict)  # of the stages that would run
    notes: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(cost.seconds for cost in self.costs.values())

    @property
    def bytes(self) -> float:
        return sum(cost.bytes for cost in self.costs.values())

    @property
    def peak_bytes(self) -> float:
        """The most disk space in use at one time. A stage's output exists twice while DVC copies it to its cache."""
        total = peak = 0.0
        for cost in self.costs.values():
            total += cost.bytes
            peak = max(peak, total + cost.output + cost.passing)
        return peak


def estimate(project: Project, params: Params, steps: Sequence[Step]) -> Estimate:
    """Estimate the cost of the steps that would run. `params` must have been validated."""
    forecast = Forecast(project, params, settings_from(params), {step.stage: step.report for step in steps})
    running = [STAGE_TABLE[step.stage] for step in steps if step.action == "run"]
    return Estimate({spec.name: pkgutil.resolve_name(spec.estimate)(forecast) for spec in running}, forecast.notes)
