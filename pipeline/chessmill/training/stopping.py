"""Early stopping on the validation loss."""

from typing import Any

from torch import nn

from chessmill.training.job import Record

_LOSS = "validation/loss"


class EarlyStopping:
    """Remembers the weights with the lowest validation loss. Its state is saved in checkpoints.

    Every process sees the same records, so they all stop at the same step.
    """

    def __init__(self, network: nn.Module, patience: int) -> None:
        self._network = network
        self._patience = patience
        self._state: dict[str, Any] = {"record": None, "weights": None, "misses": 0}

    def observe(self, record: Record) -> None:
        """Compare a record of the network's current weights with the best so far. One without validation is ignored."""
        if _LOSS not in record:
            return
        best = self._state["record"]
        if best is None or record[_LOSS] < best[_LOSS]:
            weights = {name: tensor.to("cpu", copy=True) for name, tensor in self._network.state_dict().items()}
            self._state = {"record": record, "weights": weights, "misses": 0}
        else:
            self._state["misses"] += 1

    @property
    def is_over(self) -> bool:
        return bool(self._state["misses"] >= self._patience)

    def restore_best(self) -> Record:
        """Give the network its best weights, and return their record."""
        self._network.load_state_dict(self._state["weights"])
        return dict(self._state["record"])

    def state_dict(self) -> dict[str, Any]:
        return self._state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._state = state
