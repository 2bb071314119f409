"""The `openings` stage: study the openings of all the ingested games, if asked to. No other stage depends on it."""

from chessmill.openings.config import OpeningsConfig
from chessmill.project.params import build
from chessmill.stages.context import Report, Stage
from chessmill.storage.files import write_text
from chessmill.storage.manifest import Manifest


def _study(stage: Stage, games: Manifest) -> Report:
    from chessmill.openings.names import read_names
    from chessmill.openings.report import PAGE, write_report
    from chessmill.openings.study import study_openings
    from chessmill.openings.tally import tally_games

    config = build(OpeningsConfig, "openings", stage.params["openings"])
    names = read_names(stage.project.input(config.names)) if config.names else None
    with stage.work(games) as work:
        study = study_openings(tally_games(games, config, names, stage.executor, work), config)
        write_report(study, work / "out")
    return {
        "rows_out": study.report["games"],
        "dropped": study.report["dropped"],
        "notes": [*study.report["notes"], f"the report is data/openings/{PAGE}"],
    }


def _skip(stage: Stage, games: Manifest) -> Report:
    """Leave only a note. DVC has no optional stages, and this one must stay there for `dvc repro openings`."""
    note = "The openings study was not asked for. `chessmill run --until openings` writes it here."
    with stage.work(games) as work:
        write_text(work / "out" / "README.txt", f"{note}\n")
    return {"rows_out": 0, "dropped": {"not_asked_for": games.rows("games")}, "notes": [note]}


def run(stage: Stage) -> Report:
    games = stage.input("ingest", "games")
    enabled = stage.fingerprint["request"]
    return {"enabled": enabled, "rows_in": games.rows("games"), **(_study if enabled else _skip)(stage, games)}
