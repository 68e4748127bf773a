"""Matrix products with a frozen weight, by the faster of a CPU's two libraries."""

from typing import Any

import torch
from torch import Tensor

HAS_BOTH = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


def prefers_onednn(weight: Tensor) -> bool:
    """PyTorch gives fp32 products to MKL, which on AMD's CPUs takes twice as long as oneDNN. bf16 ones go to oneDNN."""
    return HAS_BOTH and weight.is_cpu and weight.dtype == torch.float32


def frozen_linear(x: Tensor, weight: Tensor) -> Tensor:
    """Returns x @ weight.T."""
    if not prefers_onednn(weight):
        return x @ weight.T
    y: Tensor = OneDNNLinear.apply(x, weight)
    return y


class OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(weight)
        y: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, None, "none", [], "")
        return y

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        (weight,) = ctx.saved_tensors
        return frozen_linear(upstream.contiguous(), weight.T), None
