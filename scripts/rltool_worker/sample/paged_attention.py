"""Attention over a pool's pages, for the tokens of one decoding step."""

from itertools import groupby
from typing import NamedTuple

import numpy
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ..model.attention import Rule, Segments
from ..model.devices import send
from .pages import PAGE, PagePool, pages_for

LONG_SPAN = 8  # tokens that repay copying their sequence's keys and values side by side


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
        self.write_page, self.write_offset = send(cells, pool.keys.device).T
        self.parts: list[GatheredSpans | BaggedSpans] = []
        for bagged, run in groupby(spans, lambda span: pool.has_bags and span.end - span.start < LONG_SPAN):
            kind = BaggedSpans if bagged else GatheredSpans
            self.parts.append(kind(pool, list(run)))

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, rule: Rule) -> Tensor:
        keys = self.pool.keys[layer]
        values = self.pool.values[layer]
        keys[self.write_page, :, :, self.write_offset] = key
        values[self.write_page, :, self.write_offset] = value
        if len(self.parts) == 1:
            return self.parts[0].attend(query, keys, values, rule)
        queries = query.split([part.tokens for part in self.parts])
        return torch.cat([part.attend(q, keys, values, rule) for part, q in zip(self.parts, queries, strict=True)])


class GatheredSpans:
    """Copies each sequence's keys and values out of their pages, and attends to them as segments."""

    def __init__(self, pool: PagePool, spans: list[Span]) -> None:
        device = pool.keys.device
        lengths = [span.end - span.start for span in spans]
        self.tokens = sum(lengths)
        self.segments = Segments(lengths, [span.end for span in spans], device, pool.keys.dtype)
        pages = numpy.concatenate([numpy.repeat(span.pages, PAGE)[: span.end] for span in spans])
        offsets = numpy.concatenate([numpy.arange(span.end) for span in spans]) % PAGE
        self.pages, self.offsets = send([pages, offsets], device)

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, rule: Rule) -> Tensor:
        key = keys[self.pages, :, :, self.offsets]
        value = values[self.pages, :, self.offsets]
        return self.segments.attend(query, key, value, rule)


class BaggedSpans:
    """Single tokens of many sequences by embedding_bag, which on a CPU is twice as fast as the fused kernel.

    A page's scores are its key rows summed with the query as weights, and the output is the value rows summed with
    the attention weights. embedding_bag computes such sums, its "bags", straight from the pool, with no copy of a page.
    """

    def __init__(self, pool: PagePool, spans: list[Span]) -> None:
        _, _, kv_heads, size, _ = pool.keys.shape
        heads = pool.query_heads
        width = pages_for(max(span.end for span in spans))
        # A row for each token: its position, then its sequence's pages, padded to one width.
        rows = []
        for span in spans:
            pages = (span.pages + [0] * width)[:width]
            rows += [[position, *pages] for position in range(span.start, span.end)]
        self.tokens = len(rows)
        positions, page_table = torch.tensor(rows).split([1, width], 1)
        self.distances = positions[:, None] - torch.arange(width * PAGE)  # from each token back to each key
        masked = self.distances < 0
        self.mask = torch.zeros_like(masked, dtype=pool.keys.dtype).masked_fill_(masked, -torch.inf)
        # A cell is one token, head and page. Those past the token's position are empty bags.
        live = ~masked[:, :, ::PAGE].expand(-1, heads, -1)
        self.cells = live.flatten().nonzero()[:, 0]
        self.cell_queries = self.cells // width
        kv_head = torch.arange(heads) // (heads // kv_heads)
        # A block is one page of one key head. It has `size` rows of keys, and PAGE rows of values.
        block = (page_table[:, None, :] * kv_heads + kv_head[:, None]).flatten()[self.cells, None].int()
        self.key_rows = (block * size + torch.arange(size, dtype=torch.int32)).flatten()
        self.value_rows = (block * PAGE + torch.arange(PAGE, dtype=torch.int32)).flatten()
        self.key_bags = bag_offsets(live.flatten() * size)
        self.value_bags = bag_offsets(live.sum(-1).flatten() * PAGE)

    def attend(self, query: Tensor, keys: Tensor, values: Tensor, rule: Rule) -> Tensor:
        tokens, heads, size = query.shape
        queries = query.reshape(-1, size).index_select(0, self.cell_queries)
        scores = weighted_sums(keys.view(-1, PAGE), self.key_rows, self.key_bags, queries)
        mask = self.mask.masked_fill(self.distances >= rule.window, -torch.inf) if rule.window else self.mask
        weights = rule.weights(scores.view(tokens, heads, -1), mask)
        weights = weights.view(-1, PAGE).index_select(0, self.cells)
        return weighted_sums(values.view(-1, size), self.value_rows, self.value_bags, weights).view(tokens, heads, size)


def bag_offsets(lengths: Tensor) -> Tensor:
    return (lengths.cumsum(0) - lengths).int()


def weighted_sums(table: Tensor, rows: Tensor, bags: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(rows, table, bags, mode="sum", per_sample_weights=weights.view(-1))
