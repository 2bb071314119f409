"""The built-in sources, by the `source.name` that chooses each."""

from chessmill.runtime.targets import Registry
from chessmill.sources.base import Source

SOURCES: Registry[Source] = Registry(
    Source,
    {
        "selfplay": "chessmill.sources.selfplay.SelfplaySource",
        "files": "chessmill.sources.files.FilesSource",
        "positions": "chessmill.sources.positions.PositionsSource",
        "url": "chessmill.sources.urls.UrlSource",
        "lichess": "chessmill.sources.lichess.LichessSource",
        "lichess_user": "chessmill.sources.lichess_user.LichessUserSource",
        "chesscom": "chessmill.sources.chesscom.ChesscomSource",
        "mix": "chessmill.project.mix.MixSource",
    },
)
