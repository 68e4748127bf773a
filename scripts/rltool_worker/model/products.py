"""Matrix products with a frozen weight on a CPU: by the faster library, and from the smaller copy of the weight."""

from typing import Any

import torch
from torch import Tensor, nn

HAS_TWO_LIBRARIES = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


def is_fp32_on_cpu(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    y: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")
    return y


def frozen_linear(x: Tensor, weight: Tensor) -> Tensor:
    """Returns x @ weight.T."""
    if not is_fp32_on_cpu(x):
        return x @ weight.T
    y: Tensor = Fp32Product.apply(x, weight)
    return y


class Fp32Product(torch.autograd.Function):
    """Widens a bf16 weight only for the moment. Autograd would keep the wide copy until the backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(weight)
        # PyTorch would give the product to MKL, which on AMD's CPUs takes twice as long as oneDNN.
        return onednn_linear(x, weight.float()) if HAS_TWO_LIBRARIES else x @ weight.float().T

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        (weight,) = ctx.saved_tensors
        return frozen_linear(upstream.contiguous(), weight.T), None


class NarrowLinear(nn.Linear):
    """A frozen layer that holds its weight in bf16, and computes in fp32."""

    def forward(self, input: Tensor) -> Tensor:
        y = frozen_linear(input, self.weight)
        return y if self.bias is None else y + self.bias


def narrow_weights(model: Any) -> None:
    """Halves the memory of an fp32 model's layers where that loses nothing, as when they were published in bf16."""
    for layer in model.modules():
        if type(layer) is nn.Linear and layer is not model.get_output_embeddings():
            narrow = layer.weight.bfloat16()
            if torch.equal(narrow.float(), layer.weight):
                layer.weight = nn.Parameter(narrow, requires_grad=False)
                layer.__class__ = NarrowLinear
