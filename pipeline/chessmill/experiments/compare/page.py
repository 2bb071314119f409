"""A comparison as one self-contained HTML page. This module gathers the data, and `templates/` lays it out."""

import base64
import hashlib
import math
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from chessmill.experiments.compare.comparison import Comparison
from chessmill.experiments.compare.curves import charts, read_logs, round_ticks
from chessmill.experiments.compare.strength import strength_charts, strength_tables
from chessmill.experiments.compare.table import columns, legend
from chessmill.project.folder import OUTPUTS, Project
from chessmill.project.params import flatten
from chessmill.runtime.pages import page_templates
from chessmill.storage.files import digest_of
from chessmill.tracking.runs import Run

_FUNNEL = ("ingest", "filter", "sample", "annotate", "shard", "tokenize")


@dataclass(frozen=True)
class _Funnel:
    """How many games and positions each data stage kept."""

    rows: list[int]  # the table rows whose runs used this data
    unit: str  # what was read: games or positions
    stages: dict[str, dict[str, Any]]
    caps: list[str]  # notes about limits that cut the data short


def _funnels(comparison: Comparison) -> list[_Funnel]:
    """One funnel for each distinct dataset."""
    found: dict[str, _Funnel] = {}
    for index, row in enumerate(comparison.rows):
        if row.group.is_outside:
            continue
        run = row.group.runs[0]
        stages = {
            stage: {key: value for key, value in run.reports[stage].items() if "rows" in key or key == "dropped"}
            for stage in _FUNNEL
        }
        caps = [cap for report in run.reports.values() for cap in report.get("caps", [])]
        unit = "positions" if run.params["source"]["name"] == "positions" else "games"
        key = digest_of([stages, caps, run.hashes["shard"]])
        found.setdefault(key, _Funnel([], unit, stages, caps)).rows.append(index)
    return list(found.values())


def _whiskers(comparison: Comparison) -> list[dict[str, Any] | None]:
    """Each row's mean, interval and seeds for the ranking metric, as percentages along one shared axis."""
    estimates = [comparison.metric and row.group.estimate(comparison.metric) for row in comparison.rows]
    ends = [value for one in estimates if one for value in (*one.values, *(one.interval() or ()))]
    ends = [value for value in ends if math.isfinite(value)]  # an open-ended interval is drawn to the axis's end
    ticks = round_ticks(min(ends, default=0), max(ends, default=1))

    def place(*values: float) -> list[float]:
        return [round(100 * min(max((value - ticks[0]) / (ticks[-1] - ticks[0]), 0), 1), 1) for value in values]

    return [
        {"mean": place(one.mean)[0], "ends": place(*(one.interval() or ())), "seeds": place(*one.values)}
        if one
        else None
        for one in estimates
    ]


def _provenance(run: Run) -> dict[str, dict[str, Any]]:
    train = run.reports["train"]
    recorded = {"commit": run.commit or "not committed", "on top of": run.parent, "date": run.date}
    return {
        "Recorded": {key: value for key, value in recorded.items() if value},
        "Hardware": {key: train[key] for key in ("device", "precision", "processes", "threads")},
        "Versions": {
            "code": digest_of(run.merged("code"))[:7],
            **dict(sorted(run.merged("libraries").items())),
            **{f"engine {key}": value for key, value in run.merged("engine").items()},
        },
        "Inputs": run.merged("inputs"),
        "Data hashes": {
            **{f"data/{OUTPUTS[stage]}": value for stage, value in run.hashes.items()},
            "test set": run.reports["evaluate"]["test_hash"],
        },
    }


def to_html(project: Project, comparison: Comparison) -> str:
    """The page, with the table, learning curves, details of strength, data funnels and each run's provenance.

    Its content security policy lets only its own script run, and lets nothing load from the network.
    """
    folder = files(__package__) / "templates"
    script, style = ((folder / name).read_text("utf-8") for name in ("page.js", "page.css"))
    templates = page_templates(__package__)
    groups = [row.group for row in comparison.rows]
    counted = [(index, run) for index, group in enumerate(groups) if not group.is_outside for run in group.runs]
    logs = read_logs(project, [run for _, run in counted])
    table = columns(comparison)
    settings = [column for column in table if column.kind == "setting"]
    labels = [
        ", ".join(f"{one.title}={one.cells[index]}" for one in settings if one.cells[index].order is not None)
        for index in range(len(comparison.rows))
    ]
    return templates.get_template("page.html.jinja").render(
        title=project.root.name,
        comparison=comparison,
        table=table,
        labels=labels,
        legend=list(legend(comparison)),
        whiskers=_whiskers(comparison),
        charts=charts([(run.name, index, log) for (index, run), log in zip(counted, logs, strict=True)]),
        strength_charts=strength_charts(groups),
        strength_tables=strength_tables(groups),
        funnels=_funnels(comparison),
        provenance=_provenance,
        flatten=flatten,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
    )
