"""The alpha-beta player, with a network that only counts material, so whatever else it knows it owes to its search."""

import random
from threading import Event

import chess
import pytest

from benchmarks.bare_king import random_start
from chessmill.errors import ConfigError, InputError
from chessmill.play.alphabeta.player import AlphaBetaPlayer
from chessmill.play.alphabeta.pruning import TECHNIQUES
from chessmill.play.game import play_games
from chessmill.play.player import NO_LIMITS, UNBOUNDED, Limits
from chessmill.play.spec import open_player
from tests.play.nnue_weights import material_weights
from tests.play.test_search import game, mates_within
from tests.support import random_game

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("alphabeta")]
ZUGZWANG = "kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1"  # Ra6 mates in two, but only because Black cannot pass


@pytest.fixture
def player():
    return AlphaBetaPlayer(material_weights(), megabytes=4)


def played_out(board, choice):
    """The board at the end of a choice's line. An illegal move raises an error."""
    board = board.copy()
    for move in (choice.move, *choice.line):
        board.push_uci(move.uci())
    return board


@pytest.mark.parametrize("pruning", ["all", "none", *TECHNIQUES])
def test_it_reports_mates_at_their_true_distance(pruning):
    player = AlphaBetaPlayer(material_weights(), megabytes=4, pruning=pruning)
    for board, moves in [
        (game("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"), 1),
        (game(ZUGZWANG), 2),
        (game(ZUGZWANG, "Ra6"), -1),
        (game("r5rk/5p1p/5R2/4B3/8/8/7P/7K w - - 0 1"), 3),
    ]:
        choice = player.play(board, nodes=300_000)
        end = played_out(board, choice)
        assert (choice.mate, choice.value, choice.centipawns) == (moves, moves / abs(moves), None)
        assert end.is_checkmate() and end.ply() - board.ply() == (2 * moves - 1 if moves > 0 else -2 * moves)


def test_without_pruning_it_finds_exactly_the_mates_that_brute_force_does():
    player = AlphaBetaPlayer(material_weights(), megabytes=4, pruning="none")
    boards = [random_game(seed, 6, "7k/6p1/8/5K2/8/8/8/RQ6 w - - 0 1") for seed in range(12)]
    boards = [chess.Board(board.fen()) for board in boards if not board.is_game_over()]
    found = [0 < (player.play(board, depth=3).mate or 0) <= 2 for board in boards]
    assert found == [mates_within(board, 2) for board in boards] and set(found) == {True, False}


def test_quiescence_sees_the_recapture(player):
    board = game("4k3/8/4p3/3p4/8/8/3Q3P/4K3 w - - 0 1")
    assert board.san(player.play(board, depth=1).move) != "Qxd5"
    choice = player.play(board, depth=1, moves=(board.parse_san("Qxd5"),))
    assert (choice.line, choice.centipawns) == ((chess.Move.from_uci("e6d5"),), 0)


def test_a_third_occurrence_in_the_game_is_a_draw_and_a_second_is_not(player):
    fen = "6nk/8/8/8/8/8/P7/KQ6 w - - 0 1"
    cycle = ["Qc1", "Nf6", "Qb1", "Ng8"]
    twice = player.play(game(fen, *cycle[:3]), depth=1)
    thrice = player.play(game(fen, *cycle, *cycle[:3]), depth=4)
    assert twice.centipawns < -300
    assert (thrice.move.uci(), thrice.centipawns) == ("f6g8", 0)
    assert player.play(game(fen, *cycle, *cycle[:2]), depth=4).move.uci() != "c1b1"


def test_the_losing_side_finds_a_perpetual_check(player):
    choice = player.play(game("6k1/6p1/8/8/8/8/qrr3PP/4Q2K w - - 0 1"), depth=8)
    assert (choice.move.uci(), choice.centipawns) == ("e1e8", 0)


def test_the_fifty_move_rule_yields_to_a_mate_or_a_pawn_move(player):
    assert player.play(game("6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80"), depth=3).mate == 1
    assert player.play(game("7k/8/8/8/8/8/8/R3K3 w - - 99 80"), depth=3).centipawns == 0
    assert player.play(game("7k/8/8/8/8/8/1P6/R3K3 w - - 99 80"), depth=3).move.from_square == chess.B2


@pytest.mark.parametrize(
    ("fen", "move"), [("k7/8/8/8/8/8/1r6/KN6 w - - 0 1", "a1b2"), ("k7/8/8/2Q5/8/8/8/K7 w - - 0 1", "c5b6")]
)
def test_insufficient_material_and_stalemate_are_draws(player, fen, move):
    for depth in (1, 3):
        assert player.play(game(fen), depth=depth, moves=(chess.Move.from_uci(move),)).centipawns == 0


@pytest.mark.parametrize("pieces", ["Q", "R", "BB"])
def test_it_mates_the_bare_king_of_stockfish(player, pieces):
    generator = random.Random(pieces)
    starts = [random_start(pieces, side, generator) for side in (chess.WHITE, chess.BLACK)]
    with open_player("stockfish,nodes=2000") as opponent:
        games = play_games((player, opponent), starts, limits=(Limits(nodes=40_000), NO_LIMITS))
    assert [one.points for one in games] == [1, 1]


def test_a_node_limit_is_exact_and_the_result_ignores_earlier_searches(player):
    boards = [random_game(seed, 30) for seed in range(6)]
    first = player.choose(boards, Limits(nodes=30_000))
    player.play(boards[0], seconds=0.02)
    assert player.choose(boards[::-1], Limits(nodes=30_000)) == first[::-1]
    for board, choice in zip(boards, first, strict=True):
        assert choice.counters["nodes"] == 30_000 or choice.mate
        assert played_out(board, choice).ply() > board.ply() + 1 or choice.mate


def test_several_lines_are_ranked_and_keep_to_the_allowed_moves(player):
    board = game("4k3/7p/8/2rpn3/3P4/8/7P/7K w - - 0 1")
    allowed = tuple(map(board.parse_san, ["h3", "dxe5", "dxc5"]))
    for limits in ({"depth": 2}, {"nodes": 1}):
        choice = player.play(board, lines=5, moves=allowed, **limits)
        assert [one.move for one in (choice, *choice.alternatives)] == list(allowed[::-1])
        assert choice.centipawns > choice.alternatives[0].centipawns > choice.alternatives[1].centipawns


def test_the_watcher_sees_each_depth_and_stop_ends_an_endless_search(player):
    stop = Event()
    depths = []

    def watch(choice):
        depths.append(choice.depth)
        if choice.depth == 5:
            stop.set()

    player.watcher = watch
    [choice] = player.choose([chess.Board()], Limits(nodes=UNBOUNDED), stop)
    assert depths[:5] == [1, 2, 3, 4, 5] and 5 <= choice.depth < 40


@pytest.mark.parametrize("limits", [Limits(clock=0), Limits(seconds=0), Limits(nodes=1)])
def test_with_no_time_it_still_searches_one_ply(player, limits):
    [choice] = player.choose([game("4k3/7p/8/2q5/3P4/8/7P/7K w - - 0 1")], limits)
    assert choice.move.uci() == "d4c5"


def test_on_a_clock_a_forced_move_is_played_at_once(player):
    assert player.play(game("k7/8/8/8/8/8/1q5P/K7 w - - 0 1"), clock=3600).depth == 1


def test_a_temperature_varies_the_move_by_its_seed():
    def moves(seed):
        player = AlphaBetaPlayer(material_weights(), megabytes=1, temperature=1, seed=seed)
        return [player.play(chess.Board(), depth=2).move for _ in range(8)]

    assert moves(1) == moves(1) != moves(2)


def test_mistakes_are_refused(player):
    with pytest.raises(ConfigError, match="null_move"):
        AlphaBetaPlayer(material_weights(), pruning="nullmove")
    with pytest.raises(InputError, match="one king"):
        player.play(chess.Board("8/8/8/8/8/8/8/R3K3 w - - 0 1"))
