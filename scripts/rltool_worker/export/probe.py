"""Measures how far an exported model is from the one that was trained."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor

REPLY_TOKENS = 24


class Probe:
    """The trained model's greedy replies to some prompts, and its distribution at each of their tokens."""

    @torch.no_grad()
    def __init__(self, model: Any, prompts: list[list[int]], stop_ids: set[int]) -> None:
        # For each prompt: the model's input, which is the prompt and all but the reply's last token, and the
        # length of the reply.
        self.rows: list[tuple[Tensor, int]] = []
        for prompt in prompts:
            ids = torch.tensor([prompt])
            row = model.generate(
                input_ids=ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=REPLY_TOKENS,
                do_sample=False,
                eos_token_id=sorted(stop_ids),
                pad_token_id=min(stop_ids),
            )
            self.rows.append((row[:, :-1], row.shape[1] - len(prompt)))
        self.trained = self.logprobs(model)

    @torch.no_grad()
    def logprobs(self, model: Any) -> Tensor:
        logits = [model(input_ids=ids, logits_to_keep=length).logits[0, -length:] for ids, length in self.rows]
        return torch.cat(logits).double().log_softmax(-1)

    def distance(self, model: Any) -> float:
        """Returns the mean KL divergence from the trained model, in nats a token."""
        log_ratio = self.trained - self.logprobs(model)
        kl = (self.trained.exp() * log_ratio).sum(-1)
        return float(kl.mean().clamp(min=0))

    def peak_inputs(self, model: Any) -> dict[str, float]:
        """Returns the largest activation that each linear layer is given, by the layer's name."""
        peaks: dict[str, float] = {}

        def record_peak(name: str, _: Any, inputs: tuple[Tensor, ...]) -> None:
            peaks[name] = max(peaks.get(name, 0), inputs[0].abs().max().item())

        with ExitStack() as hooks:
            for name, layer in model.named_modules():
                if isinstance(layer, torch.nn.Linear):
                    hooks.enter_context(layer.register_forward_pre_hook(partial(record_peak, name)))
            self.logprobs(model)
        return peaks
