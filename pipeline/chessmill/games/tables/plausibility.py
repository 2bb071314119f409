"""Checking a unit or a point of view against the data, so that a wrong setting is refused instead of trained on.

Each check looks at a sample, which is the first chunk of a file that has scores. It objects only to clear evidence.
"""

import numpy as np

from chessmill.board.bits import BLACK, WHITE
from chessmill.board.jit import Array
from chessmill.board.position import KING, PAWN, PIECE_VALUES, SIDE, TURN
from chessmill.games.tables.scores import UNITS

CLEAR_LEAD = 2  # in pawns of material: enough that scores and results usually favour the side that has it
_LOPSIDED = 3  # in pawns of material: enough that an evaluation should be well over one pawn
_FEW, _MANY = 3, 10  # how many scores it takes before their range means something, with and without lopsided positions
_TYPICAL_PAWNS = 15  # a median size under this is too small for centipawns that are not even rounded
_TYPICAL_CENTIPAWNS = 30  # a median size from here on is too large for pawns
_OUT_OF_RANGE = 0.01  # the share of scores that may lie outside a unit's range; those rows are set aside
_AGAINST = 0.75  # the share of the evidence that must contradict a point of view


def material_lead(positions: Array) -> Array:
    """Return by how many pawns of material the side to move leads in each position."""

    def material(colour: int) -> Array:
        pieces = np.ascontiguousarray(positions[:, PAWN:KING] & positions[:, SIDE + colour, None])
        counts = np.unpackbits(pieces.view(np.uint8), axis=1).reshape(len(positions), KING - PAWN, 64).sum(axis=2)
        return np.asarray(counts.astype(np.int64) @ PIECE_VALUES[PAWN:KING])

    whites_lead = material(WHITE) - material(BLACK)
    return np.where(positions[:, TURN] == WHITE, whites_lead, -whites_lead)


def are_whole(numbers: Array) -> bool:
    return bool((numbers == np.rint(numbers)).all())


def unit_objection(unit: str, numbers: Array, leads: Array) -> tuple[str, str] | None:
    """Check whether scores can be in `unit`.

    Args:
        unit: One of `scores.UNITS`.
        numbers: The scores as the file writes them, without mates. There is at least one.
        leads: The `material_lead` in each of their positions.

    Returns:
        None if they can. Otherwise, what is odd about them, and the unit that they probably have.
    """
    low, high = numbers.min(), numbers.max()
    typical = np.median(np.abs(numbers))
    distinct = len(np.unique(numbers))
    lopsided = (np.abs(leads) >= _LOPSIDED).any()
    range_is_telling = distinct >= _FEW and (lopsided or len(numbers) >= _MANY)
    never_negative = low >= 0 and distinct >= _MANY and (leads <= -_LOPSIDED).any() and (leads >= _LOPSIDED).any()
    chosen = UNITS[unit]
    if np.isfinite(chosen.high):
        if ((numbers < chosen.low) | (numbers > chosen.high)).mean() > _OUT_OF_RANGE:
            return f"they run from {low:g} to {high:g}", "value" if max(-low, high) <= 1 else "centipawns or pawns"
        if (unit == "value" and never_negative) or (unit == "percent" and high <= 1 and range_is_telling):
            return "they all lie between 0 and 1", "probability"
        return None
    if max(-low, high) <= 1 and (range_is_telling or (chosen.whole and not are_whole(numbers))):
        return ("they all lie between 0 and 1", "probability") if low >= 0 else ("they all lie in -1..1", "value")
    if never_negative and high <= 100:
        return "they all lie between 0 and 100", "percent"
    if chosen.whole and typical < _TYPICAL_PAWNS and not are_whole(numbers):
        return "they are small and have decimals", "pawns"
    if unit == "pawns" and (typical >= _TYPICAL_CENTIPAWNS or (are_whole(numbers) and distinct >= _MANY)):
        return "they are large or all whole", "centipawns"
    return None


def contradictions(agreement: Array, turns: Array, margin: int) -> tuple[int, int] | None:
    """Check a point of view. A wrong one flips the sign only with Black to move, so White's positions are the control.

    Args:
        agreement: For each position, positive if the label agrees with the evidence, negative if it contradicts it,
            and 0 if there is no evidence.
        turns: The side to move in each position.
        margin: By how many positions the contradictions must outnumber the agreements.

    Returns:
        None if the point of view is plausible. Otherwise, how many of Black's positions contradict it, and of how many.
    """
    votes = np.sign(agreement[(turns == BLACK) & (agreement != 0)])
    against = int((votes < 0).sum())
    control_agrees = np.sign(agreement[turns == WHITE]).sum() >= 0
    if control_agrees and -votes.sum() >= margin and against >= _AGAINST * len(votes):
        return against, len(votes)
    return None
