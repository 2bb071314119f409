"""Untrained networks, and batches for them."""

import chess
import pyarrow as pa
import torch

from chessmill.games.rows import ROWS
from tests.support import random_game


def tiny(family, encoding=None, **settings):
    torch.manual_seed(0)
    return family(family.config_class(size="tiny", **settings), encoding or family.encoding_class()).eval()


def looking_ahead(family, lookahead="full", **settings):
    """A tiny squareformer with the move head and the draw head, both of which change its outputs."""
    return shaken(tiny(family, family.encoding_class(lookahead=lookahead), result_weight=0.5, **settings))


def batch_of(network, *rows):
    table = pa.Table.from_pylist([{"fen": chess.STARTING_FEN, **row} for row in rows], ROWS)
    return network.collate(network.encoding.encode(table))


def shaken(network):
    """The network with noise added to every parameter, so that none keeps a neutral starting value such as 0 or 1."""
    generator = torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    return network


def awkward_fens():
    """Positions with castling, en passant, promotions, mate, large counters and 218 moves, each for both colours."""
    boards = [
        chess.Board("r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQq - 0 1"),
        chess.Board("rnbqkbnr/ppp1p1pp/8/3pPp2/8/8/PPPP1PPP/RNBQKBNR w KQkq f6 0 3"),
        chess.Board("n1n5/PPPk4/8/8/8/8/4Kppp/5N1N w - - 0 1"),
        chess.Board("rnb1kbnr/pppp1ppp/8/4p3/6Pq/5P2/PPPPP2P/RNBQKBNR w KQkq - 1 3"),
        chess.Board("7k/8/8/8/8/8/Q7/K7 w - - 140 300"),
        chess.Board("R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1"),
        *(random_game(seed, 15 * seed) for seed in range(8)),
    ]
    return [one.fen() for board in boards for one in (board, board.mirror())]
