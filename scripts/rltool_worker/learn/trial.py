"""A random adapter, with which a server can show before any training that it applies all of one."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy
import torch

from ..protocol import Row
from . import adapter
from .learner import Learner

FAINTEST = 2e-3  # the size of its weights at first
MOST_DOUBLINGS = 20
# A mean change of logprobs that is far above the noise of bf16, and still leaves a model that noise does not upset.
CLEAR_CHANGE = 0.3


@contextmanager
def trial_adapter(learner: Learner, rows: list[Row]) -> Iterator[None]:
    """Gives the learner one for a while. Models differ widely, so it is doubled until the rows clearly show it."""
    weights = adapter.read(learner.base, "", learner.weights)
    with adapter.swapped(learner.weights, weights):
        unchanged = numpy.concatenate(learner.score(rows))
        generator = torch.Generator().manual_seed(0)
        for weight in weights.values():
            weight.copy_(torch.randn(weight.shape, generator=generator) * FAINTEST)
        for _ in range(MOST_DOUBLINGS):
            if abs(numpy.concatenate(learner.score(rows)) - unchanged).mean() > CLEAR_CHANGE:
                break
            for weight in weights.values():
                weight.mul_(math.sqrt(2))  # an adapter is the product of two factors
        yield
