"""LoRA's dropout. Only the pass that gives the gradient has it, and the base model's own is always off."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy
import torch
from peft.tuners.lora import LoraLayer


class Dropout:
    def __init__(self, model: Any, probability: float, seed: int, rank: int) -> None:
        self.seeds = [seed, rank]
        self.module = torch.nn.Dropout(probability).eval()
        for layer in model.modules():
            if isinstance(layer, LoraLayer):
                layer.lora_dropout["default"] = self.module

    def begin_update(self, number: int) -> None:
        """The masks follow from the update's number, so a resumed run draws those of an unbroken one."""
        (seed,) = numpy.random.SeedSequence([*self.seeds, number]).generate_state(1)
        torch.manual_seed(int(seed))

    @contextmanager
    def on(self) -> Iterator[None]:
        """The backward pass belongs in here too, since activation checkpointing repeats the forward one."""
        self.module.train()
        try:
            yield
        finally:
            self.module.eval()
