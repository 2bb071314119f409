"""A comparison as one self-contained HTML page. This module gathers the data, and `templates/` lays it out."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from chessmill.charts.page import render_page
from chessmill.experiments.compare.by_setting import setting_charts
from chessmill.experiments.compare.comparison import Comparison
from chessmill.experiments.compare.curves import learning_curves
from chessmill.experiments.compare.plots import ranking_estimates
from chessmill.experiments.compare.strength import strength_charts, strength_tables
from chessmill.experiments.compare.summary import summary
from chessmill.experiments.compare.table import LEADING_SETTINGS, Column, columns, legend, row_labels
from chessmill.project.folder import OUTPUTS, Project
from chessmill.project.params import flatten
from chessmill.runtime.pages import page_templates
from chessmill.storage.files import digest_of
from chessmill.tracking.runs import Run

_FUNNEL = ("ingest", "filter", "sample", "annotate", "shard", "tokenize")
_FILES = ("page.css", "curves.js", "provenance.js")
_VERDICT = (
    "The gap to the best row or the baseline, and whether it is more than noise: the differences that the training seed"
    " and the finite test data cause by chance. The dot is the mean, the line its interval, and each tick one seed."
)
_OUTCOMES = {
    "best": "It has the best mean, though its lead may be noise.",
    "baseline": "The row that the others are judged against.",
    "better": "It is ahead by more than noise explains.",
    "worse": "It is behind by more than noise explains.",
    "within noise": "Chance alone could explain the gap. That does not show that the two are equal.",
    "noise unknown": "There are too few seeds or games to measure the noise.",
    "other test data": "It was measured differently or on other data, so it is not ranked with the others.",
    "not scored": "It does not have this metric.",
}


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


def _split(comparison: Comparison) -> tuple[list[Column], dict[str, list[Column]]]:
    """The columns of the ranking's table, and by title those of the tables below it, so that each fits a screen."""
    names, *table = columns(comparison)
    leading = (comparison.metric and comparison.metric.name, "verdict")
    scores = [column for column in table if column.kind == "score" and column.name not in leading]
    settings = [column for column in table if column.kind == "setting"]
    below = {"Other scores": scores, "Settings": settings if len(settings) > LEADING_SETTINGS else []}
    ranking = [column for column in table if not any(column in some for some in below.values())]
    ranking.sort(key=lambda column: column.name not in leading)
    return [names, *ranking], {title: [names, *some] for title, some in below.items() if some}


def _definitions(comparison: Comparison, table: Sequence[Column]) -> Iterator[tuple[str, str]]:
    """Each term that a table uses, with its meaning."""
    for column in table:
        if column.kind == "verdict":
            yield column.title, _VERDICT
            outcomes = {row.verdict.outcome for row in comparison.rows}
            yield from ((outcome, meaning) for outcome, meaning in _OUTCOMES.items() if outcome in outcomes)
        elif column.meaning:
            yield column.title, column.meaning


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
    """The page, with the conclusion, tables, learning curves, details of strength, data funnels and provenance."""
    groups = [row.group for row in comparison.rows]
    metric = comparison.metric
    estimates, axis = ranking_estimates(comparison)
    ranking, other_tables = _split(comparison)
    charts = learning_curves(project, comparison)
    ranked_curves = [name for name in charts if metric and name.replace("/", "_") == metric.name]
    values = {
        "title": project.root.name,
        "comparison": comparison,
        "summary": summary(comparison),
        "ranking": ranking,
        "other_tables": other_tables,
        "definitions": functools.partial(_definitions, comparison),
        "labels": row_labels(comparison),
        "legend": list(legend(comparison)),
        "estimates": estimates,
        "axis": axis,
        "charts": charts,
        "measure": next(iter([*ranked_curves, *charts]), None),
        "setting_charts": setting_charts(comparison),
        "strength_charts": strength_charts(groups),
        "strength_tables": strength_tables(groups),
        "funnels": _funnels(comparison),
        "provenance": _provenance,
        "flatten": flatten,
    }
    return render_page(page_templates(__package__), "page.html.jinja", _FILES, values)
