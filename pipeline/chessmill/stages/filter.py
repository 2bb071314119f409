"""The `filter` stage: drop the games that the settings rule out."""

from chessmill.games.config import FilterConfig
from chessmill.games.filters import filter_games
from chessmill.project.params import build
from chessmill.stages.context import Report, Stage


def run(stage: Stage) -> Report:
    games = stage.input("ingest", "games")
    config = build(FilterConfig, "filter", stage.params["filter"])
    with stage.work(games) as work:
        return filter_games(games, work / "out", config, stage.executor, work)
