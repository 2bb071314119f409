"""Mapping a language model's tokens to the squares that they describe, so that attention can be drawn on a board."""

import re
from collections.abc import Sequence

import chess

from chessmill.models.family import Token

_FEN = re.compile(r"(?P<board>(?:[pnbrqkPNBRQK1-8]+/){7}[pnbrqkPNBRQK1-8]+)(?P<meta> [wb](?: \S+ \S+ \d+ \d+)?)")


def describe_tokens(texts: Sequence[str]) -> list[Token]:
    """Describe the tokens of a prompt that contains a FEN, given each token's text.

    A piece letter describes its square, and a digit its run of empty squares. Tokens of the FEN's later fields are
    marked `is_meta`. The FEN may stop after the side to move.
    """
    fen = _FEN.search("".join(texts))
    assert fen is not None, "a prompt has a FEN"
    squares: dict[int, range] = {}  # for each character's index in the text
    square = chess.A8
    for place, character in enumerate(fen["board"], fen.start()):
        if character == "/":
            square -= 2 * 8  # from just past the end of one rank to the start of the rank below
        else:
            squares[place] = range(square, square + (int(character) if character.isdigit() else 1))
            square = squares[place].stop
    tokens = []
    start = 0
    for text in texts:
        stop = start + len(text)
        described = tuple(square for place in range(start, stop) for square in squares.get(place, ()))
        tokens.append(Token(text, described, not described and start < fen.end() and stop > fen.start("meta")))
        start = stop
    return tokens
