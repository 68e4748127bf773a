"""Draws tokens from logits."""

import numpy
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..model.devices import send
from ..model.nucleus import nucleus

ROWS_AT_ONCE = {"cpu": 8}  # whose probabilities stay in the cache
BLOCK = 256  # tokens


def keep_nucleus(logits: Tensor, temperature: float, top_p: float) -> None:
    """Rules out all but the fewest likeliest tokens whose probabilities add up to top_p."""
    probabilities = (logits.float() / max(temperature, 1e-4)).softmax(-1)
    logits.masked_fill_(~nucleus(probabilities, top_p), -torch.inf)


def draw(logits: Tensor, temperatures: list[float], uniforms: list[float]) -> tuple[list[int], list[float]]:
    """Draws a token for each row by inverting its distribution, so a seed gives the same draw in any batch.

    The logprobs are of the distribution that is drawn from. Temperature 0 is greedy, and has those of temperature 1.
    """
    rows = ROWS_AT_ONCE.get(logits.device.type, len(logits))
    parts = [
        draw_rows(logits[i : i + rows], temperatures[i : i + rows], uniforms[i : i + rows])
        for i in range(0, len(logits), rows)
    ]
    tokens, logprobs = (torch.cat(column)[:, 0].tolist() for column in zip(*parts, strict=True))
    return tokens, logprobs


def draw_rows(logits: Tensor, temperatures: list[float], uniforms: list[float]) -> tuple[Tensor, Tensor]:
    temperature, uniform = send([temperatures, uniforms], logits.device, numpy.float32)[:, :, None]
    if set(temperatures) - {0, 1}:
        logits = logits / torch.where(temperature == 0, 1, temperature.clamp(min=1e-4))
    probabilities = logits.softmax(-1, dtype=torch.float32)
    if any(temperatures):
        tokens = invert(probabilities, uniform)
        if 0 in temperatures:
            greedy = probabilities.max(-1, keepdim=True).indices
            tokens = torch.where(temperature == 0, greedy, tokens)
    else:
        tokens = probabilities.max(-1, keepdim=True).indices
    return tokens, probabilities.gather(1, tokens).clamp(min=1e-37).log()


def invert(probabilities: Tensor, uniform: Tensor) -> Tensor:
    """Returns the token at which each row's running total reaches its uniform number.

    A running total takes one number at a time, where a sum takes many. So this finds a block first, and then a token.
    """
    blocks = pad(probabilities, (0, -probabilities.shape[1] % BLOCK)).unflatten(1, (-1, BLOCK))
    block, share = locate(blocks.sum(-1), uniform)
    token, _ = locate(blocks.take_along_dim(block[:, :, None], 1)[:, 0], share)
    return block * BLOCK + token


def locate(masses: Tensor, share: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the entry in which a share of each row's total falls, and at what share of that entry."""
    totals = masses.cumsum(-1)
    # Rounding leaves the total a little off 1. The floor keeps a share of 0 from picking an entry that is empty.
    threshold = (share * totals[:, -1:]).clamp(min=1e-30)
    entry = torch.searchsorted(totals, threshold)
    within = 1 - (totals.gather(1, entry) - threshold) / masses.gather(1, entry)
    return entry, within.clamp(0, 1)
