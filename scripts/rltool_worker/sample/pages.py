"""Keys and values in pages, which sequences with a common prefix share."""

from itertools import groupby
from typing import Any

import torch

from ..model import allocator, memory

PAGE = 64  # tokens
BAG_DEVICES = {"cpu"}


def pages_for(tokens: int) -> int:
    return (tokens + PAGE - 1) // PAGE


class PagePool:
    """The KV cache. A page holds PAGE tokens for every layer, and is free when no sequence refers to it."""

    def __init__(self, model: Any, budget_bytes: int, max_pages: int) -> None:
        config = model.config.get_text_config()
        layers = config.num_hidden_layers
        heads = config.num_key_value_heads
        self.query_heads = config.num_attention_heads
        head_size = getattr(config, "head_dim", None) or config.hidden_size // self.query_heads
        page_bytes = memory.kv_features(config) * PAGE * model.dtype.itemsize
        self.capacity = max(1, min(max_pages, budget_bytes // page_bytes))
        self.has_bags = model.device.type in BAG_DEVICES

        def pages(*shape: int) -> torch.Tensor:
            # On a CPU, memory that is never written is never resident, so the pool costs only what was used.
            return torch.empty(layers, self.capacity, *shape, dtype=model.dtype, device=model.device)

        # Both have the shapes in which BaggedSpans reads them. Where it does not, a token's numbers lie together.
        if self.has_bags:
            self.keys = pages(heads, head_size, PAGE)
            self.values = pages(heads, PAGE, head_size)
        else:
            self.keys = pages(PAGE, heads, head_size).movedim(2, 4)
            self.values = pages(PAGE, heads, head_size).movedim(2, 3)
        self.ref_counts = [0] * self.capacity
        self.free = list(reversed(range(self.capacity)))
        self.touched = 0  # the pages from this one on have never been written

    def discard_free(self) -> None:
        """Gives the memory of the free pages back to the system, and hands out the lowest first again."""
        self.free.sort(reverse=True)
        for is_free, run in groupby(range(self.touched), lambda page: not self.ref_counts[page]):
            pages = list(run)
            if is_free and self.has_bags:
                for layer in (*self.keys, *self.values):
                    allocator.discard(layer[pages[0] : pages[-1] + 1])

    def take(self) -> int:
        page = self.free.pop()
        self.ref_counts[page] = 1
        self.touched = max(self.touched, page + 1)
        if self.has_bags:  # they give unwritten positions a weight of 0, which would not cancel a NaN
            self.keys[:, page] = 0
            self.values[:, page] = 0
        return page

    def fork(self, pages: list[int], tokens: int) -> list[int]:
        """Returns pages that hold the first tokens: whole pages are shared, and a part of one is copied."""
        forked = pages[: tokens // PAGE]
        for page in forked:
            self.ref_counts[page] += 1
        if tokens % PAGE:
            source = pages[len(forked)]
            copy = self.take()
            self.keys[:, copy] = self.keys[:, source]
            self.values[:, copy] = self.values[:, source]
            forked.append(copy)
        return forked

    def release(self, pages: list[int]) -> None:
        for page in pages:
            self.ref_counts[page] -= 1
            if not self.ref_counts[page]:
                self.free.append(page)
