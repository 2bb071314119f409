"""`chessmill rounds`: runs in which a model learns from its own mistakes, one after another."""

import json
import os
from typing import Annotated

import typer

from chessmill.cli.project import AsJson, overrides_from, require_work, run_params
from chessmill.runtime.console import say


def rounds(
    name: Annotated[str, typer.Option(help="Round N is recorded as the experiment NAME-N.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Hydra overrides, for every round.")
    ] = None,
    count: Annotated[int, typer.Option("--rounds", min=1, help="The number of the last round.")] = 3,
    start: Annotated[
        str | None, typer.Option("--from", metavar="RUN", help="Take this run's settings and model as round 0.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Start from this model, in place of training round 0.")
    ] = None,
    then: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="An override from round 1 on. It can be repeated.")
    ] = None,
    games: Annotated[
        int | None, typer.Option(min=1, help="Games per round; by default enough for the round's rows.")
    ] = None,
    style: Annotated[
        str | None, typer.Option(metavar="KEY=VALUE,...", help="The model's options as a player: temperature=0.3.")
    ] = None,
    opponent: Annotated[
        str | None, typer.Option(metavar="PLAYER", help="Whom the model plays; by default itself.")
    ] = None,
    share: Annotated[float, typer.Option(help="The share of the training rows that its own games give.")] = 0.3,
    candidates: Annotated[
        int, typer.Option(min=1, help="Label this many of its positions for each row, and keep its worst moves.")
    ] = 3,
    as_json: AsJson = False,
    resume: Annotated[bool, typer.Option("--resume", help="Accept a checkpoint that other code wrote.")] = False,
) -> None:
    """Let a model play, label its positions, and train on its mistakes, in rounds. Run it again to resume."""
    from chessmill.experiments.rounds import Recipe, recorded_round
    from chessmill.project.compose import compose
    from chessmill.project.folder import Project
    from chessmill.project.summary import summarise
    from chessmill.stages.locations import locations_of
    from chessmill.stages.resume import RESUME_VARIABLE
    from chessmill.stages.validate import validate
    from chessmill.tracking.record import check_name
    from chessmill.tracking.saved_model import EXPERIMENT_PREFIX

    project = Project.find()
    require_work(project)
    if resume:
        os.environ[RESUME_VARIABLE] = "1"
    if start and not base:
        base = EXPERIMENT_PREFIX + start.removeprefix(EXPERIMENT_PREFIX)
    recipe = Recipe(name, base, games, style, opponent, share, candidates)
    later = compose(project, overrides_from(project, start, [*(overrides or []), *(then or [])]))
    validate(later, project.work)
    recipe.check(later, locations_of(project))
    settings = {} if base else {recipe.experiment(0): compose(project, overrides or [])}
    settings |= {recipe.experiment(number): recipe.settings(later, number) for number in range(1, count + 1)}

    reports = {}
    for experiment, params in settings.items():
        if run := recorded_round(project, experiment, params):
            say(f"{experiment} is recorded already")
            reports[experiment] = run.reports
        else:
            check_name(project, experiment)
    for experiment, params in settings.items():
        if experiment not in reports:
            say(f"Running {experiment}")
            _, reports[experiment] = run_params(project, params, experiment)
    if as_json:
        print(json.dumps({"rounds": [{"experiment": one, **reports[one]} for one in settings]}, indent=2))
        return
    for experiment in settings:
        print(f"{experiment}:\n{summarise({stage: reports[experiment][stage] for stage in ('shard', 'evaluate')})}")
    print(f"Each round is an experiment; see `chessmill compare '{name}-*'`.")
