"""Writing a comparison for the terminal, or as JSON, CSV, Markdown or LaTeX.

Run names and settings come from users, so each format escapes whatever it would otherwise treat as markup or code.
"""

import csv
import io
import json
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rich.cells import cell_len

from chessmill.experiments.compare.comparison import ALL_COLUMNS, Comparison, Row
from chessmill.experiments.compare.evaluations import OutsidePlayer
from chessmill.experiments.compare.metrics import Metric
from chessmill.experiments.compare.summary import summary
from chessmill.experiments.compare.table import Column, columns, legend, narrowed, training_mean
from chessmill.runtime.pages import as_text
from chessmill.tracking.runs import Run

WIDTH = 100  # the characters that a table fits, unless certain columns are asked for
_GAP = "  "
_COSTS = ("parameters", "samples", "seconds", "cpu_seconds")
_SCORE_FIELDS = ("mean", "low", "high", "interval_over", "test")
_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*"},  # after `\\`, these would start its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}


def _notes(comparison: Comparison, table: Sequence[Column]) -> list[str]:
    notes = [" ".join(summary(comparison)), *comparison.warnings, *legend(comparison, table)]
    shown = {column.name for column in table}
    if hidden := [column.name for column in columns(comparison) if column.name not in shown]:
        notes.append(f"--columns can also show {', '.join(hidden)}, or {ALL_COLUMNS}.")
    return list(map(as_text, notes))


def _lines(table: Sequence[Column]) -> list[list[str]]:
    """The titles, and then each row."""
    return [list(line) for line in zip(*([column.title, *map(str, column.cells)] for column in table), strict=True)]


def _aligned(table: Sequence[Column]) -> list[str]:
    lines = _lines(table)
    widths = [max(map(cell_len, texts)) for texts in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])

    def pad(text: str, width: int, column: Column) -> str:
        space = " " * (width - cell_len(text))
        return space + text if column.is_numeric else text + space

    return [_GAP.join(map(pad, line, widths, table)).rstrip() for line in lines]


def _width(table: Sequence[Column]) -> int:
    return cell_len(_aligned(table)[1])


def _fitted(comparison: Comparison, width: int) -> list[Column]:
    return narrowed(comparison, lambda table: _width(table) <= width)


def to_terminal(comparison: Comparison, width: int | None = None) -> str:
    """An aligned table of at most `width` characters a line, by default 100, and notes.

    Settings and requested columns that do not fit continue in another table below it.
    """
    width = width or WIDTH
    shown = _fitted(comparison, width)
    shown += [column for column in columns(comparison) if column.kind == "setting" and column not in shown]
    names, *others = shown
    tables = [[names]]
    for column in others:
        if tables[-1][1:] and _width([*tables[-1], column]) > width:
            tables.append([names])
        tables[-1].append(column)
    wrapper = textwrap.TextWrapper(width, subsequent_indent=_GAP, break_on_hyphens=False)
    notes = [line for note in _notes(comparison, shown) for line in wrapper.wrap(note)]
    return "\n\n".join("\n".join(lines) for lines in (*map(_aligned, tables), notes)) + "\n"


def to_markdown(comparison: Comparison) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~&$#@]|:(?=//|\w+:)|(?<=www)\.", r"\\\g<0>", text)

    table = _fitted(comparison, WIDTH)
    lines = [[escape(text) for text in line] for line in _lines(table)]
    lines.insert(1, ["--:" if column.is_numeric else "---" for column in table])
    rows = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return rows + "".join(f"\n{escape(note)}\n" for note in _notes(comparison, table))


def to_latex(comparison: Comparison) -> str:
    """A `tabular` for the booktabs package, with the notes as comments."""

    def escape(text: str) -> str:
        return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(letter, letter) for letter in text))

    table = _fitted(comparison, WIDTH)
    titles, *rows = [" & ".join(map(escape, line)) + r" \\" for line in _lines(table)]
    alignment = "".join("r" if column.is_numeric else "l" for column in table)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", titles, r"\midrule", *rows, r"\bottomrule"]
    comments = [f"% {note.replace('^', '^ ')}" for note in _notes(comparison, table)]  # TeX reads ^^M as a line's end
    return "\n".join([*comments, *lines, r"\end{tabular}"]) + "\n"


def _score(row: Row, metric: Metric) -> dict[str, Any]:
    if (estimate := row.group.estimate(metric)) is None:
        return {}
    low, high = (end if math.isfinite(end) else None for end in estimate.interval() or (math.nan, math.nan))
    fields = (estimate.mean, low, high, estimate.basis, row.group.test(metric))
    return {**dict(zip(_SCORE_FIELDS, fields, strict=True)), "values": list(estimate.values), "items": estimate.items}


def to_csv(comparison: Comparison) -> str:
    """One line per group, with unrounded numbers. Text that a spreadsheet would run as a formula gets a leading `'`."""

    def cell(value: Any) -> Any:
        if type(value) in (int, float):
            return value
        return re.sub(r"^(?=\s*[=+\-@])|(?<=;)(?=[\s\"]*[=+\-@])", "'", as_text(value))  # some locales split at `;`

    names = [column.name for column in columns(comparison)]
    settings = [column.name for column in columns(comparison) if column.kind == "setting"]
    records = []
    for row in comparison.rows:
        group = row.group
        verdict = asdict(row.verdict)
        results = {
            **{f"{m.name}.{field}": _score(row, m).get(field) for m in comparison.metrics for field in _SCORE_FIELDS},
            "verdict.metric": comparison.metric and comparison.metric.name,
            **{f"verdict.{field}": value for field, value in verdict.items()},
            **{key: training_mean(group, key) for key in _COSTS},
        }
        records.append(
            {
                "runs": " ".join(run.name for run in group.runs),
                **{key: group.settings.get(key, "") for key in settings},
                "seeds": len(group.seeds),
                **{key: "" if value is None else value for key, value in results.items()},
            }
        )
    text = io.StringIO()
    keys = list(records[0])
    if comparison.columns not in ((), (ALL_COLUMNS,)):
        keys = [key for name in names for key in keys if name in (key, key.rpartition(".")[0])]
    lines = [keys, *([record[key] for key in keys] for record in records)]
    csv.writer(text, lineterminator="\n").writerows(map(cell, line) for line in lines)
    return text.getvalue()


def _provenance(run: Run) -> dict[str, Any]:
    fields = ("name", "commit", "parent", "date", "params", "reports", "hashes")
    return {
        **{field: getattr(run, field) for field in fields},
        **{kind: run.merged(kind) for kind in ("inputs", "libraries", "engine")},
    }


def to_json(comparison: Comparison) -> str:
    """Each group's scores and verdict, and each run's settings, reports and hashes."""
    groups = [
        {
            "runs": [run.name for run in row.group.runs],
            "repeats": [run.name for run in row.group.repeats],
            "seeds": row.group.seeds,
            "differences": row.group.differences,
            "scores": {metric.name: score for metric in comparison.metrics if (score := _score(row, metric))},
            "verdict": asdict(row.verdict),
        }
        for row in comparison.rows
    ]
    document = {
        "metric": comparison.metric and comparison.metric.name,
        "higher_is_better": comparison.metric and comparison.metric.higher_is_better,
        "summary": " ".join(summary(comparison)),
        "differing": comparison.keys,
        "groups": groups,
        "warnings": comparison.warnings,
        "runs": [_provenance(run) for run in comparison.runs],
        "test_set": comparison.test_set,
        "outside_players": [
            {"name": run.name, "player": run.player, "date": run.date, "report": run.reports["evaluate"]}
            for row in comparison.rows
            if isinstance(run := row.group.runs[0], OutsidePlayer)
        ],
    }
    return json.dumps(document, indent=2) + "\n"
