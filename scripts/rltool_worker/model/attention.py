"""Causal attention for a stretch of tokens that continues a sequence."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

# Up to this many query-key pairs, plain products beat the CPU's fused kernel twice over, and their scores fit.
SHORT_SEGMENT = 512 * 1024


def causal_mask(start: int, end: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Lets each of the positions from start to end see those up to its own."""
    return torch.full((end - start, end), -torch.inf, dtype=dtype, device=device).triu_(start + 1)


def attend_segment(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> Tensor:
    """Takes and returns tensors of shape [tokens, heads, head size]."""
    q, k, v = (states.transpose(0, 1) for states in (query, key, value))
    if query.device.type != "cpu" or mask.numel() > SHORT_SEGMENT:
        # CUDA's fused kernels take a mask or grouped heads, but not both.
        k, v = (states.repeat_interleave(len(q) // len(states), 0) for states in (k, v))
        output = scaled_dot_product_attention(q[None], k[None], v[None], mask, scale=scale)[0]
    else:
        # The query heads that share a key head go in as one longer query, so keys are never repeated.
        scores = (q.reshape(len(k), -1, q.shape[2]) @ k.mT).view(len(q), *mask.shape)
        weights = torch.add(mask, scores, alpha=scale).softmax(-1)
        output = (weights.view(len(k), -1, mask.shape[1]) @ v).view(q.shape)
    return output.transpose(0, 1)
