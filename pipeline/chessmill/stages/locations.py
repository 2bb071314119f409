"""Telling sources and teachers, which know nothing about projects, where a project's files are."""

from dataclasses import replace
from functools import partial

from chessmill.fingerprints.dependencies import Locations
from chessmill.project.folder import Project
from chessmill.tracking.saved_model import resolve_model


def locations_of(project: Project) -> Locations:
    """Return a project's locations. `exp:NAME` is looked up in the user's checkout, even when a snapshot runs."""
    return Locations(project.base, project.work, partial(resolve_model, project=replace(project, root=project.base)))
