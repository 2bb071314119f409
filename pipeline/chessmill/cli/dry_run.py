"""Formatting the plan and the cost estimate that `chessmill run --dry-run` prints."""

import shutil
from typing import Any

from chessmill.cli.disk import size_text
from chessmill.project.folder import Project
from chessmill.stages.planning.estimate import Estimate
from chessmill.stages.planning.plan import Step
from chessmill.storage.filesystem import nearest_existing
from chessmill.tracking.cache import Cache


def _free_bytes(project: Project) -> int:
    """Return the free space on the cache's disk or on the work folder's, whichever has less."""
    folders = (Cache.of(project).folder, project.work.resolve())
    return min(shutil.disk_usage(nearest_existing(path)).free for path in folders)


def _time_text(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def as_record(project: Project, steps: list[Step], estimate: Estimate) -> dict[str, Any]:
    """Return the plan and the estimate as the object that `--json` prints."""
    stages: list[dict[str, Any]] = []
    for step in steps:
        stages.append({"stage": step.stage, "action": step.action, "reasons": step.reasons})
        if cost := estimate.costs.get(step.stage):
            stages[-1]["estimate"] = {"core_hours": cost.seconds / 3600, "bytes": round(cost.bytes)}
    totals = {
        "core_hours": estimate.seconds / 3600,
        "bytes": round(estimate.bytes),
        "peak_bytes": round(estimate.peak_bytes),
    }
    return {"stages": stages, "estimate": totals, "free_bytes": _free_bytes(project), "notes": estimate.notes}


def as_text(project: Project, steps: list[Step], estimate: Estimate) -> str:
    """Return the plan and the estimate as a table, followed by the totals."""
    lines = [f"{'STAGE':9} {'ACTION':7} {'~CPU':>9} {'~DISK':>9}  WHY"]
    for step in steps:
        cost = estimate.costs.get(step.stage)
        time, size = (_time_text(cost.seconds), size_text(cost.bytes)) if cost else ("", "")
        lines.append(f"{step.stage:9} {step.action:7} {time:>9} {size:>9}  {'; '.join(step.reasons)}".rstrip())
    if not estimate.costs:
        return "\n".join([*lines, "", "No stage would run."])
    free = _free_bytes(project)
    total = (
        f"Estimate, good to a factor of about 3: {estimate.seconds / 3600:,.{3 if estimate.seconds < 360 else 1}f}"
        f" core-hours, and {size_text(estimate.bytes)} more on disk, {size_text(estimate.peak_bytes)} at the peak."
        f" {size_text(free)} is free."
    )
    warning = ["That may not fit; see `chessmill scratch` and `chessmill clean`."] * (estimate.peak_bytes > free)
    return "\n".join([*lines, "", total, *warning, *estimate.notes])
