"""Causal attention for segments: stretches of tokens, each of which continues a sequence of its own."""

import sys
from functools import cache
from itertools import accumulate
from typing import Protocol

import numpy
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from .devices import runs_ahead, send

# Up to this many query-key pairs, plain products beat the CPU's fused kernel twice over, and their scores fit.
SHORT_SEGMENT = 512 * 1024
# The memory-efficient kernel's code for a causal mask that lines the last query up with the last key.
CAUSAL_FROM_BOTTOM_RIGHT = 2
MOST_KERNEL_ERROR = 0.05  # bf16 alone makes about 0.01


class Segments(Protocol):
    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Takes and returns tensors of shape [tokens, heads, head size], which hold the segments end to end.

        A segment's keys are those of its whole sequence, and its queries those of the last positions.
        """


def segments(query_lengths: list[int], key_lengths: list[int], device: torch.device, dtype: torch.dtype) -> Segments:
    if device.type == "meta" or (runs_ahead(device) and kernel_works(device, dtype)):
        return AllAtOnce(query_lengths, key_lengths, device, dtype)
    return OneByOne(query_lengths, key_lengths, device, dtype)


@cache
@torch.inference_mode(False)
def kernel_works(device: torch.device, dtype: torch.dtype) -> bool:
    """Tries AllAtOnce against OneByOne, forward and backward. Not every card has the kernel for every precision."""
    queries = [70, 1, 5]
    keys = [70, 90, 140]
    generator = torch.Generator().manual_seed(0)
    shapes = [(sum(queries), 4, 64), (sum(keys), 2, 64), (sum(keys), 2, 64)]
    states = [torch.randn(shape, generator=generator).to(device, dtype).requires_grad_() for shape in shapes]

    def results(kind: type[AllAtOnce | OneByOne]) -> Tensor:
        output = kind(queries, keys, device, dtype).attend(states[0], states[1], states[2], 0.2)
        gradients = torch.autograd.grad(output.square().sum(), states)
        return torch.cat([tensor.detach().flatten().float() for tensor in (output, *gradients)])

    try:
        expected = results(OneByOne)
        error = float((results(AllAtOnce) - expected).norm() / expected.norm())
        fault = "" if error < MOST_KERNEL_ERROR else f"its relative error is {error:.2g}"
    except RuntimeError as failure:
        fault = str(failure).partition("\n")[0]
    if fault:
        print(f"Attention takes one sequence at a time, since the kernel for many fails: {fault}", file=sys.stderr)
    return not fault


class AllAtOnce:
    """One call of a kernel for sequences of variable length.

    These are the operators behind torch.nn.attention.varlen. That has no kernel for fp32 or for cards before Ampere,
    and its arguments differ between the releases of PyTorch that rltool installs.
    """

    def __init__(
        self, query_lengths: list[int], key_lengths: list[int], device: torch.device, dtype: torch.dtype
    ) -> None:
        starts = [[0, *accumulate(lengths)] for lengths in (query_lengths, key_lengths)]
        query_starts, key_starts = send(starts, device, numpy.int32)
        self.bounds = (query_starts, key_starts, max(query_lengths), max(key_lengths))
        self.has_flash = dtype == torch.bfloat16  # which the same cards have as FlashAttention

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        if self.has_flash:
            output: Tensor = torch.ops.aten._flash_attention_forward(
                query, key, value, *self.bounds, dropout_p=0.0, is_causal=True, return_debug_mask=False, scale=scale
            )[0]
            return output
        key, value = (repeat_heads(states, query.shape[1]) for states in (key, value))
        batched: Tensor = torch.ops.aten._efficient_attention_forward(
            query[None],
            key[None],
            value[None],
            None,
            *self.bounds,
            dropout_p=0.0,
            custom_mask_type=CAUSAL_FROM_BOTTOM_RIGHT,
            compute_log_sumexp=torch.is_grad_enabled(),
            scale=scale,
        )[0]
        return batched.squeeze(0)


class OneByOne:
    """A call for each segment, for devices that have no such kernel."""

    def __init__(
        self, query_lengths: list[int], key_lengths: list[int], device: torch.device, dtype: torch.dtype
    ) -> None:
        self.query_lengths = query_lengths
        self.key_lengths = key_lengths
        self.masks = [
            torch.full((queries, keys), -torch.inf, dtype=dtype, device=device).triu_(keys - queries + 1)
            for queries, keys in zip(query_lengths, key_lengths, strict=True)
        ]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        queries = query.split(self.query_lengths)
        keys = key.split(self.key_lengths)
        values = value.split(self.key_lengths)
        parts = zip(queries, keys, values, self.masks, strict=True)
        return torch.cat([attend_segment(*part, scale) for part in parts])


def attend_segment(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> Tensor:
    if query.device.type != "cpu" or mask.numel() > SHORT_SEGMENT:
        # The fused kernels take a mask or grouped heads, but not both.
        key, value = (repeat_heads(states, query.shape[1]) for states in (key, value))
        q, k, v = (states.transpose(0, 1)[None] for states in (query, key, value))
        return scaled_dot_product_attention(q, k, v, mask, scale=scale)[0].transpose(0, 1)
    # The query heads that share a key head go in as one longer query, so keys are never repeated.
    q, k, v = (states.transpose(0, 1) for states in (query, key, value))
    scores = (q.reshape(len(k), -1, q.shape[2]) @ k.mT).view(len(q), *mask.shape)
    weights = torch.add(mask, scores, alpha=scale).softmax(-1)
    return (weights.view(len(k), -1, mask.shape[1]) @ v).view(q.shape).transpose(0, 1)


def repeat_heads(states: Tensor, heads: int) -> Tensor:
    """Gives each query head its own copy of the keys or the values that it shares."""
    return states.repeat_interleave(heads // states.shape[1], 1)
