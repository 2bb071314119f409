"""Puzzles from the web."""

from pathlib import Path

from chessmill.sources.config import LICHESS_DATABASE, check_url
from chessmill.sources.download import downloading
from chessmill.sources.urls import locate
from chessmill.storage.inputs import InputFile


def fetch_puzzles(location: str, work: Path, base_url: str = LICHESS_DATABASE) -> InputFile:
    """The puzzle file at a URL, or for the word `lichess` the puzzle database at `base_url`.

    It is downloaded once and then reused with no network. Lichess overwrites its file, so the checksum
    is what tells two copies apart.
    """
    url = f"{base_url}/lichess_db_puzzle.csv.zst" if location == "lichess" else location
    check_url("evaluate.puzzles", url)
    resource, name = locate(url)
    with downloading(resource, work) as download:
        return download.whole(name)
