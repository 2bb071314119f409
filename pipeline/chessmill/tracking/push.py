"""Sharing a recorded run: its outputs go to a DVC remote, and its record to a Git remote."""

from collections.abc import Sequence
from contextlib import chdir

from chessmill.errors import ChessmillError, DamagedError, require, require_choice
from chessmill.project.folder import OUTPUTS, Project
from chessmill.tracking.cache import Cache
from chessmill.tracking.commands import checked_git, current_remotes
from chessmill.tracking.runs import Run
from chessmill.tracking.usage import EXPERIMENT_REFS


def push_outputs(project: Project, run: Run, stages: Sequence[str], remote: str | None) -> int:
    """Upload what some stages of a run wrote to one of today's DVC remotes, and return how many files were new there.

    Raises:
        ChessmillError: There is no such remote, the local cache lacks an output, or the upload fails.
    """
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    require(run.commit, "the workspace is not recorded; record it with `chessmill run`, or use `dvc push`")
    cache = Cache.of(project)
    settings = current_remotes(project)
    remote = remote or settings["core"].get("remote")
    require(remote and settings["remote"], "there is no default DVC remote; add one with `dvc remote add -d NAME URL`")
    require_choice("the DVC remote", remote, tuple(settings["remote"]))
    outputs = {f"data/{OUTPUTS[stage]}": run.hashes[stage] for stage in stages}
    for path, digest in outputs.items():
        if not cache.holds(digest):  # DVC would skip it, and report success
            raise DamagedError(f"{path} of {run.name} is not in this DVC cache; push it from where it was made")
    try:
        with chdir(project.root), Repo(config=settings) as repo:  # in a commit, DVC finds only relative targets
            return int(repo.push(list(outputs), remote=remote, revs=[run.commit], workspace=False))
    except DvcException as error:
        raise ChessmillError(f"DVC could not push {run.name} to {remote}: {error}") from error


def push_record(project: Project, run: Run, git_remote: str) -> bool:
    """Push an experiment's Git ref. Returns False for a run that is an ordinary commit, which `git push` shares."""
    listing = checked_git(
        project.root, "for-each-ref", "--format=%(refname)", f"--points-at={run.commit}", EXPERIMENT_REFS
    )
    refs = [ref for ref in listing.split() if run.parent and run.parent[2:] in ref]
    if refs:
        checked_git(project.root, "push", "--quiet", "--end-of-options", git_remote, *(f"{ref}:{ref}" for ref in refs))
    return bool(refs)
