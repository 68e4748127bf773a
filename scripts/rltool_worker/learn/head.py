"""Logprobs through a frozen LM head, without keeping any logits."""

from typing import Any

import torch
from torch import Tensor

from ..model.devices import runs_ahead
from ..model.nucleus import nucleus
from ..model.products import frozen_linear

HEAD_CHUNK = 256  # positions whose logits exist at once
SOFTMAX_CHUNK = {"cpu": 8}  # positions whose fp32 logits stay in the cache
UNLIKELY = 1e-6


class TokenLogprobs(torch.autograd.Function):
    """Returns the targets' logprobs, and the entropies.

    Autograd would keep [positions, vocabulary] logits for the backward pass. But the head is frozen, so the gradient

        d logprob / d state = scale * (onehot - softmax) @ head

    can be computed in the forward pass, a chunk at a time, and only that is kept.

    Under top_p the softmax is over the nucleus, though the entropy is of all tokens. The target always counts as in it:
    it was in the sampler's, which rounding or an update may have made a little different.
    """

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, head: Tensor, targets: Tensor, scale: float, top_p: float, cap: float | None
    ) -> tuple[Tensor, Tensor]:
        logprobs = torch.empty(len(states), device=states.device)
        entropies = torch.empty(len(states), device=states.device)
        gradients = torch.empty_like(states)
        softmax_rows = SOFTMAX_CHUNK.get(states.device.type, HEAD_CHUNK)
        # Chunks are views, so writing to one fills in the tensors above.
        head_chunks = chunks(HEAD_CHUNK, states, gradients, targets[:, None], logprobs, entropies)
        for chunk_states, chunk_gradients, chunk_targets, *per_position in head_chunks:
            logits = frozen_linear(chunk_states, head)
            for some_logits, target, logprob, entropy in chunks(softmax_rows, logits, chunk_targets, *per_position):
                if cap:
                    squeezed = (some_logits.float() / cap).tanh()
                    log_p = (squeezed * (cap * scale)).log_softmax(-1)
                else:
                    log_p = (some_logits.float() * scale).log_softmax(-1)
                p = log_p.softmax(-1)
                logprob.copy_(log_p.gather(1, target)[:, 0])
                entropy.copy_(-log_p.mul_(p).sum(-1))
                if top_p < 1:
                    p *= nucleus(p, top_p).scatter_(1, target, True)
                    mass = p.sum(-1)
                    p /= mass[:, None]
                    logprob.sub_(mass.log())
                # These logits are needed no more, so their memory takes softmax - onehot.
                p.scatter_(1, target, p.gather(1, target) - 1)
                if cap:
                    p *= 1 - squeezed.square()  # the slope of tanh
                some_logits.copy_(p)
            chunk_gradients.copy_(weigh_rows(logits, head, chunk_targets) * -scale)
        ctx.save_for_backward(gradients)
        ctx.mark_non_differentiable(entropies)
        return logprobs, entropies

    @staticmethod
    def backward(ctx: Any, upstream: Tensor, _: Tensor) -> tuple[Tensor, None, None, None, None, None]:
        (gradients,) = ctx.saved_tensors
        return (upstream[:, None] * gradients).to(gradients.dtype), None, None, None, None, None


def weigh_rows(weights: Tensor, head: Tensor, targets: Tensor) -> Tensor:
    """Returns weights @ head.

    Most of the vocabulary is UNLIKELY at every position of a chunk, and a CPU saves its time by leaving that out.
    A GPU would lose more by waiting to hear what is left.
    """
    if runs_ahead(head.device):
        return weights @ head
    # As integers, positive floats keep their order, and bf16 is compared many times faster.
    bits = torch.int16 if weights.itemsize == 2 else torch.int32
    likely = weights.view(bits).amax(0).view(weights.dtype) > UNLIKELY
    likely[targets] = True
    kept = likely.nonzero()[:, 0]
    return frozen_linear(weights.index_select(1, kept), head.index_select(0, kept).T)


def chunks(rows: int, *tensors: Tensor) -> list[tuple[Tensor, ...]]:
    """Splits the tensors in step with each other, into chunks of so many rows."""
    return list(zip(*(tensor.split(rows) for tensor in tensors), strict=True))
