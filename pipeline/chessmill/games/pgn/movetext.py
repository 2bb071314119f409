"""The kernel that replays a game's main line, collects its clocks and evaluations, and determines its result.

The movetext is the part of a PGN game that follows the tags. `replay.py` wraps this kernel for Arrow columns.
"""

from typing import Any, TypeAlias

import numpy as np

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.jit import Array, leaf
from chessmill.board.movegen import has_move
from chessmill.board.position import (
    FULLMOVES,
    TURN,
    checkers,
    push,
)
from chessmill.board.scores import NO_SCORE
from chessmill.games.pgn.characters import (
    CLOSE_BRACE,
    CLOSE_PAREN,
    DASH,
    DOLLAR,
    DOT,
    IS_ALPHANUMERIC,
    IS_DIGIT,
    OPEN_BRACE,
    OPEN_PAREN,
    SPACE,
    ZERO,
    character_class,
    peek,
    variable,
)
from chessmill.games.pgn.comments import NO_CLOCK, read_comment
from chessmill.games.pgn.engine_comments import read_engine_score, signs_alternate
from chessmill.games.pgn.problems import (
    AMBIGUOUS_RESULT,
    FINE,
    MAX_PLIES,
    MOVES_AFTER_RESULT,
    NULL_MOVE,
    RESULT_AGAINST_BOARD,
    RESULT_CONFLICT,
    TOO_LONG,
    UNBALANCED_VARIATION,
    UNCLOSED_COMMENT,
    UNREADABLE_MOVE,
    WRONG_MOVE_NUMBER,
)
from chessmill.games.pgn.san import read_move, skip_en_passant
from chessmill.games.pgn.tokens import (
    ABSENT,
    BLACK_WINS,
    DRAW,
    MAY_START_RESULT,
    NO_RESULT,
    UNFINISHED,
    WHITE_WINS,
    line_end,
    next_token,
    read_number,
    read_result,
    starts_line_comment,
    word_end,
)

Record: TypeAlias = Any  # one row of a `GAME` array

DOUBLE_FORFEIT = NO_RESULT + 1  # the Result tag is `0-0`, so a final `0-0` is a result and not castling
MIN_BYTES_PER_MOVE = 2

# How a movetext ends. CLOSED: in a result marker, checkmate or stalemate. OPEN: after some other move.
# DANGLING: in a move number with no move after it.
CLOSED, OPEN, DANGLING = range(3)

# The input and output of `replay_games` for one game.
GAME = np.dtype(
    [
        ("start", np.int64),  # input: the movetext is `text[start:stop]`
        ("stop", np.int64),
        ("set_up", np.bool_),  # input: whether the game starts from a FEN
        ("result", np.int64),  # input: the Result tag; output: the final result
        ("problem", np.int64),  # output, like the fields below: a code from `problems.py`
        ("at", np.int64),  # the index of the token that caused the problem
        ("plies", np.int64),
        ("ending", np.int64),
        ("engine_ply", np.int64),  # the last ply, from 1, whose score came from an engine's comment, or 0
    ],
    align=True,
)

_IS_SUFFIX = character_class("+#!?=-/:")  # marks of check, capture and judgement
_IS_MARK = _IS_SUFFIX | character_class(".,")
_IS_PARENTHESIS = character_class("()")
_STARTS_USUAL_MOVE = character_class("KQRBNOabcdfgh")  # not `e`, which may start `e.p.`
_IS_GLYPH = character_class("+-/")
_MAY_START_NULL_MOVE = character_class("-0@Z")
_NULL_Z = ord("Z")
_RESULT, _NUMBER, _MARK, _NULL, _MOVE = range(5)  # the kinds of word on the main line


@leaf
def _is_null_move(text: Array, at: int) -> bool:
    """Whether `--`, `Z0`, `0000` or `@@@@` stands here. Glyphs such as `+--` and castling do not count."""
    first, second = peek(text, at), peek(text, at + 1)
    if first == DASH:
        glued = IS_ALPHANUMERIC[peek(text, at - 1)] or _IS_GLYPH[peek(text, at - 1)]
        return second == DASH and not (glued or _IS_GLYPH[peek(text, at + 2)])
    if first == _NULL_Z:
        return second == ZERO
    return first == second == peek(text, at + 2) == peek(text, at + 3)


@leaf
def _is_final_zeros(text: Array, at: int) -> bool:
    """Whether `0-0` stands here, with nothing but comments after it."""
    if not (peek(text, at) == ZERO and peek(text, at + 1) == DASH and peek(text, at + 2) == ZERO):
        return False
    in_comment = False
    for index in range(at + len("0-0"), len(text)):
        letter = peek(text, index)
        if letter > SPACE and not in_comment and letter != OPEN_BRACE:
            return False
        in_comment = letter == OPEN_BRACE or (in_comment and letter != CLOSE_BRACE)
    return True


@leaf
def _result_on_board(position: Array) -> int:
    """The result that checkmate or stalemate imposes, or `NO_RESULT`."""
    if has_move(position):
        return NO_RESULT
    if not checkers(position):
        return DRAW
    return BLACK_WINS if position[TURN] == WHITE else WHITE_WINS


@leaf
def _note_result(game: Record, marker: int) -> bool:
    """Record a result marker. Returns False if it contradicts the known result, which `*` never does."""
    if game["result"] < UNFINISHED:
        return marker == UNFINISHED or marker == game["result"]
    if game["result"] == DOUBLE_FORFEIT and marker != UNFINISHED:
        return False
    game["result"] = marker
    return True


@leaf
def _settle_result(game: Record, position: Array) -> int:
    imposed = _result_on_board(position)
    if imposed != NO_RESULT:
        game["ending"] = CLOSED
        if game["result"] == NO_RESULT:
            game["result"] = imposed
        elif game["result"] < UNFINISHED and game["result"] != imposed:
            return RESULT_AGAINST_BOARD
    game["result"] = min(game["result"], UNFINISHED)
    return FINE


@leaf
def _variation_end(text: Array, at: int) -> int:
    """The index after a variation, nested ones included, or `ABSENT` if it is unbalanced. Its moves are not read."""
    depth = 0
    while at < len(text):
        letter = peek(text, at)
        if letter == OPEN_BRACE:
            while at < len(text) and peek(text, at) != CLOSE_BRACE:
                at += 1
        elif starts_line_comment(text, at):
            at = line_end(text, at)
        depth += (letter == OPEN_PAREN) - (letter == CLOSE_PAREN)
        at += 1
        if depth <= 0:
            return at if depth == 0 else ABSENT
    return ABSENT


@leaf
def _read_word(text: Array, at: int) -> tuple[int, int, int]:
    """Return a main-line word's kind, its value and the index after it. For a move, the index does not advance."""
    letter = peek(text, at)
    if _STARTS_USUAL_MOVE[letter]:
        return _MOVE, 0, at
    if MAY_START_RESULT[letter]:
        result, stop = read_result(text, at)
        if result != NO_RESULT:
            return _RESULT, result, stop
    if _MAY_START_NULL_MOVE[letter] and _is_null_move(text, at):
        return _NULL, 0, at
    if IS_DIGIT[letter] and (letter != ZERO or peek(text, at + 1) == DOT):
        number, stop = read_number(text, at)
        while peek(text, stop) == DOT:
            stop += 1
        return _NUMBER, number, stop
    if letter == DOLLAR:
        return _MARK, 0, read_number(text, at + 1)[1]
    stop = at + 1 if _IS_MARK[letter] else skip_en_passant(text, at)
    return _MARK if stop > at else _MOVE, 0, stop


@leaf
def _check_tail(text: Array, at: int, game: Record, position: Array) -> tuple[int, int]:
    """Check the text after a result marker. It may hold remarks, but no move and no different result."""
    while at < len(text):
        at = next_token(text, at, game["ending"] == CLOSED)
        kind, value, stop = _read_word(text, at)
        if kind == _RESULT and not _note_result(game, value):
            return RESULT_CONFLICT, at
        if kind == _MOVE and peek(text, at) == OPEN_PAREN:
            stop = _variation_end(text, at)
        elif kind == _MOVE and read_move(position, text, at)[0] != UNREADABLE_MOVE:
            return MOVES_AFTER_RESULT, at
        at = stop if stop > at else word_end(text, at)
    return FINE, at


@leaf
def _replay(text: Array, game: Record, position: Array, moves: Array, clocks: Array, evals: Array) -> tuple[int, int]:
    """Play one game's main line. Returns `FINE` or a problem, and the index of the token that caused it."""
    at = number_at = variable(0)
    number = shift = 0  # the last move number read, and its offset from the position's move counter
    free_numbering = game["set_up"]  # a game that starts from a FEN may start at any move number
    while at < len(text):
        letter, plies = peek(text, at), game["plies"]
        if letter <= SPACE:
            at += 1
            continue
        if letter == OPEN_BRACE or starts_line_comment(text, at):
            stop, clock, score = read_comment(text, at, position[TURN] == BLACK)
            if stop == ABSENT:
                return UNCLOSED_COMMENT, at
            if plies and clocks[plies - 1] == NO_CLOCK:
                clocks[plies - 1] = clock
            if plies and score != NO_SCORE:
                if evals[plies - 1] == NO_SCORE or game["engine_ply"] == plies:  # `[%eval]` overrules an engine
                    evals[plies - 1] = score
                    game["engine_ply"] = 0
            elif plies and clock == NO_CLOCK and letter == OPEN_BRACE and evals[plies - 1] == NO_SCORE:
                evals[plies - 1] = read_engine_score(text, at, position[TURN] == BLACK)
                if evals[plies - 1] != NO_SCORE:
                    game["engine_ply"] = plies
            at = stop
            continue
        kind, value, stop = _read_word(text, at)
        if _IS_PARENTHESIS[letter]:
            stop = _variation_end(text, at)
            if stop == ABSENT:
                return UNBALANCED_VARIATION, at
        elif kind == _NUMBER:
            number, number_at, game["ending"] = value, at, DANGLING
        elif kind == _RESULT:
            game["ending"] = CLOSED
            return _check_tail(text, at, game, position)
        elif kind == _NULL:
            return NULL_MOVE, at
        elif letter == ZERO and game["result"] >= NO_RESULT and _is_final_zeros(text, at):
            game["ending"] = CLOSED
            return FINE if game["result"] == DOUBLE_FORFEIT else AMBIGUOUS_RESULT, at
        elif kind == _MOVE:
            problem, move, stop = read_move(position, text, at)
            if _IS_SUFFIX[peek(text, at - 1)]:  # in `?f3`, a change of encoding has destroyed a figurine
                return UNREADABLE_MOVE, at
            if problem != FINE or plies == MAX_PLIES:
                return problem or TOO_LONG, at
            if game["ending"] == DANGLING and free_numbering:
                shift, free_numbering = number - position[FULLMOVES], False
            if game["ending"] == DANGLING and number != position[FULLMOVES] + shift:
                return WRONG_MOVE_NUMBER, number_at
            moves[plies], clocks[plies], evals[plies] = move, NO_CLOCK, NO_SCORE
            game["plies"], game["ending"] = plies + 1, OPEN
            push(position, move)
        at = stop
    return FINE, at


@leaf
def replay_games(text: Array, games: Array, positions: Array, moves: Array, clocks: Array, evals: Array) -> None:
    """Replay each `GAME` from its row of `positions`, which is left where the game ends or goes wrong.

    The valid games are written one after another to `moves`, `clocks` and `evals`. Each of those arrays needs room
    for `len(text) // MIN_BYTES_PER_MOVE` items.
    """
    size = 0
    for row in range(len(games)):
        game = games[row]
        game["ending"] = OPEN
        own_text = text[game["start"] : game["stop"]]
        problem, at = _replay(own_text, game, positions[row], moves[size:], clocks[size:], evals[size:])
        game["problem"], game["at"] = problem or _settle_result(game, positions[row]), game["start"] + at
        if game["problem"]:
            game["plies"] = 0
        if game["engine_ply"] and signs_alternate(evals[size : size + game["plies"]]):
            for index in range(size, size + game["plies"]):
                evals[index] = NO_SCORE
        size += game["plies"]
