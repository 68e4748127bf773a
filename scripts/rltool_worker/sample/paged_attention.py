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
        self.parts: list[LongSpan | ShortSpans] = []
        short_spans = SHORT_SPANS_BY_DEVICE.get(pool.keys.device.type, ShortSpans)
        for is_long, run in groupby(spans, lambda span: span.end - span.start >= LONG_SPAN):
            if is_long:
                self.parts += [LongSpan(pool, span) for span in run]
            else:
                self.parts.append(short_spans(pool, list(run)))

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        keys = self.pool.keys[layer]
        values = self.pool.values[layer]
        keys[self.write_page, :, :, self.write_offset] = key
        values[self.write_page, :, self.write_offset] = value
        if len(self.parts) == 1:
            return self.parts[0].attend(query, keys, values, scale)
        queries = query.split([len(part.mask) for part in self.parts])
        return torch.cat([part.attend(q, keys, values, scale) for part, q in zip(self.parts, queries, strict=True)])


class LongSpan:
    """Many tokens of one sequence: a prompt, or a tool's result."""

    def __init__(self, pool: PagePool, span: Span) -> None:
        self.pages = torch.tensor(span.pages[: pages_for(span.end)], device=pool.keys.device)
        self.mask = causal_mask(span.start, span.end, pool.keys.device, pool.keys.dtype)

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        end = self.mask.shape[1]
        key = join_pages(keys.mT[self.pages])[:, :end].transpose(0, 1)
        value = join_pages(values[self.pages])[:, :end].transpose(0, 1)
        return attend_segment(query, key, value, self.mask, scale)


class ShortSpans:
    """Single tokens of many sequences, in one call of the fused kernel."""

    def __init__(self, pool: PagePool, spans: list[Span]) -> None:
        device = pool.keys.device
        width = pages_for(max(span.end for span in spans))
        # A row for each token: its position, then its sequence's pages, padded to one width.
        # They are one tensor, so that there is one copy to the device.
        rows = []
        for span in spans:
            pages = (span.pages + [0] * width)[:width]
            rows += [[position, *pages] for position in range(span.start, span.end)]
        positions, self.page_table = torch.tensor(rows, device=device).split([1, width], 1)
        self.masked = torch.arange(width * PAGE, device=device) > positions[:, None]
        self.mask = torch.zeros_like(self.masked, dtype=pool.keys.dtype).masked_fill_(self.masked, -torch.inf)

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        key = join_pages(keys.mT[self.page_table])
        value = join_pages(values[self.page_table])
        # The query heads of one key head go in as one short query, so keys are never repeated.
        grouped = query.unflatten(1, (key.shape[1], -1))
        return scaled_dot_product_attention(grouped, key, value, self.mask[:, None], scale=scale).flatten(1, 2)


class BaggedShortSpans(ShortSpans):
    """The same attention by embedding_bag, which on a CPU is twice as fast as the fused kernel.

    A page's scores are its key rows summed with the query as weights, and the output is the value rows summed with
    the attention weights. embedding_bag computes such sums, its "bags", straight from the pool, with no copy of a page.
    """

    def __init__(self, pool: PagePool, spans: list[Span]) -> None:
        super().__init__(pool, spans)
        _, _, kv_heads, size, _ = pool.keys.shape
        heads = pool.query_heads
        width = self.page_table.shape[1]
        # A cell is one token, head and page. Those past the token's position are empty bags.
        live = ~self.masked[:, :, ::PAGE].expand(-1, heads, -1)
        self.cells = live.flatten().nonzero()[:, 0]
        self.cell_queries = self.cells // width
        kv_head = torch.arange(heads) // (heads // kv_heads)
        # A block is one page of one key head. It has `size` rows of keys, and PAGE rows of values.
        block = (self.page_table[:, None, :] * kv_heads + kv_head[:, None]).flatten()[self.cells, None].int()
        self.key_rows = (block * size + torch.arange(size, dtype=torch.int32)).flatten()
        self.value_rows = (block * PAGE + torch.arange(PAGE, dtype=torch.int32)).flatten()
        self.key_bags = bag_offsets(live.flatten() * size)
        self.value_bags = bag_offsets(live.sum(-1).flatten() * PAGE)

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        tokens, heads, size = query.shape
        queries = query.reshape(-1, size).index_select(0, self.cell_queries)
        scores = weighted_sums(keys.view(-1, PAGE), self.key_rows, self.key_bags, queries)
        weights = torch.add(self.mask, scores.view(tokens, heads, -1), alpha=scale).softmax(-1)
        weights = weights.view(-1, PAGE).index_select(0, self.cells)
        return weighted_sums(values.view(-1, size), self.value_rows, self.value_bags, weights).view(tokens, heads, size)


SHORT_SPANS_BY_DEVICE: dict[str, type[ShortSpans]] = {"cpu": BaggedShortSpans}


def join_pages(pages: Tensor) -> Tensor:
    """Turns [..., pages, heads, PAGE, head size] into [..., heads, tokens, head size]."""
    return pages.transpose(-4, -3).contiguous().flatten(-3, -2)


def bag_offsets(lengths: Tensor) -> Tensor:
    return (lengths.cumsum(0) - lengths).int()


def weighted_sums(table: Tensor, rows: Tensor, bags: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(rows, table, bags, mode="sum", per_sample_weights=weights.view(-1))
