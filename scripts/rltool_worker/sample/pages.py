"""Keys and values in pages, which sequences with a common prefix share."""

from typing import Any

import torch

from ..model import allocator

PAGE = 64  # tokens


def pages_for(tokens: int) -> int:
    return (tokens + PAGE - 1) // PAGE


class PagePool:
    """The KV cache. A page holds PAGE tokens for every layer, and is free when no sequence refers to it."""

    def __init__(self, model: Any, budget_bytes: int, max_pages: int) -> None:
        config = model.config
        layers = config.num_hidden_layers
        heads = config.num_key_value_heads
        self.query_heads = config.num_attention_heads
        head_size = getattr(config, "head_dim", None) or config.hidden_size // self.query_heads
        page_bytes = 2 * layers * heads * head_size * PAGE * model.dtype.itemsize
        self.capacity = max(1, min(max_pages, budget_bytes // page_bytes))
        # On a CPU, memory that is never written is never resident, so the pool costs only what was used.
        # Keys are stored transposed, which is how BaggedShortSpans reads them.
        self.keys = torch.empty(layers, self.capacity, heads, head_size, PAGE, dtype=model.dtype, device=model.device)
        self.values = torch.empty(layers, self.capacity, heads, PAGE, head_size, dtype=model.dtype, device=model.device)
        self.clear()

    def clear(self) -> None:
        """Frees every page."""
        allocator.discard(self.keys)
        allocator.discard(self.values)
        self.ref_counts = [0] * self.capacity
        self.free = list(reversed(range(self.capacity)))

    def take(self) -> int:
        page = self.free.pop()
        self.ref_counts[page] = 1
        # Unwritten positions get a weight of 0, which would not cancel a NaN.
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
