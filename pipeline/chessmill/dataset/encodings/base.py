"""The interface of encodings, which turn dataset rows into the fixed-size records that a network reads."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from chessmill.board.jit import Array
from chessmill.errors import require
from chessmill.games.schema import GAMES


@dataclass
class Encoding(ABC):
    """Turns dataset rows into records. A subclass is a dataclass whose fields are the `encoding` settings.

    It must define `columns` and `encode`. Training and play both call `encode`, so they represent a position alike.
    """

    extra_columns: list[str] = field(default_factory=list)  # games-table columns for `sample` to copy to each row

    def __post_init__(self) -> None:
        self.base = Path()  # the folder that relative paths in the settings start from
        for name in self.extra_columns:
            require(name in GAMES.names, f"encoding.extra_columns has {name!r}, which the games table lacks")

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The dataset columns that `encode` reads. A plain class attribute will do."""

    def fit(self, train: Iterable[pa.Table], folder: Path) -> None:  # noqa: B027
        """Learn from the training rows, for example a vocabulary, and write it to `folder`, which the model keeps."""

    def load(self, folder: Path) -> None:  # noqa: B027
        """Read what `fit` wrote."""

    def knows(self, rows: pa.Table) -> Array:
        """For each row, whether `fit` saw its position. All False unless the encoding keeps such a list."""
        return np.zeros(len(rows), bool)

    @abstractmethod
    def encode(self, rows: pa.Table, device: str = "cpu") -> Array:
        """Encode dataset rows.

        Args:
            rows: They always have `fen`, normalised by `board.fen.write_fens`. Any other column may be absent if it
                has no values.
            device: A torch device that the encoding may use for the work.

        Returns:
            A NumPy structured array with one record per row. The same columns must always give the same dtype.
        """
