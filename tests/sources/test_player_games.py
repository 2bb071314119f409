import io
import shutil

import chess.pgn
import pytest

from chessmill.errors import ChessmillError
from chessmill.executors.local import LocalExecutor
from chessmill.fingerprints.dependencies import Locations
from chessmill.models.model import Model
from chessmill.models.squareformer import Squareformer
from chessmill.sources import player_games
from chessmill.sources.base import FetchContext
from chessmill.sources.selfplay import SelfplaySource
from tests.data import SERIAL, fresh
from tests.models.networks import shaken, tiny


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A folder with two different models, `first` and `second`, and a `copy` of the first."""
    folder = tmp_path_factory.mktemp("players")
    Model(tiny(Squareformer)).save_pretrained(folder / "first")
    Model(shaken(tiny(Squareformer))).save_pretrained(folder / "second")
    shutil.copytree(folder / "first", folder / "copy")
    return folder


def played(base, executor=SERIAL, work=None, **settings):
    work = work or fresh(base / "work")
    source = SelfplaySource(**{"games": 6, "max_plies": 20} | settings)
    [file] = source.fetch(FetchContext(Locations(base, work), work, executor)).files
    return file.path.read_text()


def games_in(text):
    stream = io.StringIO(text)
    games = list(iter(lambda: chess.pgn.read_game(stream), None))
    assert not any(game.errors for game in games)
    return games


def test_a_model_plays_its_own_moves_in_batches_after_varied_openings(base, monkeypatch):
    model = Model.from_pretrained(base / "second")
    sizes = []
    predict = Model.predict_games
    monkeypatch.setattr(Model, "predict_games", lambda self, games: sizes.append(len(games)) or predict(self, games))
    games = games_in(played(base, player="second,avoid_repetition=false"))
    assert max(sizes) == 6
    assert len({tuple(game.mainline_moves())[:4] for game in games}) == 6
    for game in games:
        assert game.end().ply() == 20 if game.headers["Result"] == "*" else game.end().ply() <= 20
        nodes = list(game.mainline())[8:]
        answers = model.predict_games([node.parent.board() for node in nodes])
        for node, answer in zip(nodes, answers, strict=True):
            assert answer.moves[node.move.uci()] == pytest.approx(max(answer.moves.values()), abs=1e-4)


def test_the_games_depend_on_the_models_content_and_the_seed_but_not_on_its_path(base):
    def identity(player):
        return SelfplaySource(player=player).identity(Locations(base, base / "work", lambda name: name[4:]))

    assert identity("exp:first") == identity("exp:copy") != identity("exp:second")
    assert {"chessmill.sources.player_games", "chessmill.models.squareformer"} <= set(identity("exp:first").modules)
    first = played(base, player="first,temperature=1")
    assert first == played(base, player="copy,temperature=1") != played(base, player="second,temperature=1")
    moves = [[str(game.mainline()) for game in games_in(played(base, player="random", seed=seed))] for seed in (0, 1)]
    assert not set(moves[0]) & set(moves[1])


def test_an_opponent_takes_each_colour_in_turn_from_the_books_positions(base):
    fens = ["4k3/8/8/8/8/8/8/QQ2K3 w - - 0 1", "qq2k3/8/8/8/8/8/8/4K3 w - - 0 1"]
    (base / "book.epd").write_text("\n".join(fens) + "\n")
    text = played(base, player="random", opponent="stockfish,depth=6,name=Fish", book="book.epd", opening_plies=0)
    games = games_in(text)
    assert [game.headers["White"] for game in games] == ["player", "Fish"] * 3
    assert {game.headers["FEN"] for game in games} == set(fens)
    ahead = [game for game in games if (game.headers["FEN"] == fens[0]) == (game.headers["White"] == "Fish")]
    assert ahead and all(game.end().board().is_checkmate() for game in ahead)


@pytest.mark.slow
def test_any_number_of_workers_gives_the_same_games_and_finished_batches_are_kept(base, monkeypatch):
    monkeypatch.setattr(player_games, "_GAMES_PER_BATCH", 2)
    settings = {"player": "random", "opponent": "stockfish,nodes=1"}
    work = fresh(base / "work")
    with LocalExecutor(2) as executor:
        text = played(base, executor, work, **settings)
    assert text == played(base, **settings)

    (work / "pieces" / "2.pgn").unlink()
    batches = []
    play = player_games.PlayerGames.play
    monkeypatch.setattr(player_games.PlayerGames, "play", lambda *given: batches.append(given[2]) or play(*given))
    assert played(base, SERIAL, work, **settings) == text
    assert batches == [range(2, 4)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"player": "data/model"}, "which this run replaces"),
        ({"player": "nobody"}, "the player 'nobody' is not"),
        ({"player": "first,nodes=5"}, "search=tree"),
        ({"player": "random", "book": "absent.epd"}, "not a file"),
    ],
)
def test_a_bad_player_is_refused_before_any_game(base, settings, message):
    with pytest.raises(ChessmillError, match=message):
        SelfplaySource(**settings).identity(Locations(base, base / "work"))
