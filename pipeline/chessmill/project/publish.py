"""Handing a stage's finished files to DVC without a copy on the project's own disk.

Hard links do that within one filesystem. From another, the files are lent: `data/` gets symbolic links, which
DVC replaces once it has cached what they point to. It would leave a plain copy in `data/` for good.
"""

from contextlib import suppress
from pathlib import Path

from chessmill.project.folder import STAGES, Project
from chessmill.storage.files import digest_of, files_under, link_tree, remove, write_json

PUBLISHED = "published.json"  # in a work folder whose outputs were handed to DVC
LENT, BORROWER = "lent", "borrower.json"


def _loans(project: Project) -> Path:
    """Apart from the stage's work folder, which another project that shares it may delete at any time."""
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
    """Delete the lent files that DVC has cached."""
    for loan in (_loans(project) / stage for stage in STAGES):
        if loan.is_dir() and not is_borrowed(loan, project):
            remove(loan)
