"""The parallel networks of Jack Sigan's "Complex Problem Solving With Neural Networks: Learning Chess" (2004).

Many small networks, each with one hidden layer, answer yes or no to "should this move be played?". The geographical
design has a network per move, and the functional design a network per piece. The networks share no weights, but are
stacked in tensors and run together. They are only ever asked about legal moves.

In shapes, B is the batch size and M the number of legal moves.
"""

import math
from dataclasses import dataclass

import chess
import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional

from chessmill.board.jit import Array
from chessmill.dataset.encodings.piece_values import PerMove, PerPiece, PieceValues
from chessmill.errors import require_at_least, require_choice
from chessmill.models.family import Batch, Family, FamilyConfig, MoveScores, Term

_WEIGHT_SCALE = 0.25  # of the initial weights of tanh units; a board's 64 values have a norm of about 2
_CENTRE_SCALE = 0.1  # of the initial spread of radial-basis units' centres


def _sizes(**hidden: int) -> dict[str, dict[str, int]]:
    return {size: {"hidden": units} for size, units in hidden.items()}


@dataclass
class ParallelConfig(FamilyConfig):
    """The `model` settings that both designs share."""

    hidden: int | None = None  # the number of hidden units in each network
    activation: str = "tanh"  # or rbf: a Gaussian of the distance between the board and the unit's weights
    base_rates: bool = True  # rank moves with their frequency in training too, which the balanced loss removes

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, "model", hidden=self.hidden)
        require_choice("model.activation", self.activation, ("tanh", "rbf"))


# The paper gives no sizes, so `published` is simply a size that suits a GPU.
@dataclass
class GeographicalConfig(ParallelConfig):
    sizes = _sizes(tiny=2, small=4, medium=8, large=64, published=32)


@dataclass
class FunctionalConfig(ParallelConfig):
    sizes = _sizes(tiny=8, small=64, medium=128, large=1024, published=256)


def _rows(table: Tensor, indices: Tensor) -> Tensor:
    """`table[indices]`, written so that its gradient is fast and deterministic on a CPU."""
    return table.index_select(0, indices.flatten()).view(*indices.shape, *table.shape[1:])


class ParallelNetworks(Family):
    """The stacked networks. The encoding decides how many there are, and which output answers for each move."""

    config: ParallelConfig
    encoding: PieceValues

    def __init__(self, config: ParallelConfig, encoding: PieceValues) -> None:
        super().__init__(config, encoding)
        networks = len(encoding.networks)
        hidden = config.hidden or 0
        noise = torch.randn(networks, hidden, 64)
        # A radial-basis unit's weights are its centre. It responds only to boards near that centre, so the centres
        # start near the average board, which is about half of the starting position's values.
        first = torch.from_numpy(encoding.inputs(encoding.encode(pa.table({"fen": [chess.STARTING_FEN]})))[0])
        is_tanh = config.activation == "tanh"
        self.weights = nn.Parameter(_WEIGHT_SCALE * noise if is_tanh else first / 2 + _CENTRE_SCALE * noise)
        self.biases = nn.Parameter(torch.zeros(networks, hidden))  # for rbf, the logarithm of the sharpness
        self.output_weights = nn.Parameter(torch.randn(networks * encoding.outputs, hidden) * 0.1 / math.sqrt(hidden))
        self.output_biases = nn.Parameter(torch.zeros(networks * encoding.outputs))

    def collate(self, records: Array) -> Batch:
        questions = self.encoding.questions(records)
        arrays = {
            **questions._asdict(),  # each [B, M]
            "inputs": np.ascontiguousarray(self.encoding.inputs(records)),  # [B, 64]
            "odds": self.encoding.odds[questions.slots],  # [B, M]
        }
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def answers(self, batch: Batch) -> Tensor:
        """The logit of a yes for each legal move [B, M], from the network that is responsible for it."""
        inputs = batch["inputs"]
        slots = batch["slots"]
        networks = slots // self.encoding.outputs
        # One product for all the networks is faster than gathering the weights of the ones that are needed.
        products = (inputs @ self.weights.flatten(0, 1).T).view(-1, self.weights.shape[1])
        firsts = len(self.weights) * torch.arange(len(inputs), device=inputs.device)[:, None]
        products = _rows(products, firsts + networks).float()
        biases = _rows(self.biases, networks)
        if self.config.activation == "tanh":
            hidden = torch.tanh(products + biases)
        else:
            lengths = inputs.square().sum(1)[:, None, None] + _rows(self.weights.square().sum(2), networks)
            hidden = torch.exp(-(lengths - 2 * products) * biases.exp() / 2)
        return (hidden * _rows(self.output_weights, slots)).sum(2) + _rows(self.output_biases, slots)

    def _ranking(self, batch: Batch, answers: Tensor) -> Tensor:
        """The logits by which moves are ranked against each other."""
        logits = answers + batch["odds"].log() if self.config.base_rates else answers
        return logits.masked_fill(batch["moves"] == 0, -torch.inf)

    def forward(self, batch: Batch) -> dict[str, Term]:
        """Binary cross-entropy, weighted so that each output's no samples count as much in total as its yes samples."""
        answers = self.answers(batch)
        yes = batch["yes"]
        has_move = yes.any(1)
        first_choice = yes.gather(1, self._ranking(batch, answers).argmax(1, keepdim=True))[:, 0]
        return {
            "yes_loss": Term((functional.softplus(-answers) * yes).sum(1), has_move, 0.5),
            "no_loss": Term((functional.softplus(answers) * batch["no"] * batch["odds"]).sum(1), has_move, 0.5),
            "accuracy": Term(first_choice.float(), has_move, 0),
        }

    def score_moves(self, batch: Batch) -> MoveScores:
        return MoveScores(batch["moves"], self._ranking(batch, self.answers(batch)), None)


class Geographical(ParallelNetworks):
    """One network per move."""

    config_class = GeographicalConfig
    encoding_class = PerMove


class Functional(ParallelNetworks):
    """One network per piece, with an output for each place that it could move to."""

    config_class = FunctionalConfig
    encoding_class = PerPiece
