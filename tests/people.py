"""Games by made-up people whose habits a network can learn."""

import random

import chess

from chessmill.dataset.encodings.rated_board import RatedBoardEncoding
from chessmill.dataset.tokenize import tokenize
from chessmill.storage.manifest import read_manifest
from tests.data import SERIAL, fresh, game_row, sampled, sharded, stored_games

FAVOURITE = {1000: chess.PAWN, 2200: chess.KNIGHT}  # the piece that a player of each rating moves


def habit_dataset(folder, count=60):
    rows, chance = [], random.Random(0)
    for number in range(count):
        board, ratings = chess.Board(), {colour: chance.choice(list(FAVOURITE)) for colour in chess.COLORS}
        while board.ply() < 16 and (moves := list(board.legal_moves)):
            liked = [move for move in moves if board.piece_type_at(move.from_square) == FAVOURITE[ratings[board.turn]]]
            board.push(chance.choice(liked or moves))
        result = ("1-0", "0-1", "1/2-1/2", "*")[number % 4]
        rows.append(game_row(board, result, white_elo=ratings[chess.WHITE], black_elo=ratings[chess.BLACK]))
    return sharded(folder, sampled(folder, stored_games(folder, rows), test_share=0.2, test_rows=200)[0])


def rated_tokens(folder, dataset):
    work = fresh(folder)
    tokenize(dataset, work / "out", RatedBoardEncoding(), SERIAL, work)
    return read_manifest(work / "out", "tokens")
