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
    old_logprobs: Tensor | None  # shaped as `trained`, and None if the policy has not moved since it sampled
    # [episodes, most rows in one]: the numbers of each episode's rows, filled up with that of a row past the last.
    episode_rows: Tensor

    @classmethod
    def of(cls, rows: list[Row], device: torch.device) -> "Padded":
        trained = pad([row.trained[1:] for row in rows], bool)
        padded = cls(
            ids=send(pad([row.tokens for row in rows], int), device),
            attention_mask=send(pad([[1] * len(row.tokens) for row in rows], int), device),
            trained=send(trained, device, bool),
            advantages=send(pad([row.advantages[1:] for row in rows], float), device, numpy.float32),
            sampler_logprobs=send(pad([row.logprobs[1:] for row in rows], float), device, numpy.float32),
            trained_places=send(numpy.flatnonzero(trained), device),
            old_logprobs=None,
            episode_rows=send(number_by_episode(rows), device),
        )
        old_logprobs = [logprob for row in rows for logprob in row.old_logprobs or []]
        if old_logprobs:
            padded.old_logprobs = padded.spread(send(old_logprobs, device, numpy.float32))
        return padded

    def spread(self, values: Tensor) -> Tensor:
        """Takes a value for each trained token, row after row, and returns a tensor in the shape of `trained`."""
        zeros = values.new_zeros(self.trained.numel())
        return zeros.index_copy(0, self.trained_places, values).view_as(self.trained)

    def of_trained(self, values: Tensor) -> Tensor:
        """The reverse of `spread`."""
        return values.flatten().index_select(0, self.trained_places)

    def by_episode(self, values: Tensor) -> Tensor:
        """Takes a tensor in the shape of `trained`, and lays each episode's rows end to end, as one row."""
        with_empty_row = torch.nn.functional.pad(values, (0, 0, 0, 1))
        return with_empty_row.index_select(0, self.episode_rows.flatten()).view(len(self.episode_rows), -1)


def join_rows(rows: list[Row]) -> list[list[Row]]:
    """Returns each row that is not joined to the one before, with those that are joined to it."""
    units: list[list[Row]] = []
    for row in rows:
        if row.joined:
            units[-1].append(row)
        else:
            units.append([row])
    return units


def number_by_episode(rows: list[Row]) -> Any:
    sizes = numpy.array([len(unit) for unit in join_rows(rows)])
    numbers = numpy.full((len(sizes), sizes.max()), len(rows))
    numbers[numpy.arange(sizes.max()) < sizes[:, None]] = range(len(rows))
    return numbers


def pad(lists: list[list[Any]], dtype: type) -> Any:
    """NumPy turns a None into NaN."""
    array: Any = numpy.zeros((len(lists), max(map(len, lists))), dtype)
    for row, values in zip(array, lists, strict=True):
        row[: len(values)] = values
    return array


@dataclass
class Scores:
    """What a forward pass gives. The first three are shaped as `Padded.trained`, and are 0 where that is false."""

    logprobs: Tensor
    entropies: Tensor
    reference_logprobs: Tensor | None = None
    ratings: Tensor | None = None  # a reward model's, one for each row. It has no logprobs, so those are all 0
