"""Draw the openings report's figures as PNG files, for use outside its page."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, StrMethodFormatter

from chessmill.board.jit import Array
from chessmill.charts.figures import COLOURS, QUIET, render
from chessmill.openings.curves import thompson_shares
from chessmill.openings.estimates import BEST
from chessmill.openings.study import Study
from chessmill.runtime.pages import as_text

_BLUE, _ORANGE = COLOURS[:2]
_WIDTH = 10.0  # in inches
_MOST_POINTS = 400  # per curve
_MOST_BARS = 6
_MOST_LETTERS = 70  # per label
_COUNT = "{x:,.0f}"


def _percent() -> FuncFormatter:
    return FuncFormatter(lambda share, _: f"{100 * share:g}%")


def _label(name: str) -> str:
    text = as_text(name)
    return text if len(text) <= _MOST_LETTERS else text[: _MOST_LETTERS - 1] + "…"


def _bars(axes: Axes, title: str, counts: Mapping[str, int]) -> None:
    moves, total = list(counts)[:_MOST_BARS], sum(counts.values())
    bars = axes.barh(moves, [counts[move] for move in moves], color=_BLUE)
    axes.bar_label(bars, [f"{counts[move]:,} ({counts[move] / total:.0%})" for move in moves], padding=3)
    axes.set(title=title, xticks=[], xlim=(0, counts[moves[0]] * 1.55), ylim=(_MOST_BARS - 0.5, -0.6))
    axes.spines["bottom"].set_visible(False)
    axes.tick_params(length=0)


def _first_moves(study: Study) -> Figure:
    figure, report = Figure((_WIDTH, 2.3)), study.report
    first, *others = figure.subplots(1, 3)
    _bars(first, "White's first move", report["first_moves"])
    for axes, (move, replies) in zip(others, report["replies"].items(), strict=False):
        _bars(axes, f"Black's reply to 1. {move}", replies)
    for axes in others[len(report["replies"]) :]:
        axes.set_visible(False)
    return figure


def _destinations(study: Study) -> Figure:
    counts = np.array(list(study.report["destinations"].values())).reshape(8, 8)
    figure, shares = Figure((4.6, 4.6)), 100 * counts / counts.sum()
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", origin="lower", vmin=0)
    for (rank, file), share in np.ndenumerate(shares):
        colour = "white" if share > 0.6 * shares.max() else "black"
        axes.text(file, rank, f"{share:.1f}", ha="center", va="center", color=colour)
    axes.set_xticks(range(8), list("abcdefgh"))
    axes.set_yticks(range(8), list("12345678"))
    axes.set_title("Where moves end, in percent of all moves")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return figure


def _by_pulls(axes: Axes, study: Study) -> Array:
    """Set up an x axis that counts pulls, and return the indices of the pulls to plot."""
    pulls = study.report["settings"]["pulls"]
    axes.set(xlabel="Pulls", xlim=(0, pulls))
    axes.xaxis.set(
        major_locator=MaxNLocator(5, steps=[1, 2, 5], integer=True), major_formatter=StrMethodFormatter(_COUNT)
    )
    return np.unique(np.linspace(0, pulls - 1, _MOST_POINTS).round().astype(int))


def _bandits(study: Study) -> Figure:
    figure = Figure((_WIDTH, 3.8))
    rates, regrets = figure.subplots(1, 2)
    settled = []  # the first few pulls swing from 0 to 100%, and would flatten the rest
    for index, (key, history) in enumerate(study.histories.items()):
        colour, title = (
            COLOURS[(len(study.histories) - 1 - index) % len(COLOURS)],
            study.report["bandits"][key]["title"],
        )
        for axes, curves in ((rates, history.win_rate), (regrets, history.regret)):
            at = _by_pulls(axes, study)
            mean, error = curves[:, at].mean(axis=0), curves[:, at].std(axis=0) / np.sqrt(max(len(curves) - 1, 1))
            band = np.array([mean - error, mean + error])
            axes.fill_between(at + 1, *band, color=colour, alpha=0.16, linewidth=0)
            axes.plot(at + 1, mean, color=colour, label=title)
            axes.grid(True, axis="y")
            if axes is rates:
                settled.append(band[:, len(at) // 30 :])
    rates.set(title=f"Win rate so far, for {study.report['colour'].title()}")
    rates.set_ylim(np.min(settled) - 0.01, np.max(settled) + 0.01)
    rates.yaxis.set_major_formatter(_percent())
    regrets.set(title="Regret so far: reward lost against the best arm", ylim=(0, None))
    regrets.yaxis.set_major_formatter(FuncFormatter(lambda regret, _: f"{regret:,g}"))
    figure.legend(*rates.get_legend_handles_labels(), loc="outside lower center", ncols=5, columnspacing=1.2)
    return figure


def _thompson(study: Study) -> Figure:
    figure = Figure((_WIDTH, 4.2))
    axes, rows = figure.subplots(), {row["name"]: row for row in study.report["ranking"]}
    at = _by_pulls(axes, study)
    shares = [share[at] for share in thompson_shares(study).values()]
    layers = axes.stackplot(at + 1, shares, colors=COLOURS, edgecolor="white", linewidth=0.3)
    labels = [f"{_label(name)}\nwon {rows[name]['wins']:,} of {rows[name]['games']:,}" for name in study.best_seen]
    figure.legend(layers[::-1], labels[::-1], loc="outside right center", fontsize=8)
    axes.set(title=f"Thompson sampling's pulls so far on the {len(labels)} best arms by shrunk score")
    axes.yaxis.set_major_formatter(_percent())
    axes.grid(axis="y")
    return figure


def _by_score(axes: Axes, study: Study, title: str, names: list[str]) -> None:
    """Set up a chart with one row per arm and the score on the x axis."""
    axes.axvline(study.report["overall"]["score"], color=QUIET, linestyle="--", linewidth=1, label="All games")
    axes.set_yticks(range(len(names)), [_label(name) for name in names])
    axes.set(title=title, ylim=(len(names) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(_percent())
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _recommendations(study: Study) -> Figure:
    rows = study.report["ranking"][:BEST]
    figure, places = Figure((_WIDTH, 1.1 + 0.26 * len(rows))), range(len(rows))
    axes = figure.subplots()
    axes.hlines(places, [row["low"] for row in rows], [row["high"] for row in rows], color=_BLUE, label="95% interval")
    axes.plot([row["shrunk_score"] for row in rows], places, "o", color=_BLUE, label="Shrunk score")
    axes.plot([row["score"] for row in rows], places, "x", color=QUIET, label="Raw score")
    _by_score(axes, study, f"The best scores for {study.report['colour'].title()}", [row["name"] for row in rows])
    figure.legend(loc="outside lower right", ncols=4)
    return figure


def _held_out(study: Study) -> Figure:
    rows = list(study.report["held_out"].values())
    figure = Figure((_WIDTH, 2.0))
    axes = figure.subplots()
    places = range(len(rows))
    axes.hlines(places, [row["low"] for row in rows], [row["high"] for row in rows], color=_BLUE, label="95% interval")
    axes.plot([row["held_out_score"] for row in rows], places, "o", color=_BLUE, label="Score, held out")
    axes.plot([row["in_sample_score"] for row in rows], places, "x", color=_ORANGE, label="Score, in sample")
    title = f"The best of half the games, as the mean of {rows[0]['halvings']} halvings"
    _by_score(axes, study, title, [f"Picked by {method} score" for method in study.report["held_out"]])
    figure.legend(loc="outside lower right", ncols=4)
    return figure


# Each figure's drawing function, and the key of the report that must be non-empty for it to be drawn.
_FIGURES: dict[str, tuple[Callable[[Study], Figure], str]] = {
    "first_moves": (_first_moves, "games"),
    "destinations": (_destinations, "games"),
    "bandits": (_bandits, "bandits"),
    "thompson": (_thompson, "bandits"),
    "recommendations": (_recommendations, "ranking"),
    "held_out": (_held_out, "held_out"),
}


def draw_figures(study: Study) -> dict[str, bytes]:
    """The PNG of each figure that the study has the data for."""
    drawings = {name: functools.partial(draw, study) for name, (draw, needs) in _FIGURES.items() if study.report[needs]}
    return {name: render(draw, "png") for name, draw in drawings.items()}
