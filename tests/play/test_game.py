import chess
import pytest

from chessmill.play import game
from chessmill.play.adjudication import Adjudication, Draw, Resign
from chessmill.play.clock import TimeControl
from chessmill.play.engine_player import EnginePlayer
from chessmill.play.game import Rules, play_games
from chessmill.play.player import NO_LIMITS, Choice, Limits
from chessmill.play.random_mover import RandomPlayer
from tests.engine.scripted import scripted_engine


class FakeTime:
    now = 0.0

    def monotonic(self):
        return self.now


@pytest.fixture
def time(monkeypatch):
    monkeypatch.setattr(game, "time", fake := FakeTime())
    return fake


class Scripted(RandomPlayer):
    """Takes a fixed time for each move, and always gives the same value."""

    def __init__(self, time=None, seconds=0, value=None):
        super().__init__()
        self.time, self.seconds, self.value, self.asked = time or FakeTime(), seconds, value, []

    def choose(self, games, limits=NO_LIMITS, stop=None):
        self.time.now += self.seconds
        self.asked += [limits] * (limits.clock is not None)
        return [Choice(choice.move, self.value) for choice in super().choose(games, limits)]


def test_clocks_run_down_gain_their_increment_and_fall(time):
    slow, quick = Scripted(time, 4), Scripted(time, 0)
    white, black = play_games([slow, quick], [chess.Board()] * 2, Rules(TimeControl(10, 1)))
    assert (white.result, white.termination, white.clocks) == ("0-1", "time forfeit", [7, 11, 4, 12, 1, 13])
    assert (black.result, black.points, len(black.moves)) == ("1-0", 0, 7)
    assert slow.asked[1] == Limits(clock=7, opponent_clock=11, increment=1)


def test_a_repeating_control_adds_its_time_again_and_a_players_own_limits_stay(time):
    first = Scripted(time, 4)
    rules = Rules(TimeControl.parse("2/10"), Adjudication(max_moves=3))
    [record] = play_games([first, Scripted()], [chess.Board()], rules, [Limits(nodes=5), NO_LIMITS])
    assert [(one.clock, one.moves_to_go, one.nodes) for one in first.asked] == [(10, 2, 5), (6, 1, 5), (12, 2, 5)]
    assert (record.result, record.termination) == ("1/2-1/2", "adjudication")


def test_running_out_of_time_against_a_bare_king_is_a_draw(time):
    start = chess.Board("4k3/8/8/8/8/8/8/Q3K3 w - - 0 1")
    [record] = play_games([Scripted(time, 4), Scripted()], [start], Rules(TimeControl(1)))
    assert (record.result, record.termination) == ("1/2-1/2", "time forfeit")


@pytest.mark.parametrize(
    ("values", "points", "plies"),
    [((0.9, -0.9), 1, 6), ((-0.9, 0.9), 0, 6), ((0.01, 0), 0.5, 9), ((0.9, 0.9), 0.5, 16), ((0.9, None), 0.5, 16)],
)
def test_adjudication_needs_both_players_to_agree(values, points, plies):
    rules = Rules(adjudication=Adjudication(Resign(3, 600), Draw(5, 2, 10), max_moves=8))
    for record in play_games([Scripted(value=value) for value in values], [chess.Board()] * 2, rules):
        assert (record.points, len(record.moves), record.termination) == (points, plies, "adjudication")


def test_an_engine_is_given_both_clocks(tmp_path):
    log = tmp_path / "go"
    on_go = f"open({str(log)!r}, 'w').write(line); print('bestmove e7e5', flush=True)"
    board = chess.Board("rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1")
    with EnginePlayer(scripted_engine(tmp_path, on_go)) as engine:
        engine.play(board, clock=2, opponent_clock=3, increment=0.1, moves_to_go=7, nodes=9)
    assert log.read_text() == "go nodes 9 btime 2000 wtime 3000 winc 100 binc 100 movestogo 7\n"
