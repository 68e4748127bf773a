"""Scores many rows in one forward pass, in which a common prefix stands once."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from ..model.attention import attend_segment, causal_mask
from ..model.base import hidden_states, logit_scale, shared_length
from ..protocol import Row
from .head import TokenLogprobs


def micro_batches(rows: list[Row], token_budget: int) -> Iterator[tuple[list[Row], int]]:
    """Yields rows, and their tokens once packed. A row over the budget goes alone."""
    batch: list[Row] = []
    used = 0
    for row in sorted(rows, key=lambda row: row.tokens):  # which puts common prefixes side by side
        cost = len(row.tokens) - (shared_length(batch[-1].tokens, row.tokens) if batch else 0)
        if batch and used + cost > token_budget:
            yield batch, used
            batch, used, cost = [], 0, len(row.tokens)
        batch.append(row)
        used += cost
    if batch:
        yield batch, used


def deal(rows: list[Row], ranks: int, pairs: bool) -> list[list[Row]]:
    """Cuts the rows into a share for each rank, of about equal packed length. A pair stays whole."""
    units = [rows[i : i + 2] for i in range(0, len(rows), 2)] if pairs else [[row] for row in rows]
    if not pairs:
        units.sort(key=lambda unit: unit[0].tokens)
    costs = [
        packed_length(unit) - (0 if pairs or not before else shared_length(before[0].tokens, unit[0].tokens))
        for before, unit in zip([[], *units], units, strict=False)
    ]
    shares: list[list[Row]] = [[] for _ in range(ranks)]
    total = sum(costs)
    for unit, cost, end in zip(units, costs, accumulate(costs), strict=True):
        shares[min(ranks - 1, int((end - cost / 2) / total * ranks))] += unit
    return shares


def packed_length(rows: list[Row]) -> int:
    return sum(len(row.tokens) for row in rows) - sum(shared_length(a.tokens, b.tokens) for a, b in pairwise(rows))


class PackedLayout:
    """Each row adds the tokens that the row before it lacks. These attend to the row's whole path."""

    def __init__(self, rows: list[list[int]], device: torch.device, dtype: torch.dtype) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.paths: list[list[int]] = []  # for each row, where its tokens stand in the pack
        self.masks: list[Tensor] = []
        for before, row in zip([[], *rows], rows, strict=False):
            shared = min(shared_length(before, row), len(row) - 1)
            added = range(len(self.tokens), len(self.tokens) + len(row) - shared)
            self.paths.append([*(self.paths[-1][:shared] if shared else []), *added])
            self.tokens += row[shared:]
            self.positions += range(shared, len(row))
            self.masks.append(causal_mask(shared, len(row), device, dtype))
        self.all_paths = torch.tensor([index for path in self.paths for index in path], device=device)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        added, whole = zip(*(mask.shape for mask in self.masks), strict=True)
        keys, values = (states.index_select(0, self.all_paths).split(whole) for states in (key, value))
        segments = zip(query.split(added), keys, values, self.masks, strict=True)
        return torch.cat([attend_segment(*segment, scale) for segment in segments])


def score(model: Any, rows: list[Row]) -> tuple[Tensor, Tensor]:
    """Returns the logprob and the entropy of every trained token, row after row."""
    layout = PackedLayout([row.tokens[:-1] for row in rows], model.device, model.dtype)
    choices: dict[tuple[int, int], int] = {}  # rows that open alike make the same choice in the same state
    order = [
        choices.setdefault((path[i - 1], row.tokens[i]), len(choices))
        for row, path in zip(rows, layout.paths, strict=True)
        for i, trained in enumerate(row.trained)
        if trained
    ]
    sources, targets = torch.tensor(list(choices), device=model.device).T
    states = hidden_states(model, layout.tokens, layout.positions, layout)[sources]
    logprobs, entropies = TokenLogprobs.apply(states, model.lm_head.weight, targets, logit_scale(model.config))
    return logprobs[order], entropies[order]
