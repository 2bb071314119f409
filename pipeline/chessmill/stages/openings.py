"""The `openings` stage: study the openings of all the ingested games. No other stage depends on it."""

from chessmill.openings.config import OpeningsConfig
from chessmill.openings.names import read_names
from chessmill.openings.report import PAGE, write_report
from chessmill.openings.study import study_openings
from chessmill.openings.tally import tally_games
from chessmill.project.params import build
from chessmill.stages.context import Report, Stage


def run(stage: Stage) -> Report:
    games = stage.input("ingest", "games")
    config = build(OpeningsConfig, "openings", stage.params["openings"])
    names = read_names(stage.project.input(config.names)) if config.names else None
    with stage.work(games) as work:
        study = study_openings(tally_games(games, config, names, stage.executor, work), config)
        write_report(study, work / "out")
    return {
        "rows_in": games.rows("games"),
        "rows_out": study.report["games"],
        "dropped": study.report["dropped"],
        "notes": [*study.report["notes"], f"the report is data/openings/{PAGE}"],
    }
