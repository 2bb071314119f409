"""Running a source as the `download` stage does."""

from chessmill.fingerprints.dependencies import Locations
from chessmill.sources.base import FetchContext
from tests.data import SERIAL


def fetch(source, work, base):
    return source.fetch(FetchContext(Locations(base, work), work, SERIAL))
