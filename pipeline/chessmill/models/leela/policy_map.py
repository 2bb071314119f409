"""Which output of a Leela policy head belongs to which move.

Each of the three kinds of head has its own layout. All of them see moves from the side to move, write castling as the
king capturing its own rook, and give a promotion to a knight the output of the plain pawn move.
"""

import functools

import numpy as np

from chessmill.board.jit import Array
from chessmill.board.moves import CODES, UCI_OF_CODE
from chessmill.board.position import A1, A8, BISHOP, E1, FLIP_RANKS, H1, KING, KNIGHT, QUEEN, ROOK
from chessmill.dataset.encodings import fen_tokens
from chessmill.dataset.encodings.leela_symmetry import SWAP_FILES, SWAP_RANKS, TRANSPOSE

CLASSICAL_OUTPUTS = 1858
CONVOLUTION_PLANES = 80  # the first 73 are used

_SEVENTH_RANK = 48  # its first square
_C1, _G1 = 2, 6
_PROMOTIONS = (QUEEN, ROOK, BISHOP)  # their order in the classical and attention heads
_PROMOTION_PLANES = (ROOK, BISHOP, QUEEN)  # their order in the convolution head
# As (files, ranks), clockwise from straight ahead.
_DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
_KNIGHT_JUMPS = ((1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2))
_LONGEST_SLIDE = 7
_FIRST_KNIGHT_PLANE = len(_DIRECTIONS) * _LONGEST_SLIDE
_FIRST_PROMOTION_PLANE = _FIRST_KNIGHT_PLANE + len(_KNIGHT_JUMPS)


def _classical_order() -> list[tuple[int, int, int]]:
    """Every (origin, target, promotion) that has an output, in the order of the classical head."""
    moves = [(code & 63, code >> 6 & 63, code >> 12) for code in UCI_OF_CODE]
    plain = sorted(move for move in moves if not move[2])
    promoting = sorted((origin, target) for origin, target, kind in moves if kind == QUEEN and target >= A8)
    return plain + [(origin, target, kind) for origin, target in promoting for kind in _PROMOTIONS]


def _convolution_output(origin: int, target: int, promotion: int) -> int:
    """The index into [64 origins, CONVOLUTION_PLANES]. Each plane is one way to move, as in AlphaZero."""
    files = target % 8 - origin % 8
    ranks = target // 8 - origin // 8
    if promotion:
        plane = _FIRST_PROMOTION_PLANE + len(_PROMOTION_PLANES) * (files + 1) + _PROMOTION_PLANES.index(promotion)
    elif (files, ranks) in _KNIGHT_JUMPS:
        plane = _FIRST_KNIGHT_PLANE + _KNIGHT_JUMPS.index((files, ranks))
    else:
        distance = max(abs(files), abs(ranks))
        plane = _LONGEST_SLIDE * _DIRECTIONS.index((files // distance, ranks // distance)) + distance - 1
    return origin * CONVOLUTION_PLANES + plane


def _attention_output(origin: int, target: int, promotion: int) -> int:
    """The index into [64 origins, 64 targets], which is followed by [8 origin files, 8 target files, 3 promotions]."""
    if not promotion:
        return origin * 64 + target
    return 64 * 64 + ((origin - _SEVENTH_RANK) * 8 + target - A8) * len(_PROMOTIONS) + _PROMOTIONS.index(promotion)


@functools.cache
def _outputs_by_code(head: str) -> Array:
    outputs = np.zeros(CODES, np.int64)
    for number, move in enumerate(_classical_order()):
        origin, target, promotion = move
        output = {"classical": number, "convolution": _convolution_output(*move), "attention": _attention_output(*move)}
        outputs[origin | target << 6 | promotion << 12] = output[head]
    outputs[KNIGHT << 12 : KNIGHT + 1 << 12] = outputs[: 1 << 12]
    return outputs


def policy_outputs(records: Array, moves: Array, head: str) -> Array:
    """For the move codes [B, M] of a batch of records, the index of each move's output in a `head` of that kind."""
    flip = np.where(records["tokens"][:, fen_tokens.TURN], 0, FLIP_RANKS)[:, None]
    origins = moves & 63 ^ flip
    targets = moves >> 6 & 63 ^ flip
    mover_on_e1 = np.take_along_axis(records["tokens"], E1 ^ flip, 1)
    from_home = (origins == E1) & np.isin(mover_on_e1, (KING, 2 * KING))  # the tokens of the two kings
    targets = np.where(from_home & (targets == _G1), H1, np.where(from_home & (targets == _C1), A1, targets))
    # Where lc0 transposes a board, it only rotates the moves by half a turn. Networks were trained that way.
    symmetry = records["symmetry"][:, None]
    turn = np.where(symmetry & (SWAP_FILES | TRANSPOSE), 7, 0) | np.where(
        symmetry & (SWAP_RANKS | TRANSPOSE), FLIP_RANKS, 0
    )
    return np.asarray(_outputs_by_code(head)[(origins ^ turn) | (targets ^ turn) << 6 | moves >> 12 << 12])
