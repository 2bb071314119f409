"""The course of the bandit simulations, as charts for the report's page."""

import numpy as np

from chessmill.board.jit import Array
from chessmill.charts.lines import Axis, Chart, Line, abbreviated, line_chart, percent
from chessmill.openings.study import Study

_POINTS = 100  # per curve


def thompson_shares(study: Study) -> dict[str, Array]:
    """For each arm at the top of the ranking, its share of Thompson sampling's pulls so far, after every pull."""
    pulled = study.histories["thompson"].arms
    pulls = np.arange(1, pulled.shape[1] + 1)
    return {name: (pulled == arm).mean(axis=0).cumsum() / pulls for name, arm in study.best_seen.items()}


def _chart(title: str, curves: dict[str, Array], is_share: bool = True) -> Chart:
    pulls = len(next(iter(curves.values())))
    # The first few pulls are left out, because a share swings from 0 to 100% there, and would flatten the rest.
    shown = np.unique(np.linspace(pulls // _POINTS, pulls - 1, _POINTS).round().astype(int))
    lines = [
        Line(name, row, list(zip((shown + 1).tolist(), curve[shown].tolist(), strict=True)))
        for row, (name, curve) in enumerate(curves.items())
    ]
    y_axis = Axis.over((y for line in lines for _, y in line.points), title, percent if is_share else abbreviated)
    return line_chart(Axis.over([0, pulls], "pulls", abbreviated), y_axis, lines)


def bandit_charts(study: Study) -> dict[str, Chart]:
    """The `win_rate` and `regret` of each algorithm, and the `thompson` shares; or nothing if no bandit ran."""
    if not study.histories:
        return {}
    histories = {study.report["bandits"][key]["title"]: history for key, history in study.histories.items()}
    return {
        "win_rate": _chart("Win rate so far", {title: one.win_rate.mean(axis=0) for title, one in histories.items()}),
        "regret": _chart("Regret so far", {title: one.regret.mean(axis=0) for title, one in histories.items()}, False),
        "thompson": _chart("Share of Thompson sampling's pulls so far", thompson_shares(study)),
    }
