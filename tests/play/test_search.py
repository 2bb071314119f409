import math
import random
from collections import Counter
from threading import Event

import chess
import numpy as np
import pytest
import torch

from chessmill.board.moves import CODE_OF_UCI, UCI_OF_CODE
from chessmill.errors import ConfigError, InputError
from chessmill.models.model import Model
from chessmill.play.clock import share_clock
from chessmill.play.depth import blend, breadth
from chessmill.play.lookahead import after, ended_value
from chessmill.play.player import UNBOUNDED, Limits
from chessmill.play.spec import open_player
from chessmill.play.style import SEARCHES, Style, load_player, model_player
from chessmill.play.tree import TreePlayer
from tests.support import random_game

each_search = pytest.mark.parametrize("search", SEARCHES)
WORTH = {chess.PAWN: 1, chess.KNIGHT: 3, chess.BISHOP: 3, chess.ROOK: 5, chess.QUEEN: 9, chess.KING: 0}


def material(board):
    lead = sum(WORTH[one.piece_type] * (1 if one.color == board.turn else -1) for one in board.piece_map().values())
    return math.tanh(lead / 8)


class Materialist(Model):
    """Its value is the lead in material, and its policy is even, but for a move that it is bent on."""

    def __init__(self, model, favourite=None, valued=True):
        super().__init__(type(model.network)(model.network.config, model.network.encoding))
        score_moves = self.network.score_moves

        def scripted(batch):
            found = score_moves(batch)
            logits = 1 + 20.0 * (found.moves == CODE_OF_UCI.get(favourite, -1))
            value = torch.tensor([material(chess.Board(fen)) for fen in self.fens]) if valued else None
            return found._replace(logits=logits.masked_fill(found.moves == 0, -torch.inf), value=value)

        self.network.score_moves = scripted

    def batches(self, rows):
        self.fens = rows["fen"].to_pylist()
        return super().batches(rows)


def game(fen, *moves):
    board = chess.Board(fen)
    for move in moves:
        board.push_san(move)
    return board


def mates_within(board, moves):
    """By brute force, whether the mover can force mate in so many moves."""
    for child in (after(board, move) for move in board.legal_moves):
        replies = [after(child, reply) for reply in child.legal_moves] if moves > 1 else []
        if child.is_checkmate() or (replies and all(mates_within(reply, moves - 1) for reply in replies)):
            return True
    return False


@each_search
def test_every_search_takes_a_mate_in_one_and_leaves_the_game_as_it_was(model, search):
    ends = [board for board in (random_game(seed, 150) for seed in range(40)) if board.is_checkmate()]
    games = [
        *ends,
        game("6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80", "Ra8"),
        game("6nr/5Ppk/6pp/8/8/8/8/K7 w - - 0 1", "f8=N"),
    ]
    for board in games:
        board.pop()
    before = [board.copy() for board in games]
    choices = model_player(model, Style(search, temperature=5)).choose(games, Limits(nodes=2))
    assert len(games) > 3 and [board.move_stack for board in games] == [board.move_stack for board in before]
    for board, choice in zip(games, choices, strict=True):
        assert (after(board, choice.move).is_checkmate(), choice.mate, choice.value) == (True, 1, 1)


@each_search
@pytest.mark.parametrize("nodes", [1, 2, 60])
@pytest.mark.parametrize(
    ("board", "drawing"),
    [
        (game("7k/8/8/6Q1/8/8/8/K7 w - - 0 1"), "g5g6"),
        (game("7k/8/8/8/8/8/Q7/K7 w - - 0 1", "Qb1", "Kg8", "Qa2+", "Kh8"), "a2b1"),
        (game("7k/8/8/8/8/8/QP6/K7 w - - 99 90"), "a2a3"),
    ],
    ids=["stalemate", "repetition", "fifty moves"],
)
def test_a_winning_side_does_not_draw_however_its_policy_wants_to(model, search, nodes, board, drawing):
    assert ended_value(after(board, chess.Move.from_uci(drawing))) == 0
    choice = model_player(Materialist(model, drawing), Style(search)).play(board, nodes=nodes)
    assert ended_value(after(board, choice.move)) is None and choice.value > 0


@each_search
def test_a_losing_side_takes_the_repetition(model, search):
    board = game("7k/8/8/8/8/8/Q7/K7 w - - 0 1", "Qb1", "Kg8", "Qa2+")
    assert model_player(Materialist(model, "g8h8"), Style(search)).play(board, nodes=60).move.uci() == "g8h8"


@pytest.mark.parametrize("search", ["value", "depth", "tree"])
@pytest.mark.parametrize("mirror", [False, True])
def test_the_value_is_read_from_the_movers_side(model, search, mirror):
    board = chess.Board("7k/p7/8/6q1/7P/8/8/K7 w - - 0 1")
    board = board.mirror() if mirror else board
    assert board.is_capture(model_player(Materialist(model), Style(search)).play(board, nodes=100).move)


@each_search
def test_only_the_allowed_moves_are_searched(model, search):
    board, allowed = (
        game("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"),
        (chess.Move.from_uci("e1e2"), chess.Move.from_uci("h2h4")),
    )
    assert model_player(model, Style(search)).play(board, nodes=20, moves=allowed).move == allowed[0]


def test_the_tree_proves_mates_for_either_side_and_its_line_ends_in_one(model):
    player, board = model_player(model, Style("tree")), game("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1")
    choice = player.play(board, nodes=5000)
    assert (choice.move.uci(), choice.mate, mates_within(board, 1)) == ("a1a6", 2, False)
    board.push(choice.move)
    assert player.play(board, nodes=5000).mate == -1
    for move in choice.line:
        board.push(move)
    assert board.is_checkmate()


def test_every_short_mate_that_the_tree_claims_is_one(model):
    player, generator, claims = model_player(model, Style("tree")), random.Random(0), 0
    while claims < 4:
        board = chess.Board(None)
        board.set_piece_map(
            dict(zip(generator.sample(range(64), 4), map(chess.Piece.from_symbol, "KQRk"), strict=True))
        )
        if board.is_valid() and (mate := player.play(board, nodes=150).mate) in (1, 2):
            assert mates_within(board, mate)
            claims += mate == 2


def test_the_tree_keeps_to_its_nodes_repeats_and_reuses_its_answers(model):
    counted, asked = Materialist(model), []
    batches = counted.batches
    counted.batches = lambda rows: asked.append(len(rows)) or batches(rows)
    player, board = model_player(counted, Style("tree")), random_game(1, 20)
    first, cost = player.play(board, nodes=300), sum(asked)
    assert first.counters == {"nodes": 300} and sum(first.scores.values()) == pytest.approx(1, abs=0.01)
    assert max(asked) > 8 and first == model_player(counted, Style("tree")).play(board, nodes=300)
    asked.clear()
    player.play(board, nodes=300)
    assert sum(asked) < cost / 3


def test_the_tree_answers_when_it_is_stopped_full_or_out_of_time(model):
    player, board, stop = model_player(model, Style("tree", megabytes=1)), chess.Board(), Event()
    assert 1000 < player.play(board, nodes=UNBOUNDED).counters["nodes"] < 3000
    assert player.play(board, clock=0).counters == player.play(board, seconds=0).counters == {"nodes": 1}
    assert player.play(game("7k/8/8/8/8/8/r7/7K w - - 0 1"), clock=1000).counters == {"nodes": 1}  # the only move
    stop.set()
    assert player.choose([board], Limits(nodes=UNBOUNDED), stop)[0].counters == {"nodes": 1}


def test_the_clock_never_runs_out_and_most_of_it_is_used():
    for start, increment, to_go in [(10, 0.1, None), (60, 0, None), (1, 5, None), (300, 0, 40)]:
        clock = start
        for move in range(40):
            budget = share_clock(Limits(clock=clock, increment=increment, moves_to_go=to_go and to_go - move))
            assert 0 < budget.usual <= budget.most < clock
            clock += increment - budget.usual
        assert clock < (start + 40 * increment) / 3
    assert share_clock(Limits(seconds=0.5, clock=600)) == (0.5, 0.5)


def test_the_depth_search_has_the_published_breadth_and_blend(model):
    assert [breadth(ply) for ply in range(6)] == [8, 4, 2, 1, 1, 1]
    assert model_player(model, Style("depth", depth=3)).play(chess.Board()).counters == {"nodes": 1 + 8 + 32 + 64}
    logits, scores = np.array([3.0, 4.0]), np.array([0.6, 0.2])
    searched = np.array([5, -5]) / math.sqrt(2)
    assert blend(logits, scores, np.full(4, 0.25)) == pytest.approx(searched)
    assert blend(logits, scores, np.array([1, 0, 0, 0])) == pytest.approx(logits)
    assert blend(logits, scores, np.array([0.5, 0.5, 0, 0])) == pytest.approx((logits + searched) / 2)


def test_a_temperature_samples_the_policy(model):
    board = chess.Board("7k/8/8/8/8/8/P7/K7 w - - 0 1")
    [policy] = model.predict([board.fen()])
    for temperature in (0.1, 1):
        choices = model_player(model, Style("none", temperature)).choose([board] * 1000)
        counts, weights = (
            Counter(one.move.uci() for one in choices),
            np.array([*policy.moves.values()]) ** (1 / temperature),
        )
        assert [counts[uci] / 1000 for uci in policy.moves] == pytest.approx(weights / weights.sum(), abs=0.05)


def test_a_few_lines_make_an_engine(model_dir):
    choice = load_player(model_dir).play(chess.Board(), nodes=30)
    assert choice.move in chess.Board().legal_moves and -1 < choice.value < 1 and choice.counters == {"nodes": 30}
    with pytest.raises(InputError, match="no legal move"):
        load_player(model_dir).play(game(chess.STARTING_FEN, "f3", "e5", "g4", "Qh4"))
    player = open_player(f"{model_dir},search=tree,nodes=12,temperature=0")
    assert player.searches and player.name.endswith("search=tree, nodes=12, temperature=0")
    assert player.play(chess.Board()).counters == {"nodes": 12}


def test_a_style_that_does_not_fit_is_refused(model, model_dir):
    valueless = Materialist(model, valued=False)
    assert model_player(valueless, Style("auto")).play(chess.Board()).value is None
    with pytest.raises(ConfigError, match="no value to search with"):
        model_player(valueless, Style("tree"))
    for options, message in [
        ("search=deep", "choose from"),
        ("temperature=-0.5", "0 or more"),
        ("search=depth,nodes=5", "does not search by nodes"),
        ("rating=1500", "not trained on ratings"),
        ("result=won", "choose from win"),
    ]:
        with pytest.raises(ConfigError, match=message):
            open_player(f"{model_dir},{options}")


class Historian(Model):
    """A model that reads history. It checks each row's moves against its position, and keeps them."""

    reads_history = True

    def __init__(self, model):
        super().__init__(model.network)
        self.lines = []

    def batches(self, rows):
        for row in rows.to_pylist():
            if "moves" in row:
                line = [UCI_OF_CODE[code] for code in row["moves"][: row["ply"]]]
                board = chess.Board(row["start_fen"])
                for uci in line:
                    board.push_uci(uci)
                assert board.fen() == row["fen"]
            self.lines.append(tuple(line) if "moves" in row else None)
        return super().batches(rows)


@pytest.mark.parametrize("search", ["value", "depth", "tree"])
def test_a_model_that_reads_history_gets_the_game_and_the_line_at_every_node(model, search):
    historian = Historian(model)
    player = model_player(historian, Style(search))
    historian.lines.clear()
    player.play(game("4k2r/8/8/8/8/8/4P3/R3K3 w Qk - 7 20", "e4", "O-O"), nodes=80)
    assert len(historian.lines) > 10 and all(line[:2] == ("e2e4", "e8g8") for line in historian.lines)


def test_the_trees_cache_tells_histories_apart_and_still_serves_the_next_move(model):
    historian = Historian(model)
    player = TreePlayer(historian, 8)
    board = game("7k/p7/8/8/8/8/P7/K7 w - - 0 1", "a3", "a6", "Kb1", "Kg8")
    board.push(player.play(board, nodes=400).move)
    assert len(set(historian.lines)) == len(historian.lines) > 300
    historian.lines.clear()
    player.play(board, nodes=50)
    assert len(historian.lines) < 15
    historian.lines.clear()
    player.play(game("7k/p7/8/8/8/8/P7/K7 w - - 0 1", "Kb1", "Kg8", "a3", "a6"), nodes=50)
    assert len(historian.lines) > 45


def test_the_tree_ranks_other_lines_with_their_own_values_and_mates(model):
    player = TreePlayer(Materialist(model), 8)
    board = game("7k/p7/8/6q1/7P/8/8/K7 w - - 0 1")
    choice = player.play(board, nodes=200, lines=3)
    assert choice.move.uci() == "h4g5" and len({choice.move, *(one.move for one in choice.alternatives)}) == 3
    visits = [choice.scores[one.move.uci()] for one in choice.alternatives]
    assert visits == sorted(choice.scores.values(), reverse=True)[1:3]
    for other in choice.alternatives:
        assert other.value < choice.value - 0.5 and after(board, other.move).is_legal(other.line[0])
    assert player.play(board, nodes=200).alternatives == player.play(board, nodes=1, lines=3).alternatives == ()

    board = game("r5k1/8/8/8/8/8/5PPP/7K w - - 0 1")
    others = player.play(board, nodes=100, lines=9).alternatives
    assert {one.move.uci() for one in others if (one.mate, one.value) == (-1, -1)} == {"f2f3", "f2f4", "h1g1"}
    assert others[0].mate is None
