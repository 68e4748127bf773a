"""A micro-batch as rectangular tensors, which is the form that TRL's losses take."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..protocol import Row


@dataclass
class Padded:
    """Rows padded on the right to one length."""

    # [rows, tokens]
    ids: Tensor
    attention_mask: Tensor
    # [rows, tokens - 1]. Nothing predicts the first token, so column i is about token i + 1.
    trained: Tensor
    advantages: Tensor
    sampler_logprobs: Tensor  # NaN where the sampler gave none

    @classmethod
    def of(cls, rows: list[Row], device: torch.device) -> "Padded":
        def pad(lists: list[list[Any]], dtype: torch.dtype) -> Tensor:
            tensors = [torch.tensor(values, dtype=dtype) for values in lists]
            return pad_sequence(tensors, batch_first=True).to(device)

        logprobs = [[math.nan if logprob is None else logprob for logprob in row.logprobs[1:]] for row in rows]
        return cls(
            ids=pad([row.tokens for row in rows], torch.long),
            attention_mask=pad([[1] * len(row.tokens) for row in rows], torch.long),
            trained=pad([row.trained[1:] for row in rows], torch.bool),
            advantages=pad([row.advantages[1:] for row in rows], torch.float),
            sampler_logprobs=pad(logprobs, torch.float),
        )


@dataclass
class Scores:
    """What a forward pass gives. Each tensor is shaped as `Padded.trained`, and is 0 where that is false."""

    logprobs: Tensor
    entropies: Tensor
    reference_logprobs: Tensor | None = None
