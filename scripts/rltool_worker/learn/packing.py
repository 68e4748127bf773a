"""Scores many rows in one forward pass, in which a common prefix, such as a group's prompt, is computed once."""

from collections.abc import Iterator
from itertools import accumulate, chain, pairwise
from typing import Any

import torch
from torch import Tensor

from ..model.architecture import logit_cap, logit_scale
from ..model.attention import Rule, Segments
from ..model.base import hidden_states, shared_length
from ..model.devices import send
from ..protocol import UNCHANGED, Distribution, Row
from .head import TokenLogprobs
from .padded import join_rows


def units_of(rows: list[Row]) -> list[list[Row]]:
    """Returns the rows that must stay together, with common prefixes side by side."""
    return sorted(join_rows(rows), key=lambda unit: unit[0].tokens)


def micro_batches(rows: list[Row], budget: int, most: int) -> Iterator[tuple[list[Row], int]]:
    """Yields rows, and their tokens once packed. A row that is too long goes alone, with those joined to it.

    The budget leaves out the first row's prompt, so that a group's rows share even a long one. `most` does not.
    """
    batch: list[Row] = []
    used = 0
    for unit in units_of(rows):
        cost = packed_length(unit, after=batch)
        if batch and used + cost > min(most, batch[0].trained.index(True) + budget):
            yield batch, used
            batch = []
            used = 0
            cost = packed_length(unit, after=batch)
        batch += unit
        used += cost
    if batch:
        yield batch, used


def split_among_ranks(rows: list[Row], ranks: int) -> list[list[Row]]:
    """Returns each rank's rows, of about equal packed length. Joined rows stay together."""
    units = units_of(rows)
    costs = [packed_length(unit, after=before) for before, unit in pairwise([[], *units])]
    rows_by_rank: list[list[Row]] = [[] for _ in range(ranks)]
    total = sum(costs)
    # Laid end to end, the units are cut into equal lengths. Each goes to the rank that its middle falls in.
    for unit, cost, end in zip(units, costs, accumulate(costs), strict=True):
        middle = end - cost / 2
        rank = min(ranks - 1, int(middle / total * ranks))
        rows_by_rank[rank] += unit
    return rows_by_rank


def packed_length(rows: list[Row], after: list[Row]) -> int:
    """The tokens that rows add to a pack which ends with `after`."""
    shared = sum(shared_length(a.tokens, b.tokens) for a, b in pairwise([*after[-1:], *rows]))
    return sum(len(row.tokens) for row in rows) - shared


class PackedLayout:
    """Rows as one flat list, to which each adds only what follows its common prefix with the row before.

    The rows [1, 2, 3] and [1, 2, 4] give the tokens [1, 2, 3, 4], the positions [0, 1, 2, 2], and the paths
    [0, 1, 2] and [0, 1, 3]. The tokens that a row adds attend to its whole path.
    """

    def __init__(self, rows: list[list[int]], device: torch.device, dtype: torch.dtype) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.paths: list[list[int]] = []  # for each row, where its tokens stand in the pack
        added_lengths = []
        for before, row in zip([[], *rows], rows, strict=False):
            shared = min(shared_length(before, row), len(row) - 1)
            shared_path = self.paths[-1][:shared] if shared else []
            added_path = range(len(self.tokens), len(self.tokens) + len(row) - shared)
            self.paths.append([*shared_path, *added_path])
            self.tokens += row[shared:]
            self.positions += range(shared, len(row))
            added_lengths.append(len(row) - shared)
        self.all_paths = send(list(chain(*self.paths)), device)
        self.segments = Segments(added_lengths, [len(row) for row in rows], device, dtype)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, rule: Rule) -> Tensor:
        keys = key.index_select(0, self.all_paths)
        values = value.index_select(0, self.all_paths)
        return self.segments.attend(query, keys, values, rule)


def score(model: Any, rows: list[Row], distribution: Distribution = UNCHANGED) -> tuple[Tensor, Tensor]:
    """Returns the logprob and the entropy of every trained token, row after row."""
    layout = PackedLayout([row.tokens[:-1] for row in rows], model.device, model.dtype)
    # A prediction is a place in the pack and the token that follows it. Rows that begin alike have some in common,
    # so each is numbered and computed once.
    predictions: dict[tuple[int, int], int] = {}
    order = []  # for each trained token, the number of its prediction
    for row, path in zip(rows, layout.paths, strict=True):
        for i, trained in enumerate(row.trained):
            if trained:
                prediction = (path[i - 1], row.tokens[i])
                order.append(predictions.setdefault(prediction, len(predictions)))
    sources, targets = send(list(predictions), model.device).T
    states = hidden_states(model, layout.tokens, layout.positions, layout).index_select(0, sources)
    scale = logit_scale(model.config) / distribution.temperature
    head = model.lm_head.weight
    logprobs, entropies = TokenLogprobs.apply(states, head, targets, scale, distribution.top_p, logit_cap(model.config))
    by_token = send(order, model.device)
    return logprobs.index_select(0, by_token), entropies.index_select(0, by_token)
