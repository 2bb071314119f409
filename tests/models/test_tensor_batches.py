"""Batches built with tensor operations, against those that `collate` builds with the numba kernels."""

import random

import chess
import numpy as np
import pyarrow as pa
import pytest
import torch

from chessmill.board.moves import CODE_OF_UCI
from chessmill.dataset.tensors.records import packed, unpack
from chessmill.games.rows import ROWS
from chessmill.models.chessformer import Chessformer
from chessmill.models.cls_encoder import ClsEncoder
from chessmill.models.parallel import Functional
from chessmill.models.rated_squareformer import RatedSquareformer
from chessmill.models.squareformer import Squareformer
from tests.models.networks import looking_ahead, tiny
from tests.support import boards_of, random_game

FAMILIES = [Squareformer, RatedSquareformer, Chessformer, ClsEncoder]
PER_MOVE = {"moves", "own_moves", "policy", "move_indices", "given_away", "slots"}
TRICKY = [
    "8/8/8/K2pP2r/8/8/8/7k w - d6 0 2",  # en passant would open the rank
    "8/8/8/2PpP3/4K3/8/8/7k w - d6 0 2",  # en passant captures the checking pawn
    "4r2k/8/8/2PpP3/8/8/8/4K3 w - d6 0 2",  # one of two pawns is pinned
    "1b5k/8/8/3pP3/8/6K1/8/8 w - d6 0 2",  # en passant along the pin
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",
    "1r2kr2/8/8/8/8/8/8/R3K2R w KQ - 0 1",  # only the long castling is legal
    "4k3/8/8/8/8/5n2/4r3/R3K2R w KQ - 0 1",  # double check
    "n1n5/PPPk4/8/8/8/8/4Kppp/5N1N w - - 100 90",  # promotions, and a draw to claim
    "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1",  # 218 moves
]


def labelled(board, chance):
    moves = [move.uci() for move in board.legal_moves]
    scored = chance.sample(moves, min(len(moves), chance.choice([0, 3, 60])))
    return {
        "fen": board.fen(),
        "repetitions": chance.randint(1, 3),
        "result": chance.choice(["1-0", "0-1", "1/2-1/2", None]),
        "played_move": chance.choice([*moves[:2], None]),
        "best_move": chance.choice([*moves[-2:], None]),
        "cp": chance.choice([-300, 50, None]),
        "scored_moves": [CODE_OF_UCI[move] for move in scored],
        "scores": [chance.choice([chance.randint(-200, 200), 31_998, -31_999]) for _ in scored],
        "white_elo": chance.choice([500, 1800, None]),
        "black_elo": 2200,
    }


@pytest.fixture(scope="module")
def rows():
    chance = random.Random(0)
    boards = [board for seed in range(6) for board in boards_of(random_game(seed, 200))][::5]
    for board in map(chess.Board, TRICKY):
        boards += [board, board.mirror()]
    return pa.Table.from_pylist([labelled(board, chance) for board in boards if any(board.legal_moves)], ROWS)


def fields_of(records):
    return unpack(torch.from_numpy(packed(records)), records.dtype)


def by_move(batch, name):
    """The values of the legal moves, in the order of their codes."""
    moves, order = batch["moves"].long().sort(1)
    return batch[name].gather(1, order)[moves > 0]


@pytest.mark.parametrize(("build", "family"), [*((tiny, one) for one in FAMILIES), (looking_ahead, RatedSquareformer)])
@pytest.mark.parametrize("without", [[], ["scored_moves", "scores"]])
def test_both_ways_give_the_same_batch_and_loss(rows, build, family, without):
    network = build(family)
    records = network.encoding.encode(rows.drop_columns(without))
    draws = np.random.default_rng(0).random(len(records))
    expected = network.collate(network.augment(records, draws))
    found = network.collate_tensors(network.augment_tensors(fields_of(records), torch.from_numpy(draws)))
    assert found.keys() == expected.keys()
    assert torch.equal((found["moves"] > 0).sum(1), (expected["moves"] > 0).sum(1))
    for name in expected:
        pair = [by_move(batch, name) if name in PER_MOVE else batch[name] for batch in (found, expected)]
        torch.testing.assert_close(*(values.float() for values in pair), msg=name)
    with torch.no_grad():
        for (name, ours), theirs in zip(network(found).items(), network(expected).values(), strict=True):
            assert torch.equal(ours.known, theirs.known)
            # A tie between moves goes to the first, and the two list castling differently.
            if name not in ("accuracy", "given_away"):
                torch.testing.assert_close(ours.values, theirs.values)


def test_mixed_precision_changes_no_input_or_target(rows):
    network = looking_ahead(Squareformer)
    fields = fields_of(network.encoding.encode(rows[-40:]))
    with torch.autocast("cpu", torch.bfloat16):
        found = network.collate_tensors(fields)
    torch.testing.assert_close(found, network.collate_tensors(fields), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace", "ignore::torch.jit.TracerWarning")
def test_a_trace_of_one_position_is_right_for_another(rows):
    network = tiny(Squareformer).requires_grad_(False)
    first, second = (network.collate(network.encoding.encode(rows[at : at + 1])) for at in (0, 30))
    traced = torch.jit.trace(lambda batch: network.score_moves(batch).value, [first])
    assert traced(second) == network.score_moves(second).value != traced(first)


def test_a_subclass_that_changes_the_hosts_batches_keeps_them():
    class OwnCollate(Squareformer):
        def collate(self, records):
            return super().collate(records)

    class OwnAugment(Chessformer):
        def augment(self, records, draws):
            return records[::-1]

    assert all(family.collates_tensors() for family in FAMILIES)
    assert not any(family.collates_tensors() for family in (OwnCollate, OwnAugment, Functional))
