"""Divides the memory between the weights, the sampler and the learner, or refuses a model that cannot fit."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from ..protocol import Refusal
from .architecture import model_class
from .hardware import Hardware

QUANTISED_BYTES = {"8bit": 1.0, "4bit": 0.5625}  # 4 bits, and an fp32 scale for each block of 64
MIN_SPARE_BYTES = 0.5e9  # for some keys and values, and one checkpointed row
# A full batch of ordinary episodes. On a GPU, unlike a CPU, the pages take their memory whether or not they are used.
MOST_KV_TOKENS_ON_CUDA = 256 * 1024
# Bytes for each weight that is trained.
ADAPTER_BYTES = 24  # an fp32 weight, its gradient, Adam's two moments, and two versions on the server
FULL_TRAINING_BYTES = 20  # the same, with one other copy: the reference, or a version that is being scored


@dataclass(frozen=True)
class Shape:
    """What a model's memory depends on, counted without loading it."""

    linear_weights: int
    other_weights: int
    # The inputs and outputs of all linear layers, for one token.
    linear_features: int
    # The keys and values of all layers, for one token.
    kv_features: int

    @classmethod
    def of(cls, config: Any, trusted: bool = False) -> "Shape":
        with torch.device("meta"):
            model = model_class(config).from_config(config, trust_remote_code=trusted)
        head = model.get_output_embeddings()
        layers = [layer for layer in model.modules() if isinstance(layer, nn.Linear) and layer is not head]
        linear = sum(layer.weight.numel() for layer in layers)
        features = sum(layer.in_features + layer.out_features for layer in layers)
        return cls(linear, model.num_parameters() - linear, features, kv_features(config))

    def weight_bytes(self, itemsize: int, quant: str, shards: int = 1) -> float:
        return self.linear_weights * QUANTISED_BYTES.get(quant, itemsize) / shards + self.other_weights * itemsize


def kv_features(config: Any) -> int:
    """An upper bound, since it takes every layer for full attention."""
    features = 0
    for layer in config.get_text_config().per_layer_config:  # Gemma 4's differ
        heads = getattr(layer, "num_attention_heads", None) or 1
        kv_heads = getattr(layer, "num_key_value_heads", None) or heads
        head_size = getattr(layer, "head_dim", None) or layer.hidden_size // heads
        features += 2 * kv_heads * head_size
    return features


@dataclass(frozen=True)
class Plan:
    """The sampler's merged weights and the learner's activations take turns in the same room."""

    kv_bytes: int  # for the sampler's keys and values
    room_bytes: float
    merge: bool  # the sampler may keep a copy of the weights with the adapter merged in
    shape: Shape
    itemsize: int  # the bytes of one number, at the chosen precision
    weight_bytes: float  # on this rank
    whole_weight_bytes: float  # which differs under FSDP
    takes_turns: bool = False  # with an engine, so the weights are on the card only while the learner works

    def tokens_in_one_pass(self, layers: int) -> int:
        """The tokens that the sampler can compute at once. With no gradient, it holds one layer's activations."""
        return int(self.room_bytes * layers / max(1, 2 * self.shape.linear_features * self.itemsize))

    def tokens_that_fit(self, lora_rank: int) -> int:
        """The tokens of a micro-batch whose activations fit without checkpointing."""
        if lora_rank == 0:
            trained_bytes = int(self.shape.weight_bytes(FULL_TRAINING_BYTES, "none"))
            if trained_bytes > self.room_bytes:
                raise Refusal(
                    f"training all weights needs {trained_bytes / 1e9:.1f} GB, and {self.room_bytes / 1e9:.1f} GB "
                    "are left for learning; use --lora-rank 16, or a smaller --model"
                )
        else:
            trained_bytes = self.shape.linear_features * lora_rank * ADAPTER_BYTES
            if trained_bytes > self.room_bytes:
                raise Refusal(
                    f"an adapter of rank {lora_rank} and its optimizer need {trained_bytes / 1e9:.1f} GB, and "
                    f"{self.room_bytes / 1e9:.1f} GB are left; "
                    "lower --lora-rank, or use --quant 4bit or a smaller --model"
                )
        # Measured: with norms and attention, a token keeps up to twice its linear layers' features.
        token_bytes = max(1, 2 * self.shape.linear_features * self.itemsize)
        return int((self.room_bytes - trained_bytes) / token_bytes)


def plan(name: str, config: Any, hardware: Hardware, quant: str, trusted: bool = False, shards: int = 1) -> Plan:
    shape = Shape.of(config, trusted)
    itemsize = hardware.dtype.itemsize
    free = hardware.free_bytes()
    weights = shape.weight_bytes(itemsize, quant, shards)
    if weights + MIN_SPARE_BYTES > free:
        raise Refusal(
            f"{name} does not fit: its weights take {weights / 1e9:.1f} GB and its work at least "
            f"{MIN_SPARE_BYTES / 1e9:.1f} GB more, but {max(0, free) / 1e9:.1f} GB are free on the {hardware.device}; "
            f"use {', or '.join(remedies(shape, hardware, quant, free))}"
        )
    # Of the rest, a quarter is for keys and values, half is the room, and a quarter is for logits and for gaps.
    spare = free - weights
    room = spare / 2
    merge = quant == "none" and weights < room
    kv_bytes = int(spare / 4)
    if hardware.device == "cuda":
        kv_bytes = min(kv_bytes, MOST_KV_TOKENS_ON_CUDA * shape.kv_features * itemsize)
    return Plan(kv_bytes, room, merge, shape, itemsize, weights, shape.weight_bytes(itemsize, quant))


def remedies(shape: Shape, hardware: Hardware, quant: str, free: float) -> list[str]:
    """Lists what would make a model fit, starting with the flags that shrink it least."""
    sizes = {f"--quant {bits}": shape.weight_bytes(hardware.dtype.itemsize, bits) for bits in QUANTISED_BYTES}
    sizes["--precision bf16"] = shape.weight_bytes(2, quant)
    sizes["--precision bf16 --quant 4bit"] = shape.weight_bytes(2, "4bit")
    fitting: dict[float, str] = {}
    for flags, size in sizes.items():
        if size + MIN_SPARE_BYTES <= free:
            fitting.setdefault(size, flags)  # of two that give the same size, the first is the simpler
    advice = [f"{flags} ({size / 1e9:.1f} GB)" for size, flags in sorted(fitting.items(), reverse=True)]
    advice.append("a smaller --model")
    if hardware.memory_gb:
        advice.append("a higher --memory")
    return advice
