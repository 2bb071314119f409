"""Squareformer's input planes and relations. `dataset.geometry` defines them, and is the CPU's version of this."""

import torch
from torch import Tensor

from chessmill.board.position import BISHOP, KING, PIECE_VALUES, QUEEN, ROOK
from chessmill.dataset.geometry import MAX_COUNT, PIECES
from chessmill.dataset.tensors.tables import BoardTables
from chessmill.dataset.tensors.view import View, open_board_attacks, pieces_between

_MINOR_PIECE = int(PIECE_VALUES[BISHOP])


def _one_hot(pieces: Tensor) -> Tensor:
    """Piece tokens with a new last axis of length PIECES, which is all 0 for an empty square."""
    return (pieces[..., None] == torch.arange(1, PIECES + 1, device=pieces.device)).float()


def _shields(pieces: Tensor, visible: Tensor, tables: BoardTables) -> Tensor:
    """[B, 64, PIECES]: the pieces that an enemy bishop, rook or queen aims at through each square."""
    seen = visible.float() * pieces[:, None].float()
    nearest = (seen.transpose(0, 1) @ tables.direction).transpose(0, 1).long()  # [B, 64, direction]
    nearest = nearest.unflatten(2, (4, 2))  # the two ends of each of the four lines through a square
    opposite = torch.cat([nearest[..., 1:], nearest[..., :1]], 3)
    kind = torch.where(opposite > KING, opposite - KING, opposite)
    slider = torch.where(torch.arange(4, device=pieces.device) < 2, BISHOP, ROOK)[:, None]
    aims = ((kind == slider) | (kind == QUEEN)) & ((opposite > KING) ^ (nearest > KING))
    return _one_hot((nearest * aims.long()).flatten(2)).sum(2)


def _king_planes(holds: Tensor, attacked_by: Tensor, tables: BoardTables) -> tuple[Tensor, Tensor]:
    """Two tensors [B, 64, side]: the squares next to each king, and those of them that it could flee to."""
    holds = holds.unflatten(2, (2, KING))
    attackers = attacked_by.unflatten(2, (2, KING)).sum(3)
    zone = tables.touches.float() @ holds[..., KING - 1]
    obstacles = holds.sum(3) + torch.cat([attackers[..., 1:], attackers[..., :1]], 2)
    return zone, zone * (obstacles == 0).float()


def describe(view: View, tables: BoardTables) -> tuple[Tensor, Tensor]:
    """Planes [B, 64, PLANES] and relations [B, 64, RELATIONS, 64], as floats that hold small whole numbers."""
    occupied = view.pieces > 0
    holds = _one_hot(view.pieces)
    blockers = pieces_between(occupied, tables)
    attacks = (open_board_attacks(view, tables) & (blockers == 0)).float()
    attacked_by = attacks.mT @ holds
    visible = occupied[:, None] & (blockers == 0)
    sees = [(visible & pattern).float() for pattern in (tables.diagonal, tables.straight, tables.leap)]
    sees_behind = [((blockers == 1) & line).float() for line in (tables.diagonal, tables.straight)]
    zone, flights = _king_planes(holds, attacked_by, tables)
    lead = tables.material[view.pieces].sum(1)
    leads = (torch.stack([lead, -lead], 1) + 1).clamp(min=0) // _MINOR_PIECE

    def on_every_square(values: Tensor) -> Tensor:
        return values[:, None].expand(-1, 64, -1)

    planes = [
        holds,
        attacked_by,
        on_every_square(view.castling),
        (view.en_passant[:, None] == tables.squares)[:, :, None],
        *(relation @ holds for relation in (*sees, *sees_behind)),
        tables.pawn_attacks.float() @ holds[:, :, KING:],
        _shields(view.pieces, visible, tables),
        zone,
        flights,
        on_every_square(flights.sum(1).clamp(max=MAX_COUNT)),
        on_every_square(leads.clamp(max=MAX_COUNT)),
    ]
    relations = [*sees, attacks, attacks.mT, tables.touches.float().expand_as(attacks)]
    return torch.cat([plane.float() for plane in planes], 2), torch.stack(relations, 2)
