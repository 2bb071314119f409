"""Legal moves as a mask over every possible move. `board.movegen` is the CPU's version of this."""

import chess
import torch
from torch import Tensor

from chessmill.board.position import KING, PAWN
from chessmill.dataset.tensors.tables import BoardTables
from chessmill.dataset.tensors.view import View, open_board_attacks, own_moves, pieces_between

_RANK = 8  # the difference between a square and the one above it


def _castling(view: View, attacked: Tensor, tables: BoardTables) -> Tensor:
    """bool [B, 64]: the squares that the king can castle to."""
    occupied = view.pieces > 0
    bars_short = occupied[:, chess.F1 : chess.H1].any(1) | attacked[:, chess.E1 : chess.H1].any(1)
    bars_long = occupied[:, chess.B1 : chess.E1].any(1) | attacked[:, chess.C1 : chess.F1].any(1)
    short = (view.castling[:, 0] > 0) & ~bars_short
    long = (view.castling[:, 1] > 0) & ~bars_long
    return short[:, None] & (tables.squares == chess.G1) | long[:, None] & (tables.squares == chess.C1)


def _exposes_king(view: View, enemy_attacks: Tensor, tables: BoardTables) -> Tensor:
    """bool [B, origin, target]: whether that move, by a piece other than the king, leaves the king in check."""
    is_king = view.pieces == KING
    aims = (enemy_attacks & is_king[:, None]).any(2)  # [B, attacker]: it would give check on an empty board
    line = tables.between[is_king.int().argmax(1)] > 0  # [B, attacker, square]: between it and the king
    blockers = (line & (view.pieces > 0)[:, None]).sum(2)  # [B, attacker]
    blockers_left = blockers[:, None] - line.mT.long()  # [B, origin, attacker], once the origin is empty

    checks = aims[:, None] & (blockers_left == 0)
    ignores = ~line & (tables.squares[:, None] != tables.squares)  # [B, attacker, target]: no block and no capture
    exposes = checks.float() @ ignores.float() > 0

    # An en passant capture also empties the captured pawn's square.
    is_target = view.en_passant[:, None] == tables.squares
    is_captured = view.en_passant[:, None] - _RANK == tables.squares
    change = (line * (is_target.long() - is_captured.long())[:, None]).sum(2)
    checks = (aims & ~is_captured)[:, None] & (blockers_left + change[:, None] == 0)
    is_en_passant = (view.pieces == PAWN)[:, :, None] & is_target[:, None]
    return torch.where(is_en_passant, checks.any(2, keepdim=True), exposes)


def _legal_pairs(view: View, tables: BoardTables) -> Tensor:
    """bool [B, origin, target]: whether some legal move goes from the one square to the other."""
    occupied = view.pieces > 0
    is_enemy = view.pieces > KING
    is_own = occupied & ~is_enemy
    is_king = view.pieces == KING
    attacks = open_board_attacks(view, tables)
    enemy_attacks = attacks & is_enemy[:, :, None]
    is_clear = pieces_between(occupied, tables) == 0

    has_prey = is_enemy | (view.en_passant[:, None] == tables.squares)
    pawn_moves = attacks & has_prey[:, None] | tables.pawn_pushes & ~occupied[:, None]
    moves = torch.where((view.pieces == PAWN)[:, :, None], pawn_moves, attacks)
    moves = moves & is_clear & is_own[:, :, None] & ~is_own[:, None]

    # The king cannot hide behind itself, so these attacks pass through it.
    attacked = (enemy_attacks & (pieces_between(occupied & ~is_king, tables) == 0)).any(1)
    king_moves = moves & ~attacked[:, None] | _castling(view, attacked, tables)[:, None]
    return torch.where(is_king[:, :, None], king_moves, moves & ~_exposes_king(view, enemy_attacks, tables))


def legal_moves(view: View, tables: BoardTables) -> Tensor:
    """int64 [B, 1968]: the codes in `tables.moves`, with 0 in place of each move that is illegal in the position."""
    moves = tables.moves.expand(view.pieces.shape[0], -1)
    own = own_moves(moves, view, tables)
    origin = own & 63
    target = own >> 6 & 63
    must_promote = (view.pieces.gather(1, origin) == PAWN) & (target >= chess.A8)
    is_legal = _legal_pairs(view, tables).flatten(1).gather(1, origin * 64 + target)
    return moves * (is_legal & (must_promote == (own >> 12 > 0)))
