"""Causal attention for segments: stretches of tokens, each of which continues a sequence of its own."""

import sys
from functools import cache
from itertools import accumulate
from typing import NamedTuple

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


class Rule(NamedTuple):
    """How one layer scores a key."""

    scale: float
    window: int | None = None  # a query sees only so many keys, up to its own
    cap: float | None = None  # scores are squeezed, by cap * tanh(score / cap)

    def weights(self, scores: Tensor, mask: Tensor) -> Tensor:
        """Takes the products of queries and keys."""
        if self.cap:
            return torch.add(mask, (scores * (self.scale / self.cap)).tanh(), alpha=self.cap).softmax(-1)
        return torch.add(mask, scores, alpha=self.scale).softmax(-1)


class Segments:
    """A segment's keys are those of its whole sequence, and its queries those of the last positions."""

    def __init__(
        self, query_lengths: list[int], key_lengths: list[int], device: torch.device, dtype: torch.dtype
    ) -> None:
        self.shape = (query_lengths, key_lengths, device, dtype)
        self.kernels: dict[Rule, AllAtOnce | OneByOne] = {}

    def attend(self, query: Tensor, key: Tensor, value: Tensor, rule: Rule) -> Tensor:
        """Takes and returns tensors of shape [tokens, heads, head size], which hold the segments end to end."""
        if rule not in self.kernels:
            self.kernels[rule] = self.kernel_for(rule)
        return self.kernels[rule].attend(query, key, value)

    def kernel_for(self, rule: Rule) -> "AllAtOnce | OneByOne":
        _, key_lengths, device, dtype = self.shape
        if rule.window and rule.window >= max(key_lengths):
            rule = Rule(rule.scale, None, rule.cap)
        if rule.cap:  # which the kernels for many segments lack
            return OneByOne(*self.shape, rule)
        if device.type == "meta" or (runs_ahead(device) and kernel_works(device, dtype, bool(rule.window))):
            return AllAtOnce(*self.shape, rule)
        return OneByOne(*self.shape, rule)


@cache
@torch.inference_mode(False)
def kernel_works(device: torch.device, dtype: torch.dtype, windowed: bool) -> bool:
    """Tries AllAtOnce against OneByOne, forward and backward. Not every card has the kernel for every precision."""
    queries = [70, 1, 5]
    keys = [70, 90, 140]
    rule = Rule(0.2, 4 if windowed else None)  # so narrow that one key too many shows
    generator = torch.Generator().manual_seed(0)
    shapes = [(sum(queries), 4, 64), (sum(keys), 2, 64), (sum(keys), 2, 64)]
    states = [torch.randn(shape, generator=generator).to(device, dtype).requires_grad_() for shape in shapes]

    def results(kind: type[AllAtOnce | OneByOne]) -> Tensor:
        output = kind(queries, keys, device, dtype, rule).attend(*states)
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
        self, query_lengths: list[int], key_lengths: list[int], device: torch.device, dtype: torch.dtype, rule: Rule
    ) -> None:
        self.rule = rule
        starts = [[0, *accumulate(lengths)] for lengths in (query_lengths, key_lengths)]
        query_starts, key_starts = send(starts, device, numpy.int32)
        self.bounds = (query_starts, key_starts, max(query_lengths), max(key_lengths))
        self.has_flash = dtype == torch.bfloat16  # which the same cards have as FlashAttention

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        scale, window, _ = self.rule
        if self.has_flash:
            sides = {"window_size_left": window - 1, "window_size_right": 0} if window else {}
            output: Tensor = torch.ops.aten._flash_attention_forward(
                query,
                key,
                value,
                *self.bounds,
                dropout_p=0.0,
                is_causal=True,
                return_debug_mask=False,
                scale=scale,
                **sides,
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
            window_size=window,
        )[0]
        return batched.squeeze(0)


class OneByOne:
    """A call for each segment, for devices that have no such kernel."""

    def __init__(
        self, query_lengths: list[int], key_lengths: list[int], device: torch.device, dtype: torch.dtype, rule: Rule
    ) -> None:
        self.rule = rule
        self.query_lengths = query_lengths
        self.key_lengths = key_lengths
        self.masks = [
            causal_mask(queries, keys, rule.window, device, dtype)
            for queries, keys in zip(query_lengths, key_lengths, strict=True)
        ]

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        queries = query.split(self.query_lengths)
        keys = key.split(self.key_lengths)
        values = value.split(self.key_lengths)
        parts = zip(queries, keys, values, self.masks, strict=True)
        return torch.cat([attend_segment(*part, self.rule) for part in parts])


def causal_mask(queries: int, keys: int, window: int | None, device: torch.device, dtype: torch.dtype) -> Tensor:
    hidden = torch.full((queries, keys), -torch.inf, dtype=dtype, device=device)
    mask = hidden.triu(keys - queries + 1)
    return mask + hidden.tril(keys - queries - window) if window else mask


def attend_segment(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, rule: Rule) -> Tensor:
    if not rule.cap and (query.device.type != "cpu" or mask.numel() > SHORT_SEGMENT):
        # The fused kernels take a mask or grouped heads, but not both.
        key, value = (repeat_heads(states, query.shape[1]) for states in (key, value))
        q, k, v = (states.transpose(0, 1)[None] for states in (query, key, value))
        return scaled_dot_product_attention(q, k, v, mask, scale=rule.scale)[0].transpose(0, 1)
    # The query heads that share a key head go in as one longer query, so keys are never repeated.
    q, k, v = (states.transpose(0, 1) for states in (query, key, value))
    scores = (q.reshape(len(k), -1, q.shape[2]) @ k.mT).view(len(q), *mask.shape)
    weights = rule.weights(scores, mask)
    return (weights.view(len(k), -1, mask.shape[1]) @ v).view(q.shape).transpose(0, 1)


def repeat_heads(states: Tensor, heads: int) -> Tensor:
    """Gives each query head its own copy of the keys or the values that it shares."""
    return states.repeat_interleave(heads // states.shape[1], 1)
