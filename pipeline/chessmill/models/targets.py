"""Training targets for a policy and a value, from the labels in a board record.

These are tensor operations, so batches get the same targets whether the CPU or a GPU builds them.
"""

import torch
from torch import Tensor

from chessmill.board.scores import MATE, MAX_CP, NO_SCORE
from chessmill.dataset.encodings.board import NO_OUTCOME
from chessmill.dataset.tensors.records import win_probability
from chessmill.models.family import Batch

# Win probability is flat once a game is won, which would leave the network no reason to finish it.
_MATE_BONUS = 0.4  # for a mate in one; a mate in N gets 1/N of it
_BONUS_PER_CENTIPAWN = 1e-4
_MAX_BONUS_CENTIPAWNS = 2000


def _worth(scores: Tensor) -> Tensor:
    """Win probability, plus a small bonus for material and for a quick mate."""
    scores = scores.float()
    mate = torch.where(scores.abs() > MAX_CP, scores.sign() / (MATE - scores.abs()).clamp(min=1), 0)
    material = scores.clamp(-_MAX_BONUS_CENTIPAWNS, _MAX_BONUS_CENTIPAWNS)
    return win_probability(scores) + _MATE_BONUS * mate + _BONUS_PER_CENTIPAWN * material


def board_targets(labels: Batch, moves: Tensor, scores: Tensor, temperature: float, played_weight: float) -> Batch:
    """Compute the targets of B positions.

    Args:
        labels: The records' fields `played`, `best`, `score` and `outcome`, each [B].
        moves: [B, M], the codes of the legal moves, with 0 for no move.
        scores: [B, M], the teacher's score of each move, or NO_SCORE.
        temperature: The temperature of the softmax over the scored moves.
        played_weight: The played move's share of the policy target, in rows that also have a teacher's label.

    Returns:
        `policy` [B, M] mixes the teacher's distribution with the played move, and is all 0 in a row with neither.
        `expected` [B] is the teacher's win probability, or else the game's result from 0 to 1.
        `has_expected` [B] says which rows have one of those two.
        `result` [B, 3] marks a win, a draw or a loss, and is all 0 if the game's result is unknown.
        `given_away` [B, M] is the win probability that each move loses against the best. A move without a score counts
        as the worst with one. `has_given_away` [B] says which rows have enough scores for that to be close.
    """
    is_scored = scores != NO_SCORE
    soft = torch.where(is_scored, _worth(scores) / temperature, -torch.inf).softmax(1)
    best, played = (((moves == labels[name][:, None]) & (moves > 0)).float() for name in ("best", "played"))
    label = torch.where(is_scored.any(1, keepdim=True), soft, best)
    played_share = torch.where(label.sum(1, keepdim=True) > 0, played_weight * played.sum(1, keepdim=True), 1)

    has_score = labels["score"] != NO_SCORE
    has_outcome = labels["outcome"] != NO_OUTCOME
    result = has_outcome * (labels["outcome"] / 2 + 0.5)
    chances = win_probability(scores)  # lowest for a move without a score
    worst = torch.where(is_scored, chances, 1).amin(1, keepdim=True)
    chances = torch.maximum(chances, worst)
    legal_moves = (moves > 0).sum(1)
    return {
        "policy": (1 - played_share) * label + played_share * played,
        "expected": torch.where(has_score, win_probability(labels["score"]), result),
        "has_expected": has_score | has_outcome,
        "result": torch.stack([labels["outcome"] == outcome for outcome in (1, 0, -1)], 1).float(),
        "given_away": chances.amax(1, keepdim=True) - chances,
        "has_given_away": 2 * is_scored.sum(1) > legal_moves,
    }
