"""The part of a squareformer that reads the look-ahead inputs of each move (`dataset.lookahead`).

A small MLP reads a move's inputs, the trunk's outputs on its two squares, and their mean over the board. It adds to the
move's logit, and a weighted mean over the moves adds to what the value head reads. Both start at 0, so a network with
this head can start from one without it.
"""

import torch
from torch import Tensor, nn

from chessmill.board.moves import CODES
from chessmill.dataset.lookahead.inputs import INPUTS, LEVELS

COUNT_SCALE = 0.25  # brings the counts to about unit size
_PADDING_LOGIT = -1e4  # finite, so that a softmax works in a position with no move


def unpacked(packed: Tensor) -> Tensor:
    """The counts [B, L, INPUTS] that a record's `move_inputs` hold in half as many bytes."""
    whole = packed.float()
    high = (whole / LEVELS).floor()
    return torch.cat([whole - LEVELS * high, high], 2)


def slots_of(moves: Tensor, listed: Tensor) -> Tensor:
    """[B, M]: the place of each of `moves` [B, M] in `listed` [B, L]. One that is not listed gets the last place."""
    rows, places = listed.shape
    by_code = torch.full((rows, CODES), places - 1, dtype=torch.uint8, device=listed.device)
    numbers = torch.arange(places, dtype=torch.uint8, device=listed.device).expand(rows, -1)
    return by_code.scatter(1, listed, torch.where(listed > 0, numbers, 0)).gather(1, moves.long()).long()


class MoveHead(nn.Module):
    """Its layers are all as wide as the trunk."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.inputs = nn.Linear(2 * INPUTS, width)  # each count, and whether it is above 0
        self.origin = nn.Linear(width, width, bias=False)
        self.target = nn.Linear(width, width, bias=False)
        self.board = nn.Linear(width, width, bias=False)
        self.hidden = nn.Linear(width, width)
        self.out = nn.Linear(width, 2, bias=False)  # the move's logit in the policy, and in the mean for the value
        self.summary = nn.Linear(width, width, bias=False)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.summary.weight)

    def hidden_matrices(self) -> list[Tensor]:
        return [self.origin.weight, self.target.weight, self.hidden.weight]

    def forward(self, squares: Tensor, listed: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """Compute what is added to the listed moves' logits [B, L], and to the value head's input [B, width].

        Args:
            squares: The trunk's output [B, 64, width].
            listed: int64 [B, L], the moves' codes from the view of the side to move, padded with 0.
            counts: [B, L, INPUTS], their inputs.
        """
        board = self.board(squares.mean(1, keepdim=True))
        counts = counts.to(board.dtype)
        moves = board + self.inputs(torch.cat([COUNT_SCALE * counts, counts.clamp(max=1)], 2))
        first_rows = 64 * torch.arange(listed.shape[0], device=listed.device)[:, None]
        for layer, square in ((self.origin, listed % 64), (self.target, listed // 64 % 64)):
            moves = moves + layer(squares).flatten(0, 1).index_select(0, (first_rows + square).flatten()).view_as(moves)
        moves = self.hidden(moves.relu()).relu()
        logits, importance = self.out(moves).float().unbind(2)
        weights = importance.masked_fill(listed == 0, _PADDING_LOGIT).softmax(1) * (listed > 0)
        return logits, self.summary((weights[:, :, None].to(moves.dtype) * moves).sum(1))
