"""The interface that every architecture implements: a network, its loss, and a way to score moves.

The code calls an architecture a `Family`, because one class covers a range of sizes. The training loop, evaluation and
the players use networks only through this class. docs/how-to/own-architecture.md shows how to write one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeAlias

from torch import Generator, Tensor, nn

from chessmill.board.jit import Array
from chessmill.dataset.encodings.base import Encoding
from chessmill.errors import require, require_choice

Batch: TypeAlias = dict[str, Tensor]


class Term(NamedTuple):
    """One term of a loss, for each of a batch's B rows. A term with weight 0 is a metric that is only reported."""

    values: Tensor  # [B], finite
    known: Tensor  # bool [B]: which rows have the label that this term needs
    weight: float


class MoveScores(NamedTuple):
    """A network's answer for B positions, each with up to M legal moves."""

    moves: Tensor  # [B, M]: the codes of the legal moves, padded with 0
    logits: Tensor  # [B, M]: -inf for padding
    value: Tensor | None  # [B]: the expected result for the side to move, from -1 to 1
    illegal: Tensor | None = None  # [B]: the total probability of illegal moves, if the network scores any


class Token(NamedTuple):
    """A label for one element of a network's input sequence, which the app's attention view shows."""

    text: str
    squares: tuple[int, ...] = ()  # the squares that it describes; a1 is 0
    is_meta: bool = False  # whether it gives the turn, castling rights, the en passant square or a move counter


class Attention(NamedTuple):
    """A network's attention weights in one position."""

    weights: Tensor  # [attention layers, heads, T, T]: each query's row sums to 1
    tokens: list[Token]  # T of them


@dataclass
class FamilyConfig:
    """The `model` settings. `size` names a preset in `sizes`, which fills every field that is left at None."""

    sizes: ClassVar[Mapping[str, Mapping[str, Any]]]

    size: str = "small"

    def __post_init__(self) -> None:
        require_choice("model.size", self.size, tuple(self.sizes))
        for key, value in self.sizes[self.size].items():
            if getattr(self, key) is None:
                setattr(self, key, value)


class Family(nn.Module, ABC):
    """An architecture. A new one needs only a subclass, and a file in `conf/model/` that names it.

    A subclass sets `config_class` and `encoding_class`, and implements `collate`, `forward` and `score_moves`.
    The other methods are optional.

    Args:
        config: The `model` settings, as an instance of `config_class`.
        encoding: What turns dataset rows into this network's records, as an instance of `encoding_class`.

    Raises:
        ConfigError: If the encoding is of another class.
    """

    config_class: ClassVar[type[FamilyConfig]]
    encoding_class: ClassVar[type[Encoding]]
    needs: ClassVar[tuple[str, ...]] = ()  # dataset columns that it cannot train without
    optional_parts: ClassVar[tuple[str, ...]] = ()  # modules that `train.init_from` may lack, as they start neutral
    writes_moves: ClassVar[bool] = False  # whether it plays by `write_moves`, unless restricted to legal moves
    writing_temperature: ClassVar[float] = 0.0  # the default for `write_moves`; 0 takes the likeliest token

    # A faster version of the Muon optimiser's iteration for `hidden_matrices`, which `use_cpu_kernel` may provide.
    newton_schulz: Callable[[Tensor, int, tuple[float, float, float]], Tensor] | None = None

    def __init__(self, config: FamilyConfig, encoding: Encoding) -> None:
        super().__init__()
        self.check_encoding(encoding)
        self.config = config
        self.encoding = encoding

    @classmethod
    def check_encoding(cls, encoding: Encoding) -> None:
        """Raise a `ConfigError` unless this architecture can read the encoding's records."""
        wanted = cls.encoding_class.__name__
        require(isinstance(encoding, cls.encoding_class), f"{cls.__name__} needs a {wanted} as encoding._target_")

    @classmethod
    def cost(cls, config: Any) -> float | None:
        """Estimate the floating-point operations that training takes per sample, forward and backward.

        A dry run estimates the training time from this, and `train` decides whether compiling is worth the wait.

        Args:
            config: The `model` settings, as an instance of `config_class`.

        Returns:
            The estimate, or None if the architecture has none.
        """
        return None

    def initialise(self) -> None:
        """Load the weights that training starts from, if they are not random. Loading a saved model skips this."""

    def augment(self, records: Array, draws: Array) -> Array:
        """Apply data augmentation to a training batch. The default changes nothing.

        Args:
            records: The encoding's records.
            draws: One seeded random number from 0 up to 1 for each record. Use no other randomness, so that a
                resumed run equals an unbroken one.

        Returns:
            The records to train on.
        """
        return records

    @abstractmethod
    def collate(self, records: Array) -> Batch:
        """Turn the encoding's records into the CPU tensors that `forward` and `score_moves` take."""

    def augment_tensors(self, fields: Batch, draws: Tensor) -> Batch:
        """Do what `augment` does, on the device. See `collate_tensors`."""
        return fields

    def collate_tensors(self, fields: Batch) -> Batch:
        """Do what `collate` does with tensor operations, so that a CUDA GPU can build its own training batches.

        The whole step is then compiled as one graph. So shapes must depend only on the number of rows, and nothing
        here or in `forward` may read a tensor's values back to Python.

        Args:
            fields: One tensor on the device for each field of the encoding's records.

        Returns:
            A batch for `forward`.
        """
        raise NotImplementedError(f"{type(self).__name__} builds its batches on the host")

    def inputs(self, fields: Batch, moves: Tensor) -> Batch:
        """Build a batch for `score_moves` with only the operations that ONNX has, for export.

        Args:
            fields: One tensor for each field of the encoding's records that describes the position. Labels are absent.
            moves: int64 [B, M], the codes of the moves to score. They need not be legal, and 0 stands for no move.

        Returns:
            A batch without training targets.
        """
        raise NotImplementedError(f"{type(self).__name__} builds its batches on the host")

    @classmethod
    def collates_tensors(cls) -> bool:
        """Whether `collate_tensors` and `augment_tensors` can stand in for `collate` and `augment`.

        They cannot if a subclass overrides one of the host's methods and inherits its counterpart unchanged.
        """

        def definer(method: str) -> type:
            return next(parent for parent in cls.__mro__ if method in vars(parent))

        return all(issubclass(definer(f"{method}_tensors"), definer(method)) for method in ("collate", "augment"))

    @abstractmethod
    def forward(self, batch: Batch) -> dict[str, Term]:
        """Compute the loss terms, by name. Each is per row, so the gradient is the same however a batch is split."""

    @abstractmethod
    def score_moves(self, batch: Batch) -> MoveScores:
        """Compute the policy over the legal moves, and the value if the architecture has one."""

    def outcomes(self, batch: Batch) -> Tensor | None:
        """The probabilities [B, 3] that the side to move wins, draws and loses, or None if the network has none."""
        return None

    def write_moves(self, batch: Batch, temperature: float, generator: Generator) -> list[str]:
        """Generate each row's move as text, which may be illegal. `generator` is on the CPU."""
        raise NotImplementedError(f"{type(self).__name__} does not write its moves")

    def attention(self, batch: Batch) -> Attention | None:
        """The attention weights for a batch of one row, or None if the network has no attention."""
        return None

    @property
    def attention_caveat(self) -> str:
        """A sentence for the app to show if tokens also exchange information in a way that `attention` leaves out."""
        return ""

    @property
    def stored(self) -> nn.Module:
        """The module whose parameter names are used in the saved file. It must contain all the weights."""
        return self

    def save_companions(self, folder: Path) -> None:
        """Write the files that another library needs to open the model. A `config.json` is merged with chessmill's."""

    @classmethod
    def has_cpu_kernel(cls, config: Any) -> bool:
        """Whether a hand-written kernel can train a network with these `model` settings on this CPU, in bfloat16."""
        return False

    def use_cpu_kernel(self) -> None:
        """Compile that kernel, and run `forward` through it from now on. Raises `OSError` if it does not compile."""
        raise NotImplementedError(f"{type(self).__name__} has no CPU kernel")

    def compiled_parts(self) -> list[nn.Module]:
        """The modules to compile when batches come from `collate`. The default is each module in `blocks`."""
        blocks = dict(self.named_children()).get("blocks")
        return [] if blocks is None else list(blocks.children())

    def transposed_matrices(self) -> list[Tensor]:
        """The `hidden_matrices` that are stored as [inputs, outputs], which is the transpose of a linear layer's."""
        return []

    def hidden_matrices(self) -> list[Tensor]:
        """The weights that the Muon optimiser may train. The default is the linear layers inside `blocks`."""
        layers = (layer for name, layer in self.named_modules() if name.startswith("blocks."))
        return [layer.weight for layer in layers if isinstance(layer, nn.Linear)]
