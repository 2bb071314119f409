"""`chessmill compare`: recorded runs side by side."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from chessmill.cli.project import AsJson
from chessmill.errors import require, require_choice
from chessmill.runtime.console import say

_PLOT_FORMATS = ("pdf", "svg")


def compare(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN]...",
            help="Experiments, globs of them, Git revisions, workspace, or outside players that `chessmill evaluate`"
            " has scored. Default: all.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Rank by any number that the runs logged or reported, such as validation_loss, ladder_rating,"
            " puzzle_accuracy, best_move_accuracy, played_move_accuracy, win_probability_lost, vs_random,"
            " legal_move_rate, test_loss, or validation_TERM for a term of your own.",
        ),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="RUN", help="Judge against this run or outside player, not the best.")
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print a Markdown table.")] = False,
    as_latex: Annotated[bool, typer.Option("--latex", help="Print a LaTeX table, for booktabs.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write a self-contained page.")
    ] = None,
    evaluation: Annotated[
        str | None,
        typer.Option(
            metavar="SET",
            help="Show the scores of `chessmill evaluate` on this test set, or `none` for the runs' own."
            " Default: the newest set that has all the runs.",
        ),
    ] = None,
    better: Annotated[
        str | None, typer.Option(metavar="higher|lower", help="Which way --metric is better, if its name does not say.")
    ] = None,
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...",
            help="The columns to show: metrics, settings, seeds and verdict; or all. Default: what fits the line.",
        ),
    ] = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="Also save each plot as a file in this folder.")
    ] = None,
    plot_format: Annotated[str, typer.Option(metavar="pdf|svg", help="The format of --plots.")] = "pdf",
) -> None:
    """Compare runs by the settings that differ, with seeds grouped and noise allowed for."""
    from chessmill.experiments.compare import formats
    from chessmill.experiments.compare.selection import compare_named
    from chessmill.project.folder import Project
    from chessmill.runtime.pages import as_text
    from chessmill.storage.files import write_text

    asked = {
        formats.to_json: as_json,
        formats.to_csv: as_csv,
        formats.to_markdown: as_markdown,
        formats.to_latex: as_latex,
    }
    writers = [writer for writer, wanted in asked.items() if wanted]
    require(len(writers) <= 1, "choose one of --json, --csv, --markdown and --latex")
    require(
        html is None or html.suffix.lower() in (".html", ".htm"),
        f"--html is {html}; give it a file name that ends in .html, such as runs.html",
    )
    require_choice("--plot-format", plot_format, _PLOT_FORMATS)
    require(plots or plot_format == "pdf", "--plot-format is the format of --plots; give --plots DIR too")
    require(
        plots is None or plots.suffix[1:].lower() not in _PLOT_FORMATS,
        f"--plots is {plots}, but it names a folder for several files; write --plots plots --plot-format pdf, or svg",
    )
    project = Project.find()
    chosen = [name for name in (columns or "").split(",") if name.strip()]
    comparison = compare_named(project, names or [], metric, baseline, evaluation, better, chosen)
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else formats.WIDTH
    if not chosen:
        width = min(width, formats.WIDTH)
    print(writers[0](comparison) if writers else formats.to_terminal(comparison, width), end="", flush=True)
    if as_csv or as_latex:  # these two formats have no visible place for warnings
        for warning in comparison.warnings:
            say(as_text(warning))
    if html is not None:
        from chessmill.experiments.compare.page import to_html

        write_text(html, to_html(project, comparison))
        say(f"Wrote {html}")
    if plots is not None:
        from chessmill.experiments.compare.plots import save_plots

        say(f"Wrote {len(save_plots(project, comparison, plots, plot_format))} plots to {plots}")
