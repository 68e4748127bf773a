"""Adds up an update's loss and metrics on the device, so that they are read once, after its last micro-batch."""

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass
class RankStats:
    """The loss and the metrics of one rank's rows."""

    loss: float
    checkpointed: bool
    # For each metric: its sum over the tokens that have it, and their number.
    totals: dict[str, list[float]]


@dataclass
class Tally:
    losses: list[Tensor] = field(default_factory=list)
    checkpointed: bool = False
    totals: dict[str, Tensor] = field(default_factory=dict)

    def add(self, name: str, per_token: Tensor) -> None:
        """A token whose value is NaN does not count."""
        total = torch.stack([per_token.nansum(), per_token.isnan().logical_not().sum()])
        self.totals[name] = total + self.totals.get(name, 0)

    def read(self) -> RankStats:
        loss = float(sum(self.losses))
        return RankStats(loss, self.checkpointed, {name: total.tolist() for name, total in self.totals.items()})


def token_means(all_stats: list[RankStats]) -> dict[str, float]:
    """Returns each metric's mean over the tokens of all ranks. One that has no finite mean is left out."""
    means = {}
    for name in {name for stats in all_stats for name in stats.totals}:
        total, count = torch.tensor([stats.totals.get(name, [0.0, 0.0]) for stats in all_stats]).sum(0)
        mean = total / count
        if mean.isfinite():
            means[name] = mean.item()
    return means
