"""The parts of the alpha-beta search, each against an independent definition."""

import os
import subprocess
import sys

import chess
import numpy as np
import pyarrow as pa
import pytest
from numba import njit

from chessmill.board.fen import START_FEN, parse_fens, read_positions
from chessmill.board.position import copy_position, push
from chessmill.play.alphabeta.accumulators import accumulate, accumulator_row, network_score, prepare_network
from chessmill.play.alphabeta.correction import correction, learn_correction
from chessmill.play.alphabeta.endings import is_drawn
from chessmill.play.alphabeta.exchange import loses_more_than
from chessmill.play.alphabeta.ordering import next_move, skip_quiets, start_moves
from chessmill.play.alphabeta.state import MAX_PLY, STATE, aligned_zeros
from chessmill.play.alphabeta.table import position_key
from tests.board.test_rules import KIWIPETE, perft_cases
from tests.play.nnue_weights import random_weights
from tests.support import ROOT, boards_of, code, random_game, shared

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("alphabeta")]


@pytest.fixture
def state():
    return aligned_zeros((1,), STATE)[0]


def position_of(board):
    return read_positions([board.fen()])[0]


@njit
def perft(state, ply, depth):
    """The killer and the table's move are left over from other positions, so they are often illegal."""
    frame = state.frames[ply]
    start_moves(frame)
    nodes = 0
    moves = [0]
    while True:
        move = next_move(state, ply)
        if not move:
            frame.table_move = moves[nodes % len(moves)]
            frame.killer = moves[nodes // 3 % len(moves)]
            return nodes
        moves.append(move)
        copy_position(state.positions[ply], state.positions[ply + 1])
        push(state.positions[ply + 1], move)
        nodes += perft(state, ply + 1, depth - 1) if depth > 1 else 1


@pytest.mark.parametrize(
    ("fen", "depth", "nodes"),
    [(START_FEN, 4, 197_281), (KIWIPETE, 4, 4_085_603), ("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - -", 5, 674_624)],
)
def test_perft(state, fen, depth, nodes):
    state["positions"][0] = read_positions([fen])[0]
    assert perft(state, 0, depth) == nodes


@pytest.mark.parametrize("suite", ["perftsuite.epd", "tricky.perft", "random.perft"])
def test_perft_suites(state, suite):
    most = 3_000 if suite == "random.perft" else 200_000  # that suite has thousands of positions
    cases = [case for case in perft_cases(shared(f"positions/{suite}").read_text()) if case[2] < most]
    positions, problems = parse_fens(pa.array([fen for fen, _, _ in cases]))
    assert (problems == 0).sum() > 20
    for position, problem, (fen, depth, nodes) in zip(positions, problems, cases, strict=True):
        if not problem:
            state["positions"][0] = position
            assert perft(state, 0, depth) == nodes, fen


def test_without_quiet_moves_exactly_the_captures_and_promotions_are_left(state):
    frame = state["frames"][0]
    for board in (board for seed in range(4) for board in boards_of(random_game(seed, 150, KIWIPETE))):
        state["positions"][0] = position_of(board)
        frame["table_move"] = code(next(iter(board.legal_moves), chess.Move.null()))
        start_moves(frame)
        skip_quiets(frame)
        noisy = [code(move) for move in board.legal_moves if board.is_capture(move) or move.promotion]
        assert sorted(iter(lambda: next_move(state, 0), 0)) == sorted(noisy), board.fen()


@pytest.mark.parametrize("shape", [(48, 1, False, 1), (16, 1, True, 3), (256, 4, True, 8), (64, 5, False, 8)])
def test_incremental_accumulators_and_scores_equal_fresh_ones(shape):
    weights = random_weights(*shape)
    network = prepare_network(weights)
    # These first moves castle on both wings, capture en passant and promote with a capture.
    game = chess.Board(KIWIPETE)
    for move in ["a4", "bxa3", "O-O-O", "hxg2", "Kb1", "gxh1=N", "Ka1", "O-O"]:
        game.push_san(move)
    games = [game, *(random_game(seed + shape[0], MAX_PLY, fen) for seed, fen in enumerate([START_FEN, KIWIPETE] * 2))]
    for game in games:
        positions = read_positions([board.fen() for board in boards_of(game)])
        for ply, position in enumerate(positions):
            accumulate(network, ply, positions[max(ply - 1, 0)], position)
            for side in range(2):
                found = network.rows[accumulator_row(ply, side), : shape[0]]
                assert np.array_equal(found, weights.accumulator(position, side))
            assert network_score(network, ply, position) == weights.evaluate(position)


def test_keys_tell_positions_apart_but_ignore_the_counters():
    boards = [
        board for seed in range(10) for board in boards_of(random_game(seed, 200, "r3k3/p7/8/1P6/8/8/8/4K2R b Kq -"))
    ]
    keys = [position_key(position) for position in read_positions([board.fen() for board in boards])]
    epds = [board.epd() for board in boards]
    assert len(boards) > len(set(epds)) == len(set(keys)) == len(set(zip(keys, epds, strict=True)))


@pytest.mark.parametrize(
    ("fen", "move", "loss"),
    [
        ("4k3/8/8/3p4/8/8/8/3RK3 w - -", "Rxd5", 0),
        ("4k3/8/4p3/3p4/8/8/8/3RK3 w - -", "Rxd5", 400),
        ("3rk3/8/8/3p4/8/8/3R4/3RK3 w - -", "Rxd5", 0),  # the second rook attacks through the first
        ("8/8/4k3/3p4/8/8/3R4/3RK3 w - -", "Rxd5", 0),  # the king cannot take a defended piece
        ("4k3/2p5/8/3pP3/8/8/8/4K3 w - d6", "exd6", 0),
        ("4k3/8/4p3/8/8/2N5/8/3RK3 w - -", "Nd5", 200),
    ],
)
def test_static_exchange(fen, move, loss):
    board = chess.Board(fen)
    position = position_of(board)
    assert sum(loses_more_than(position, code(board.parse_san(move)), allowance) for allowance in range(1000)) == loss


def test_insufficient_material_agrees_with_python_chess(state):
    verdicts = []
    for seed in range(40):
        board = random_game(seed, 60, "1nb1kb2/8/8/8/8/8/8/1NB1KB2 w - - 0 1")
        for square in [square for square in chess.SquareSet(board.occupied & ~board.kings) if (square + seed) % 2]:
            board.remove_piece_at(square)
        board.halfmove_clock = 0
        if board.is_valid():
            state["positions"][0] = position_of(board)
            verdicts.append(is_drawn(state, 0))
            assert verdicts[-1] == board.is_insufficient_material(), board.fen()
    assert set(verdicts) == {True, False}


# The most legal moves, a storm of captures, a search to the last ply, and a history beyond the fifty-move rule.
EXTREME_SEARCHES = """
import chess
from chessmill.play.alphabeta.player import AlphaBetaPlayer
from chessmill.play.alphabeta.search import search
from tests.play.nnue_weights import random_weights

player = AlphaBetaPlayer(random_weights(48, 4, True, 8), megabytes=1)
shuffled = chess.Board()
for move in ["Nf3", "Nf6", "Ng1", "Ng8"] * 60:
    shuffled.push_san(move)
fens = [
    "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1",
    "krqqqqqq/nbqqq3/8/8/8/8/3QQQBN/QQQQQQRK w - - 0 1",
    "8/8/k7/p1p1p1p1/P1P1P1P1/8/8/K7 w - - 0 1",
    "6k1/5ppp/8/8/1q6/8/6PP/3Q2K1 b - - 98 70",
]
for board in [shuffled, *map(chess.Board, fens)]:
    print(player.play(board, nodes=150_000, lines=2))
print("loaded" if search.stats.cache_hits else "compiled")
"""


def test_the_search_stays_in_bounds_and_a_second_process_loads_it_from_the_cache(tmp_path):
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", EXTREME_SEARCHES]
    first, second = (subprocess.check_output(command, cwd=ROOT, env=environment, text=True) for _ in range(2))
    assert first.endswith("compiled\n")
    assert second == first.replace("compiled", "loaded")


@pytest.mark.parametrize(
    ("best_move", "score", "beta", "sign"),
    [
        ("g1f3", 100, 500, 1),
        ("g1f3", 100, 50, 1),
        ("g1f3", -100, -200, 0),  # the score is only a lower bound
        (None, -100, 50, -1),
        (None, 100, 500, 0),  # only an upper bound
        ("e4d5", 100, 500, 0),  # the capture explains the difference
    ],
)
def test_a_correction_follows_only_errors_that_the_search_has_shown(state, best_move, score, beta, sign):
    board = chess.Board("rnbqkbnr/ppp1pppp/8/3p4/4P3/8/PPPP1PPP/RNBQKBNR w KQkq - 0 2")
    same_pawns = chess.Board("4k3/ppp1pppp/8/3p4/4P3/8/PPPP1PPP/4K3 w - - 0 2")
    unrelated = chess.Board("4k3/p7/8/8/8/8/P7/4K3 w - - 0 2")
    state["positions"][:3] = list(map(position_of, (board, same_pawns, unrelated)))
    frame = state["frames"][0]
    frame["depth"], frame["best_score"], frame["beta"] = 8, score, beta
    if best_move:
        frame["line_length"], frame["line"][0] = 1, code(chess.Move.from_uci(best_move))
    for _ in range(100):
        frame["corrected"] = correction(state, 0)
        learn_correction(state, 0)
    assert [correction(state, ply) for ply in range(3)] == pytest.approx([100 * sign, 33 * sign, 0], abs=3)
