"""Finding or downloading the puzzle file that `evaluate.puzzles` names."""

from chessmill.errors import InputError
from chessmill.project.folder import Project
from chessmill.project.params import Params
from chessmill.storage.inputs import InputFile, content_hash


def is_download(setting: str | None) -> bool:
    return setting == "lichess" or str(setting).startswith(("http://", "https://", "env:"))


def without_download(params: Params) -> Params:
    """Return the settings without any puzzles that would have to be downloaded, for a dry run."""
    if not is_download(params["evaluate"].get("puzzles")):
        return params
    return params | {"evaluate": params["evaluate"] | {"puzzles": None}}


def puzzle_file(project: Project, setting: str | None) -> InputFile | None:
    """Return the puzzle file, or None if there is none. A URL is downloaded on first use, which is in `prepare`."""
    if not setting or setting == "none":
        return None
    if is_download(setting):
        from chessmill.sources.puzzles import fetch_puzzles

        return fetch_puzzles(setting, project.work)
    path = project.input(setting)
    if not path.is_file():
        raise InputError(f"evaluate.puzzles is {setting}, which is not a file (relative paths start at {project.base})")
    return InputFile(setting, path, content_hash(path, project.work))
