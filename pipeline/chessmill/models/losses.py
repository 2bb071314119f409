"""Adds up the loss terms that `Family.forward` returns, for the gradient and for reports."""

import torch
from torch import Tensor

from chessmill.models.family import Term


def summed_loss(terms: dict[str, Term]) -> Tensor:
    """The weighted loss, summed over the rows. A row adds nothing to a term whose label it lacks."""
    # Terms with weight 0 stay in the sum, because training in several processes needs a gradient for every parameter.
    return torch.stack([term.weight * (term.values * term.known).sum() for term in terms.values()]).sum()


class Averages:
    """Running means of `loss` over all rows, and of each term over the rows that have its label."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.totals = torch.zeros(0, 2)  # [names, (sum, rows)], kept on the batches' device

    @torch.no_grad()
    def add(self, terms: dict[str, Term]) -> None:
        sums = [summed_loss(terms), *((term.values * term.known).sum() for term in terms.values())]
        every_row = torch.ones_like(next(iter(terms.values())).known)
        rows = torch.stack([every_row, *(term.known for term in terms.values())]).sum(1)
        totals = torch.stack([torch.stack(sums), rows.float()], 1)
        self.totals = self.totals + totals if self.names else totals
        self.names = ["loss", *terms]

    def means(self) -> dict[str, float]:
        pairs = zip(self.names, self.totals.tolist(), strict=True)
        return {name: total / rows for name, (total, rows) in pairs if rows}
