"""AdamW over named weights, whose state a checkpoint keeps by those names."""

from collections import defaultdict

import torch
from torch import Tensor

from .adapter import Weights


class Optimizer(torch.optim.AdamW):
    def __init__(self, weights: Weights, weight_decay: float, fused: bool) -> None:
        # As in Hugging Face's Trainer, biases and the scales of norms do not decay.
        matrices = {name: weight for name, weight in weights.items() if weight.ndim > 1}
        vectors = {name: weight for name, weight in weights.items() if weight.ndim <= 1}
        groups = [
            {"params": list(matrices.values()), "weight_decay": weight_decay},
            {"params": list(vectors.values()), "weight_decay": 0.0},
        ]
        super().__init__(groups, betas=(0.9, 0.99), fused=fused)
        self.weights = matrices | vectors  # in the order in which PyTorch numbers them

    def step_at(self, learning_rate: float) -> None:
        for group in self.param_groups:
            group["lr"] = learning_rate
        self.step()

    def steps_taken(self) -> int:
        return next((int(state["step"]) for state in self.state.values()), 0)

    def moments(self) -> dict[str, Tensor]:
        return {
            f"{name}.{kind}": moment
            for name, weight in self.weights.items()
            for kind, moment in self.state.get(weight, {}).items()
        }

    def restore(self, moments: dict[str, Tensor]) -> None:
        indices = {name: index for index, name in enumerate(self.weights)}
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, moment in moments.items():
            name, _, kind = key.rpartition(".")
            state[indices[name]][kind] = moment.clone()  # a view would keep the file mapped, even once it is deleted
        self.load_state_dict({**self.state_dict(), "state": state})
