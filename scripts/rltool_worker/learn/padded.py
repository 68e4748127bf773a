"""A micro-batch as rectangular tensors, which is the form that TRL's losses take."""

from dataclasses import dataclass
from typing import Any

import numpy
import torch
from torch import Tensor

from ..model.devices import send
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
    # Where `trained` is true, in the flattened tensor. To index by the mask itself would read its count back.
    trained_places: Tensor

    @classmethod
    def of(cls, rows: list[Row], device: torch.device) -> "Padded":
        trained = pad([row.trained[1:] for row in rows], bool)
        return cls(
            ids=send(pad([row.tokens for row in rows], int), device),
            attention_mask=send(pad([[1] * len(row.tokens) for row in rows], int), device),
            trained=send(trained, device, bool),
            advantages=send(pad([row.advantages[1:] for row in rows], float), device, numpy.float32),
            sampler_logprobs=send(pad([row.logprobs[1:] for row in rows], float), device, numpy.float32),
            trained_places=send(numpy.flatnonzero(trained), device),
        )

    def spread(self, values: Tensor) -> Tensor:
        """Takes a value for each trained token, row after row, and returns a tensor in the shape of `trained`."""
        zeros = values.new_zeros(self.trained.numel())
        return zeros.index_copy(0, self.trained_places, values).view_as(self.trained)

    def of_trained(self, values: Tensor) -> Tensor:
        """The reverse of `spread`."""
        return values.flatten().index_select(0, self.trained_places)


def pad(lists: list[list[Any]], dtype: type) -> Any:
    """NumPy turns a None into NaN."""
    array: Any = numpy.zeros((len(lists), max(map(len, lists))), dtype)
    for row, values in zip(array, lists, strict=True):
        row[: len(values)] = values
    return array


@dataclass
class Scores:
    """What a forward pass gives. Each tensor is shaped as `Padded.trained`, and is 0 where that is false."""

    logprobs: Tensor
    entropies: Tensor
    reference_logprobs: Tensor | None = None
