"""Divides the memory between the weights, the sampler and the learner, or refuses a model that cannot fit."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForCausalLM

from ..protocol import Refusal
from .hardware import Hardware

QUANTISED_BYTES = {"8bit": 1.0, "4bit": 0.5625}  # 4 bits, and an fp32 scale for each block of 64
LEAST_SPARE = 0.5e9  # for some keys and values, and one checkpointed row
ADAPTER_BYTES = 24  # an fp32 weight, its gradient, Adam's two moments, and two versions on the server
WHOLE_BYTES = 20  # the same, with one other copy: the reference, or a version that is being scored


@dataclass(frozen=True)
class Shape:
    """What a model's memory depends on, counted without loading it."""

    linear_weights: int
    other_weights: int
    # The inputs and outputs of all linear layers, for one token.
    linear_features: int

    @classmethod
    def of(cls, config: Any, trusted: bool = False) -> "Shape":
        with torch.device("meta"):
            model: Any = AutoModelForCausalLM.from_config(config, trust_remote_code=trusted)
        head = model.get_output_embeddings()
        layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear) and layer is not head]
        linear = sum(layer.weight.numel() for layer in layers)
        features = sum(layer.in_features + layer.out_features for layer in layers)
        return cls(linear, model.num_parameters() - linear, features)

    def weight_bytes(self, itemsize: int, quant: str, shards: int = 1) -> float:
        return self.linear_weights * QUANTISED_BYTES.get(quant, itemsize) / shards + self.other_weights * itemsize


@dataclass(frozen=True)
class Plan:
    """The sampler's merged weights and the learner's activations take turns in the same room."""

    kv_bytes: int
    room_bytes: float
    merge: bool
    shape: Shape
    itemsize: int

    def overlapping(self) -> "Plan":
        """The plan where they do not take turns."""
        copy = self.shape.weight_bytes(self.itemsize, "none")
        merge = self.merge and 2 * copy < self.room_bytes
        return replace(self, merge=merge, room_bytes=self.room_bytes - copy * merge)

    def tokens_that_fit(self, lora_rank: int) -> int:
        """The tokens of a micro-batch whose activations fit without checkpointing."""
        adapter = self.shape.linear_features * lora_rank * ADAPTER_BYTES
        if lora_rank == 0 and (adapter := int(self.shape.weight_bytes(WHOLE_BYTES, "none"))) > self.room_bytes:
            raise Refusal(
                f"training all weights needs {adapter / 1e9:.1f} GB, and {self.room_bytes / 1e9:.1f} GB are left "
                "for learning; use --lora-rank 16, or a smaller --model"
            )
        if adapter > self.room_bytes:
            raise Refusal(
                f"an adapter of rank {lora_rank} and its optimizer need {adapter / 1e9:.1f} GB, and "
                f"{self.room_bytes / 1e9:.1f} GB are left; lower --lora-rank, or use --quant 4bit or a smaller --model"
            )
        # Measured: with norms and attention, a token keeps up to twice its linear layers' features.
        return int((self.room_bytes - adapter) / max(1, 2 * self.shape.linear_features * self.itemsize))


def plan(name: str, config: Any, hardware: Hardware, quant: str, trusted: bool = False, shards: int = 1) -> Plan:
    shape, itemsize = Shape.of(config, trusted), hardware.dtype.itemsize
    free, weights = hardware.free_bytes(), shape.weight_bytes(itemsize, quant, shards)
    if weights + LEAST_SPARE > free:
        options = {f"--quant {q}": shape.weight_bytes(itemsize, q) for q in QUANTISED_BYTES}
        options["--precision bf16"] = shape.weight_bytes(2, quant)
        options["--precision bf16 --quant 4bit"] = shape.weight_bytes(2, "4bit")
        fitting = {size: flags for flags, size in reversed(options.items()) if size + LEAST_SPARE <= free}
        remedies = [f"{flags} ({size / 1e9:.1f} GB)" for size, flags in sorted(fitting.items(), reverse=True)]
        remedies += ["a smaller --model", *(["a higher --memory"] if hardware.memory_gb else [])]
        raise Refusal(
            f"{name} does not fit: its weights take {weights / 1e9:.1f} GB and its work at least "
            f"{LEAST_SPARE / 1e9:.1f} GB more, but {max(0, free) / 1e9:.1f} GB are free on the {hardware.device}; "
            f"use {', or '.join(remedies)}"
        )
    spare = free - weights
    room = spare / 2  # a quarter is for keys and values, and a quarter for logits and the allocator's gaps
    return Plan(int(spare / 4), room, quant == "none" and weights < room, shape, itemsize)
