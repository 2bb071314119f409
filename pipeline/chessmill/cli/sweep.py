"""`chessmill sweep`, and the commands that watch, cancel and retry a sweep."""

import json
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from chessmill.cli.project import AsJson, From, Track, overrides_from, require_work
from chessmill.errors import require
from chessmill.runtime.console import say

if TYPE_CHECKING:
    from chessmill.experiments.sweep.folder import Job, Sweep
    from chessmill.project.folder import Project
    from chessmill.project.params import Params

_Names = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SWEEP | JOB...]", help="A sweep, or some of its jobs; by default the latest sweep."),
]
_Detach = Annotated[bool, typer.Option("--detach", help="Start the jobs, and do not wait for them.")]
_Parallel = Annotated[
    int | None, typer.Option(min=1, help="Points to run at once, here or on Ray; by default one per GPU, or one.")
]


class _StartByDefault(TyperGroup):
    """Reads `chessmill sweep KEY=A,B` as `chessmill sweep start KEY=A,B`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        starts = bool(args) and args[0] != "--help" and (args[0].startswith(("-", "~")) or "=" in args[0])
        return super().parse_args(ctx, ["start", *args] if starts else args)


app = typer.Typer(
    cls=_StartByDefault,
    help="Run a grid or a search, here or on a cluster: `chessmill sweep KEY=A,B ...`, short for `sweep start`.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def _find(names: list[str] | None) -> "tuple[Sweep, list[Job]]":
    from chessmill.experiments.sweep.folder import find
    from chessmill.project.folder import Project

    return find(Project.find(), names or [])


def _checks(project: "Project", download: bool) -> "list[Callable[[Params], object]]":
    """Return the checks of a point: first of its settings, then of its input files, which also downloads puzzles."""
    from chessmill.stages.inputs.puzzle_file import without_download
    from chessmill.stages.prepare import fingerprints
    from chessmill.stages.validate import validate

    return [
        lambda params: validate(params, project.work),
        lambda params: fingerprints(project, params if download else without_download(params)),
    ]


def _check_place(project: "Project", cluster: str | None, parallel: int | None) -> bool:
    """Check `--parallel`, and return whether the jobs go into a cluster's queue."""
    from chessmill.experiments.clusters import load_cluster
    from chessmill.experiments.sweep.cluster import queues_jobs
    from chessmill.experiments.sweep.local import slots

    if cluster is None or not queues_jobs(load_cluster(project, cluster)):
        slots(parallel)
        return False
    require(parallel is None, f"--parallel is for this machine; set array_parallel in conf/cluster/{cluster}.yaml")
    return True


def _advice(sweep: "Sweep") -> str:
    """Say where a finished sweep's results are."""
    from chessmill.experiments.sweep.status import best_trial

    if not (sweep.search and (best := best_trial(sweep))):
        return "Each point is an experiment of that name; see `chessmill compare` or `dvc exp show`."
    job, score = best
    metric = sweep.search.metric
    return (
        f"The best trial is {job.name}, with {metric} {score:.4f}: {shlex.join(job.swept)}\n"
        f"See them all with `chessmill compare '{sweep.name}-*' --metric {metric} --html {sweep.name}.html`."
    )


def _show(sweep: "Sweep", jobs: "Sequence[Job]", as_json: bool) -> None:
    """Print the jobs' states, and exit with 1 if any has ended and is not done."""
    from chessmill.experiments.sweep.status import log_files, statuses, table, tally

    found = statuses(sweep, jobs)
    unfinished = any(status.state != "done" and not status.active for status in found)
    if as_json:
        rows = [
            vars(status.job)
            | {key: value for key, value in vars(status).items() if key != "job"}
            | {"logs": list(map(str, log_files(sweep, status.job)))}
            for status in found
        ]
        print(json.dumps({"sweep": sweep.name, "cluster": sweep.cluster, "jobs": rows}, indent=2))
    else:
        print(*table(found), f"{sweep.name}, {tally(found)}", sep="\n")
        if unfinished:
            print(f"See why with `chessmill sweep logs JOB`, and go on with `chessmill sweep retry {sweep.name}`.")
        elif any(status.active for status in found):
            print(f"Follow it with `chessmill sweep status {sweep.name} --wait`.")
        else:
            print(_advice(sweep))
    if unfinished:
        raise typer.Exit(1)


def _run(sweep: "Sweep", jobs: "Sequence[Job]", parallel: int | None, detach: bool, as_json: bool) -> None:
    """Launch jobs, wait for them unless `detach` is set, and print their states."""
    from chessmill.experiments.sweep import control

    queued = _check_place(sweep.project, sweep.cluster, parallel)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started = control.launch(sweep, jobs, parallel)
    names = {job.name for job in (*started, *jobs)}
    jobs = [job for job in sweep.jobs if job.name in names]
    where = f"the cluster {sweep.cluster}" if sweep.cluster else "this machine"
    try:
        say(f"{sweep.name}: {len(started)} job(s) on {where}" if started else "Nothing has failed or been cancelled.")
        if not detach:
            control.wait(sweep, jobs)
    except KeyboardInterrupt:
        if queued:
            say(f"The jobs go on running on the cluster; stop them with `chessmill sweep cancel {sweep.name}`.")
        else:
            control.cancel(sweep, started)
            say(f"Cancelled; go on with `chessmill sweep retry {sweep.name}`.")
        raise
    _show(sweep, jobs, as_json)


def _preview(sweep: "Sweep", scripts: list[str], as_json: bool) -> None:
    if as_json:
        plan = {"sweep": sweep.name, "cluster": sweep.cluster, "jobs": list(map(vars, sweep.jobs)), "scripts": scripts}
        print(json.dumps(plan, indent=2))
        return
    for job in sweep.jobs:
        print(" ".join(filter(None, [job.name, job.needs and f"(after {job.needs})", shlex.join(job.swept)])))
    for script in scripts:
        print(f"\n{script}", end="")
    say("Every point is valid. Nothing was started.")


@app.command()
def start(
    overrides: Annotated[
        list[str],
        typer.Argument(metavar="KEY=A,B...", help="Hydra overrides, which may give several values."),
    ],
    cluster: Annotated[str | None, typer.Option(metavar="NAME", help="Run on the cluster conf/cluster/NAME.")] = None,
    name: Annotated[str | None, typer.Option(help="Name the points NAME-1, NAME-2...; by default sweepN.")] = None,
    parallel: _Parallel = None,
    detach: _Detach = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the points and show the jobs.")] = False,
    as_json: AsJson = False,
    start: From = None,
    track: Track = None,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Search the values with Optuna in so many trials, instead of running all.")
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="The validation metric to search by; by default validation_loss.")
    ] = None,
    better: Annotated[
        str | None, typer.Option(metavar="higher|lower", help="Which way --metric is better, if its name does not say.")
    ] = None,
) -> None:
    """Run every combination of the values, or search among them. Each point is a DVC experiment."""
    from chessmill.executors.backend import backend_for
    from chessmill.experiments.clusters import load_cluster
    from chessmill.experiments.sweep.cluster import scripts
    from chessmill.experiments.sweep.plan import make_plan, search_for
    from chessmill.project.folder import Project

    project = Project.find()
    require_work(project)
    _check_place(project, cluster, parallel)
    settings = None if cluster is None else load_cluster(project, cluster)
    if settings and not dry_run:
        backend_for(settings).check_connection()  # before anything is downloaded
    overrides = overrides_from(project, start, overrides)
    require(trials or not (metric or better), "--metric and --better are for a search; add --trials N")
    search = search_for(trials, metric, better, overrides) if trials else None
    plan = make_plan(project, overrides, _checks(project, download=not dry_run), name, cluster, track or [], search)
    rendered = scripts(plan.sweep, settings) if settings else []
    if dry_run:
        _preview(plan.sweep, rendered, as_json)
    else:
        _run(plan.write(), plan.sweep.jobs, parallel, detach, as_json)


@app.command()
def status(
    names: _Names = None,
    wait: Annotated[bool, typer.Option("--wait", help="First wait for the jobs to end.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each job's state, step and latest loss. Exits with 1 if any failed, was skipped or was cancelled."""
    from chessmill.experiments.sweep import control

    sweep, jobs = _find(names)
    if wait:
        control.wait(sweep, jobs)
    _show(sweep, jobs, as_json)


@app.command()
def logs(names: _Names = None) -> None:
    """Print what jobs have logged so far."""
    from chessmill.experiments.sweep.status import log_files

    sweep, jobs = _find(names)
    for job in jobs:
        paths = [path for path in log_files(sweep, job) if path.stat().st_size]
        if not paths:
            say(f"{job.name} has logged nothing")
        for path in paths:
            print(f"==> {job.name}: {path} <==", flush=True)
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)


@app.command()
def cancel(names: _Names = None) -> None:
    """Stop jobs. What they have finished is kept for a retry."""
    from chessmill.experiments.sweep import control
    from chessmill.experiments.sweep.status import table

    found = control.cancel(*_find(names))
    print("\n".join(table(found)) if found else "Nothing is waiting or running.")


@app.command()
def retry(names: _Names = None, parallel: _Parallel = None, detach: _Detach = False, as_json: AsJson = False) -> None:
    """Run again only the jobs that failed, were skipped or were cancelled."""
    sweep, jobs = _find(names)
    _run(sweep, jobs, parallel, detach, as_json)


@app.command(hidden=True)
def job(folder: Path, names: list[str]) -> None:
    """Run one job of a sweep. Sweeps start this command themselves."""
    from chessmill.experiments.sweep.folder import Sweep
    from chessmill.experiments.sweep.job import run_job
    from chessmill.stages.runner import release_work

    sweep = Sweep.load(folder)
    # Only job arrays that an earlier release has queued name several jobs.
    index = int(os.environ["SLURM_ARRAY_TASK_ID"]) if len(names) > 1 else 0
    raise typer.Exit(not run_job(sweep, sweep.by_name[names[index]], release_work))


@app.command(hidden=True)
def supervise(folder: Path, launch: str, descriptor: int, parallel: int) -> None:
    """Run a sweep's jobs on this machine. Sweeps start this command themselves."""
    from chessmill.experiments.sweep import local
    from chessmill.experiments.sweep.folder import Sweep

    local.supervise(Sweep.load(folder), local.Launch(launch, descriptor), parallel or None)
