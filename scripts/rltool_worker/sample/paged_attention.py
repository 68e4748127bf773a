"""Attention over a pool's pages, for the tokens of one decoding step."""

from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from ..model.attention import attend_segment, causal_mask
from .pages import PAGE, PagePool, pages_for

LONG_SPAN = 8  # tokens that repay copying their sequence's pages side by side


class Span(NamedTuple):
    """The positions of one sequence that a step computes."""

    pages: list[int]
    start: int
    end: int


class PagedLayout:
    """Stores the step's keys and values. Each token then attends to its own sequence, up to its position."""

    def __init__(self, pool: PagePool, spans: list[Span]) -> None:
        self.pool = pool
        cells = [(span.pages[p // PAGE], p % PAGE) for span in spans for p in range(span.start, span.end)]
        self.write_page, self.write_offset = torch.tensor(cells, device=pool.keys.device).T
        self.parts: list[Stretch | Tokens] = []
        for long, run in groupby(spans, lambda span: span.end - span.start >= LONG_SPAN):
            if long:
                self.parts += [Stretch(pool, span) for span in run]
            else:
                self.parts.append(TOKENS_ON.get(pool.keys.device.type, Tokens)(pool, list(run)))

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        keys, values = self.pool.keys[layer], self.pool.values[layer]
        keys[self.write_page, :, :, self.write_offset] = key
        values[self.write_page, :, self.write_offset] = value
        if len(self.parts) == 1:
            return self.parts[0].attend(query, keys, values, scale)
        queries = query.split([len(part.mask) for part in self.parts])
        return torch.cat([part.attend(q, keys, values, scale) for part, q in zip(self.parts, queries, strict=True)])


class Stretch:
    """Many tokens of one sequence: a prompt, or a tool's result."""

    def __init__(self, pool: PagePool, span: Span) -> None:
        self.pages = torch.tensor(span.pages[: pages_for(span.end)], device=pool.keys.device)
        self.mask = causal_mask(span.start, span.end, pool.keys.device, pool.keys.dtype)

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        end = self.mask.shape[1]
        key, value = (side_by_side(states[self.pages])[:, :end].transpose(0, 1) for states in (keys.mT, values))
        return attend_segment(query, key, value, self.mask, scale)


class Tokens:
    """Single tokens of many sequences, in one call of the fused kernel."""

    def __init__(self, pool: PagePool, spans: list[Span]) -> None:
        device, width = pool.keys.device, pages_for(max(span.end for span in spans))
        rows = [[p, *(span.pages + [0] * width)[:width]] for span in spans for p in range(span.start, span.end)]
        position, self.table = torch.tensor(rows, device=device).split([1, width], 1)
        self.hidden = torch.arange(width * PAGE, device=device) > position[:, None]
        self.mask = torch.zeros_like(self.hidden, dtype=pool.keys.dtype).masked_fill_(self.hidden, -torch.inf)

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        key, value = (side_by_side(states[self.table]) for states in (keys.mT, values))
        # The query heads of one key head go in as one short query, so keys are never repeated.
        grouped = query.unflatten(1, (key.shape[1], -1))
        return scaled_dot_product_attention(grouped, key, value, self.mask[:, None], scale=scale).flatten(1, 2)


class BaggedTokens(Tokens):
    """Both products are weighted sums of a table's rows, so embedding_bag computes them in place, with no padding.

    On a CPU that is twice as fast as the fused kernel.
    """

    def __init__(self, pool: PagePool, spans: list[Span]) -> None:
        super().__init__(pool, spans)
        _, _, kv_heads, size, _ = pool.keys.shape
        heads, width = pool.query_heads, self.table.shape[1]
        # A cell is one token, head and page. Those past the token's position are empty bags.
        live = ~self.hidden[:, :, ::PAGE].expand(-1, heads, -1)
        self.cells = live.flatten().nonzero()[:, 0]
        self.cell_queries = self.cells // width
        kv_head = torch.arange(heads) // (heads // kv_heads)
        block = (self.table[:, None, :] * kv_heads + kv_head[:, None]).flatten()[self.cells, None].int()
        self.key_rows = (block * size + torch.arange(size, dtype=torch.int32)).flatten()
        self.value_rows = (block * PAGE + torch.arange(PAGE, dtype=torch.int32)).flatten()
        self.key_bags = starts(live.flatten() * size)
        self.value_bags = starts(live.sum(-1).flatten() * PAGE)

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        tokens, heads, size = query.shape
        queries = query.reshape(-1, size).index_select(0, self.cell_queries)
        scores = weighted_sums(keys.view(-1, PAGE), self.key_rows, self.key_bags, queries)
        shares = torch.add(self.mask, scores.view(tokens, heads, -1), alpha=scale).softmax(-1)
        shares = shares.view(-1, PAGE).index_select(0, self.cells)
        return weighted_sums(values.view(-1, size), self.value_rows, self.value_bags, shares).view(tokens, heads, size)


TOKENS_ON: dict[str, type[Tokens]] = {"cpu": BaggedTokens}


def side_by_side(pages: Tensor) -> Tensor:
    """Turns [..., pages, heads, PAGE, head size] into [..., heads, tokens, head size]."""
    return pages.transpose(-4, -3).contiguous().flatten(-3, -2)


def starts(lengths: Tensor) -> Tensor:
    return (lengths.cumsum(0) - lengths).int()


def weighted_sums(table: Tensor, rows: Tensor, bags: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(rows, table, bags, mode="sum", per_sample_weights=weights.view(-1))
