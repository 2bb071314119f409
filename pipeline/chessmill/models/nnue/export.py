"""Writing an NNUE as a file for other engines. docs/how-to/nnue.md states the layout."""

from dataclasses import dataclass
from pathlib import Path

from chessmill.errors import InputError
from chessmill.models.model import Model
from chessmill.models.nnue.network import Nnue
from chessmill.models.nnue.quantised import ACCUMULATOR_SCALE, CENTIPAWN_SCALE, OUTPUT_SCALE
from chessmill.storage.files import by_rename


@dataclass(frozen=True)
class NnueExport:
    """What an engine must know to read the file. `QuantisedNetwork` explains the fields."""

    bytes: int
    hidden: int
    king_buckets: list[int]
    mirrored: bool
    output_buckets: int
    qa: int = ACCUMULATOR_SCALE
    qb: int = OUTPUT_SCALE
    scale: int = CENTIPAWN_SCALE

    def describe(self) -> str:
        """The settings as lines of text."""
        ranks = ("".join(map(str, self.king_buckets[first : first + 8])) for first in range(0, 64, 8))
        return "\n".join(
            [
                f"Hidden units per side: {self.hidden}, with squared clipped ReLU",
                f"King buckets, from a1 to h8: {' '.join(ranks) if any(self.king_buckets) else 'none'}",
                f"Mirrored while the king is on files e to h: {'yes' if self.mirrored else 'no'}",
                f"Output buckets: {self.output_buckets}",
                f"QA {self.qa}, QB {self.qb}, SCALE {self.scale}",
            ]
        )


def export_nnue(model: Model, out: Path) -> NnueExport:
    """Write a model's quantised weights.

    Args:
        model: A model that was trained with `model=nnue`.
        out: The file to write. It is replaced if it exists.

    Returns:
        The settings that the file itself does not hold.

    Raises:
        InputError: The model is not an NNUE.
    """
    if not isinstance(model.network, Nnue):
        raise InputError(f"this model is a {type(model.network).__name__}; train one with model=nnue to export an NNUE")
    network = model.network.quantised()
    content = network.to_bytes()
    with by_rename(out) as partial:
        partial.write_bytes(content)
    buckets = network.king_buckets.tolist()
    return NnueExport(len(content), len(network.feature_bias), buckets, network.mirrored, len(network.output_bias))
