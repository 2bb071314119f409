"""The best lines of the alpha-beta search, which the Analyse view shows for an NNUE model."""

from threading import Event
from typing import Any

import chess

from chessmill.app.verdict import score_text
from chessmill.board.scores import cp_score, mate_score
from chessmill.errors import InputError
from chessmill.models.model import Model
from chessmill.play.player import Choice, Limits
from chessmill.play.searches import is_nnue
from chessmill.play.style import Style, model_player

# Each request gets a new transposition table, and a short search would spend its time on first touching a large one.
TABLE_MEGABYTES = 16
_STYLE = Style("alphabeta", megabytes=TABLE_MEGABYTES)
_SECONDS = 1
_LINES = 3
_SHOWN_PLIES = 10


def prepare_lines(model: Model) -> bool:
    """Return whether a model has the search. If so, compile it now, so that no request has to wait for that."""
    if not is_nnue(model):
        return False
    model_player(model, _STYLE).close()
    return True


def _line(board: chess.Board, choice: Choice) -> dict[str, Any]:
    moves = [choice.move, *choice.line][:_SHOWN_PLIES]
    walked = board.copy(stack=False)
    score = cp_score(choice.centipawns or 0) if choice.mate is None else mate_score(choice.mate)
    return {
        "score": score_text(score if board.turn else -score),
        "moves": [move.uci() for move in moves],
        "sans": [walked.san_and_push(move) for move in moves],
    }


def best_lines(model: Model, board: chess.Board, stop: Event | None = None) -> dict[str, Any]:
    """Search a position, and return the best lines first, with scores from White's side."""
    if not any(board.legal_moves):
        raise InputError("the game is over, so there is nothing to search")
    with model_player(model, _STYLE) as player:
        (best,) = player.choose([board], Limits(seconds=_SECONDS, lines=_LINES), stop)
    return {
        "depth": best.depth,
        "nodes": best.counters["nodes"],
        "lines": [_line(board, choice) for choice in (best, *best.alternatives)],
    }
