"""Logprobs through a frozen LM head, without keeping any logits."""

from typing import Any

import torch
from torch import Tensor

HEAD_CHUNK = 256  # positions whose logits exist at once
SOFTMAX_CHUNK = {"cpu": 8}  # positions whose fp32 logits stay in the cache
UNLIKELY = 1e-6


class TokenLogprobs(torch.autograd.Function):
    """Returns the targets' logprobs, and the entropies.

    d logprob / d state = scale * (onehot - softmax) @ head, so it is computed at once, a chunk at a time.
    Tokens that are UNLIKELY at every position of a chunk are left out of that product: most of the vocabulary.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, head: Tensor, targets: Tensor, scale: float) -> tuple[Tensor, Tensor]:
        logprobs, entropies = (torch.empty(len(states), device=states.device) for _ in range(2))
        slopes = torch.empty_like(states)
        rows = SOFTMAX_CHUNK.get(states.device.type, HEAD_CHUNK)
        for chunk, slope, *columns in chunks(HEAD_CHUNK, states, slopes, targets[:, None], logprobs, entropies):
            logits, likely = chunk @ head.T, torch.zeros(len(head), dtype=torch.bool, device=head.device)
            for part, target, logprob, entropy in chunks(rows, logits, *columns):
                log_p = (part.float() * scale).log_softmax(-1)
                p = log_p.softmax(-1)
                logprob.copy_(log_p.gather(1, target)[:, 0])
                entropy.copy_(-log_p.mul_(p).sum(-1))
                likely |= p.amax(0) > UNLIKELY
                likely[target] = True
                part.copy_(p.scatter_(1, target, p.gather(1, target) - 1))
            kept = likely.nonzero()[:, 0]
            slope.copy_(logits.index_select(1, kept) @ head.index_select(0, kept) * -scale)
        ctx.save_for_backward(slopes)
        ctx.mark_non_differentiable(entropies)
        return logprobs, entropies

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor, None, None, None]:
        (slopes,) = ctx.saved_tensors
        return (upstream[:, None] * slopes).to(slopes.dtype), None, None, None


def chunks(rows: int, *tensors: Tensor) -> list[tuple[Tensor, ...]]:
    return list(zip(*(tensor.split(rows) for tensor in tensors), strict=True))
