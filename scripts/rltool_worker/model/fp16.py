"""fp16 halves a model on a GPU that has no bf16. Its numbers end at 65,504, which some models pass."""

import gc
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..protocol import Conversation, Refusal
from .base import Base
from .round_trip import open_chat

# The loss is multiplied by this at first, since fp16 rounds small gradients to 0.
LOSS_SCALE = 2.0**16
# Other text may excite the model more than the trial does.
SAFE_PEAK = torch.finfo(torch.float16).max / 4
TRIAL = "Tom has 12 apples, and buys 3 bags of 8.\n\n```python\nprint(12 + 3 * 8)\n```\nHow many has he now?"
OVERFLOWS = (
    "this model's numbers are too large for fp16; give --precision fp32, with --quant 8bit if it then does not fit"
)


def made_safe(base: Base, asked_for: bool) -> Base:
    """Tries a model that is to run in fp16. One that comes near overflowing gets fp32, or is refused."""
    hardware = base.hardware
    if hardware.precision != "fp16":
        return base
    # No one rank could hold a sharded model, so that cannot be tried.
    is_safe = asked_for if base.sharded else hardware.ranks.broadcast(passes_trial(base))
    if is_safe:
        return base
    if asked_for:
        raise Refusal(OVERFLOWS)
    in_fp32 = replace(hardware, precision="fp32")
    return Base.open(base.name, base.folder, in_fp32, base.quant, base.trust_remote_code, base.sharded)


def passes_trial(base: Base) -> bool:
    question = Conversation(messages=[{"role": "user", "content": TRIAL}])
    ids = open_chat(base.folder, base.trust_remote_code).render(question)
    passes = not overflows(base.read(base.hardware.device, laid_out=False), ids)
    gc.collect()
    torch.cuda.empty_cache()
    return passes


@torch.no_grad()
def overflows(model: Any, ids: list[int]) -> bool:
    """Whether any layer's output comes near the largest fp16 number."""
    peaks: list[Tensor] = []

    def record(_module: Any, _inputs: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.dtype == torch.float16 and output.numel():
            peaks.append(output.abs().max())

    with ExitStack() as hooks:
        for module in model.modules():
            hooks.enter_context(module.register_forward_hook(record))
        model(input_ids=torch.tensor([ids], device=model.device), use_cache=False)
    return not torch.stack(peaks).max() < SAFE_PEAK  # written so that NaN counts too
