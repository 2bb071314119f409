"""The settings that teachers share."""

from dataclasses import dataclass

from chessmill.fingerprints.marks import not_fingerprinted

ALL_MOVES = 256  # a MultiPV that covers every legal move
TYPICAL_LEGAL_MOVES = 30  # for estimates of time and size

# Fitted to the CPU time of Debian's Stockfish 15.1 on positions from Lichess games, at depths 2 to 16.
SECONDS_PER_SEARCH = 0.001
_SECONDS_PER_FAST_SEARCH = 0.00005
_SECONDS_AT_DEPTH_0 = 0.00009
_GROWTH_PER_PLY = 1.73
_NODES_PER_SECOND = 460_000


@dataclass(frozen=True)
class SearchSettings:
    """How an engine searches each position. Together with the engine's identity, this is the key of a label store."""

    unit: str  # depth or nodes
    amount: int
    multipv: int
    hash_mb: int

    @not_fingerprinted
    def rough_seconds(self, fast: bool = False) -> float:
        """Estimate one search's CPU time, within a factor of about three. It sizes tasks and dry runs."""
        overhead = _SECONDS_PER_FAST_SEARCH if fast else SECONDS_PER_SEARCH
        if self.unit == "nodes":
            return overhead + self.amount / _NODES_PER_SECOND
        lines: float = min(self.multipv, TYPICAL_LEGAL_MOVES) ** min(max(0.11 * self.amount, 0.5), 0.9)
        return overhead + _SECONDS_AT_DEPTH_0 * _GROWTH_PER_PLY ** min(self.amount, 60) * lines


@dataclass
class AnnotateConfig:
    """The setting that every teacher has."""

    name: str = "none"  # what reports and cards call the teacher
