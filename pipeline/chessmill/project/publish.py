"""Handing a stage's finished files to DVC without a copy on the project's own disk.

Within one filesystem, `data/` gets hard links. If the work folder is on another filesystem, `data/` gets temporary
symbolic links instead (the code calls them a loan), which DVC replaces with links into its cache. A plain copy would
not do, because DVC would leave it on the project's disk for good.
"""

from contextlib import suppress
from pathlib import Path

from chessmill.project.folder import STAGES, Project
from chessmill.storage.files import digest_of, files_under, link_tree, remove, write_json

PUBLISHED = "published.json"  # in a work folder whose outputs were handed to DVC
LENT = "lent"  # the folder, in the work folder, that temporary symbolic links point into
BORROWER = "borrower.json"  # names the project that has those links


def _loans(project: Project) -> Path:
    """Return where the links point. It is not the stage's own folder, which another project may delete at any time."""
    return project.work.resolve() / LENT / digest_of(str(project.root))[:24]


def _lend(out: Path, project: Project, stage: str) -> None:
    loan, target = _loans(project) / stage, project.output(stage)
    write_json(loan.parent / BORROWER, {"project": str(project.root)})
    link_tree(out, loan)
    for file in files_under(loan):
        link = target / file.relative_to(loan)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)


def publish(out: Path, project: Project, stage: str) -> None:
    """Make the files of `out` the stage's output."""
    target = project.output(stage)
    remove(target)
    target.mkdir(parents=True)
    if out.stat().st_dev != target.stat().st_dev:
        with suppress(OSError):  # some filesystems have no symbolic links
            return _lend(out, project, stage)
    return link_tree(out, target)


def is_borrowed(loan: Path, project: Project) -> bool:
    """Whether the project's `data/` still points into a loan, as it does after `dvc repro --no-commit`."""
    return any(file.resolve().is_relative_to(loan.resolve()) for file in project.output(loan.name).rglob("*"))


def end_loans(project: Project) -> None:
    """Delete the files that temporary links pointed to, once DVC has cached them."""
    for loan in (_loans(project) / stage for stage in STAGES):
        if loan.is_dir() and not is_borrowed(loan, project):
            remove(loan)
