"""Parses many FENs at once into tokens, with tensor operations that run on a CPU or on CUDA.

A position is `TOKENS` bytes: the pieces on a1 to h8, and then the fields whose indices are named below.
"""

import torch
from torch import Tensor

from chessmill.board.position import NO_SQUARE

PIECES = b".PNBRQKpnbrqk"  # a square's token is its index here
TURN = 64  # 1 for White
CASTLING = slice(65, 69)  # K, Q, k and q, each 0 or 1
EN_PASSANT = 69  # a square, or NO_SQUARE
HALFMOVES = 70  # up to MAX_HALFMOVES
FULLMOVES = 71  # the move number, limited to MAX_FULLMOVES, minus 1
REPETITIONS = 72  # how often the position has occurred, limited to MAX_REPETITIONS, minus 1
TOKENS = 73
MAX_HALFMOVES = 127
MAX_FULLMOVES = 256
MAX_REPETITIONS = 3

_BOARD_BYTES = 71  # 64 pieces and 7 slashes
_COUNTER_DIGITS = 6
_ZERO, _NINE, _DASH, _FILE_A, _RANK_1, _W = b"09-a1w"
_TOKEN_OF_BYTE = torch.tensor([max(PIECES.find(byte), 0) for byte in range(256)], dtype=torch.uint8)
_TOKENS_OF_PAIR = _TOKEN_OF_BYTE[torch.arange(1 << 15, dtype=torch.int16).view(torch.uint8).long()].view(torch.int16)


def windows(values: Tensor, starts: Tensor, width: int) -> Tensor:
    """[N, width]: the `width` values that begin at each of `starts`. `values` must be long enough."""
    return values.unfold(0, width, 1).index_select(0, starts)


def _board(text: Tensor) -> tuple[Tensor, Tensor]:
    """Parse FENs' first bytes [N, _BOARD_BYTES] into piece tokens [N, 64] and the board fields' lengths [N].

    It compares bytes by clamping, and moves them as wider integers, because torch vectorises only those on a CPU.
    """
    is_letter = text.clamp(_NINE, _NINE + 1) - _NINE
    covered = (text.clamp(min=_ZERO) - _ZERO) * (1 - is_letter) + is_letter  # squares per byte; 0 for / or a space
    covered[:, 0] += 7
    # The board's letters go to columns 8 to 71, in FEN order. Later letters are dumped in column 72, other bytes in 0.
    columns = covered.cumsum(1, dtype=torch.int16).clamp_(max=72).to(torch.uint8)
    letters = text.new_zeros(len(text), 80).scatter_(1, (columns * is_letter).long(), text)
    pairs = letters.view(torch.int64)[:, 1:9].flip(1).view(torch.int16)  # FEN starts at the eighth rank
    squares = _TOKENS_OF_PAIR.to(text.device).index_select(0, pairs.flatten().int())
    unfinished = (71 - columns.clamp_(70, 71)).sum(1, dtype=torch.uint8)
    return squares.view(torch.uint8).view(-1, 64), unfinished.int() + 1


def _counter(text: Tensor, starts: Tensor, stops: Tensor) -> tuple[Tensor, Tensor]:
    """Parse the number at each of `starts`. Returns the numbers, and where the next field of each FEN starts."""
    room = stops - starts
    number, length, goes_on = torch.zeros_like(starts), torch.zeros_like(starts), torch.ones_like(starts)
    for digit in windows(text, starts, _COUNTER_DIGITS).T.contiguous().int() - _ZERO:
        goes_on *= torch.minimum(digit + 1, room - length).clamp_(0, 1)
        number.addcmul_(goes_on, digit.add_(number, alpha=9))
        length += goes_on
    return number, starts + length + 1


def fen_tokens(text: Tensor, offsets: Tensor, repetitions: Tensor) -> Tensor:
    """uint8 [N, TOKENS] from the joined bytes of N six-field FENs and their N + 1 int32 offsets.

    The FENs must be as `board.fen.write_fens` gives them: nothing is checked here.
    """
    text = torch.nn.functional.pad(text, (0, _BOARD_BYTES))
    starts, stops = offsets[:-1], offsets[1:]
    tokens = text.new_empty(len(starts), TOKENS)
    tokens[:, :64], board_length = _board(windows(text, starts, _BOARD_BYTES))

    at = starts + board_length + 1
    tokens[:, TURN] = text.index_select(0, at) == _W
    at = at + 2
    # The rights come in a fixed order, so each is either the next byte or absent.
    has_none = text.index_select(0, at) == _DASH
    for right, letter in enumerate(b"KQkq"):
        present = text.index_select(0, at) == letter
        tokens[:, CASTLING.start + right] = present
        at = at + present
    at = at + has_none + 1
    file, rank = text.index_select(0, at), text.index_select(0, at + 1)
    has_target = file != _DASH
    tokens[:, EN_PASSANT] = torch.where(has_target, file - _FILE_A + 8 * (rank - _RANK_1), NO_SQUARE)
    halfmoves, at = _counter(text, at + has_target + 2, stops)
    tokens[:, HALFMOVES] = halfmoves.clamp(max=MAX_HALFMOVES)
    tokens[:, FULLMOVES] = _counter(text, at, stops)[0].clamp(1, MAX_FULLMOVES) - 1
    tokens[:, REPETITIONS] = repetitions.clamp(1, MAX_REPETITIONS) - 1
    return tokens
