import io

import chess.pgn

from chessmill.sources.selfplay import SelfplaySource, generate
from tests.data import SERIAL, fresh


def played(tmp_path, **settings):
    work = fresh(tmp_path)
    generate(SelfplaySource(max_nodes=400, **settings), work / "games.pgn", SERIAL, work)
    return (work / "games.pgn").read_text()


def test_games_are_legal_varied_mostly_decisive_and_seeded(tmp_path):
    text = played(tmp_path, games=12)
    stream = io.StringIO(text)
    games = list(iter(lambda: chess.pgn.read_game(stream), None))
    assert len({tuple(game.mainline_moves())[:4] for game in games}) == 12
    assert not any(game.errors for game in games)
    decisive = [game for game in games if game.headers["Result"] in ("1-0", "0-1")]
    assert len(decisive) >= 8
    assert all(game.end().board().result() == game.headers["Result"] for game in decisive)
    assert text.startswith(played(tmp_path, games=12, max_games=3))
    assert played(tmp_path, games=1, seed=1).split("\n\n")[1] != text.split("\n\n")[1]
