"""Write an openings study to a folder: `report.json`, a self-contained `report.html`, and the figures as PNG."""

import functools
from contextlib import suppress
from pathlib import Path

from chessmill.charts.lines import Axis, percent
from chessmill.charts.page import render_page
from chessmill.errors import InputError
from chessmill.openings.choices import RAREST_SHARE
from chessmill.openings.curves import bandit_charts, thompson_shares
from chessmill.openings.estimates import BEST
from chessmill.openings.study import Study
from chessmill.openings.tally import MIN_PLIES
from chessmill.runtime.pages import page_templates
from chessmill.storage.files import by_rename, read_json, write_json, write_text

REPORT, PAGE = "report.json", "report.html"
_FIGURES = ("first_moves", "destinations", "bandits", "thompson", "recommendations", "held_out")


def report_files(out: Path) -> list[Path]:
    return [out / name for name in (REPORT, PAGE, *(f"{figure}.png" for figure in _FIGURES))]


def require_replaceable(out: Path) -> None:
    """Raise `InputError` if writing a report to `out` would replace anything but an earlier one."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, where a folder is needed; choose another --out")
    with suppress(OSError, ValueError, TypeError):
        if {"first_moves", "final_win_rate"} <= set(read_json(out / REPORT)):
            return
    for path in filter(Path.exists, report_files(out)):
        raise InputError(f"{path} was not written by chessmill openings; move it, or choose another --out")


def _page(study: Study) -> str:
    templates = page_templates(__package__)
    templates.filters["percent"] = lambda share: "" if share is None else f"{share:.1%}"
    values = {
        "best": BEST,
        "min_plies": MIN_PLIES,
        "rarest_share": RAREST_SHARE,
        "axis_over": functools.partial(Axis.over, label=percent),
        "charts": bandit_charts(study),
        "pull_shares": {name: shares[-1] for name, shares in thompson_shares(study).items()} if study.histories else {},
    }
    return render_page(templates, "report.html.jinja", ["report.css"], study.report | values)


def write_report(study: Study, out: Path) -> None:
    """Write the report to `out`, replacing an earlier one. Other files in that folder are left alone."""
    require_replaceable(out)
    figures = {}
    if study.report["settings"]["figures"] and study.report["games"]:
        from chessmill.openings.figures import draw_figures

        figures = draw_figures(study)
    write_json(out / REPORT, study.report)  # first, because `require_replaceable` recognises a report by this file
    write_text(out / PAGE, _page(study))
    for name in _FIGURES:
        if name not in figures:
            (out / f"{name}.png").unlink(missing_ok=True)
            continue
        with by_rename(out / f"{name}.png") as partial:
            partial.write_bytes(figures[name])
