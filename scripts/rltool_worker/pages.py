"""Keys and values in pages, which sequences with a common prefix share, and attention over them."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

PAGE = 64  # tokens


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)


class PagePool:
    def __init__(self, model: Any, budget_bytes: int, most_pages: int) -> None:
        config = model.config
        layers, self.query_heads, heads = (
            config.num_hidden_layers,
            config.num_attention_heads,
            config.num_key_value_heads,
        )
        size = getattr(config, "head_dim", None) or config.hidden_size // self.query_heads
        page_bytes = 2 * layers * heads * size * PAGE * model.dtype.itemsize
        self.capacity = max(1, min(most_pages, budget_bytes // page_bytes))
        # On a CPU, memory that is never written is never resident, so the pool costs only what was used.
        self.keys = torch.empty(layers, self.capacity, heads, size, PAGE, dtype=model.dtype, device=model.device)
        self.values = torch.empty(layers, self.capacity, heads, PAGE, size, dtype=model.dtype, device=model.device)
        self.owners = [0] * self.capacity
        self.free = list(reversed(range(self.capacity)))

    def take(self) -> int:
        page = self.free.pop()
        self.owners[page] = 1
        # Unwritten positions get a weight of 0, which would not cancel a NaN.
        self.keys[:, page] = 0
        self.values[:, page] = 0
        return page

    def fork(self, pages: list[int], tokens: int) -> list[int]:
        """Returns pages that hold the first tokens: whole pages are shared, and a part of one is copied."""
        forked = pages[: tokens // PAGE]
        for page in forked:
            self.owners[page] += 1
        if tokens % PAGE:
            source, copy = pages[len(forked)], self.take()
            self.keys[:, copy] = self.keys[:, source]
            self.values[:, copy] = self.values[:, source]
            forked.append(copy)
        return forked

    def release(self, pages: list[int]) -> None:
        for page in pages:
            self.owners[page] -= 1
            if not self.owners[page]:
                self.free.append(page)


class PagedLayout:
    """Each token attends to its own sequence's pages, up to its position.

    Both products are weighted sums of a table's rows, so embedding_bag computes them in place, with no padding.
    For one query at a time that is several times faster on a CPU than scaled_dot_product_attention.
    """

    def __init__(self, pool: PagePool, pages: list[list[int]], positions: list[int]) -> None:
        self.pool = pool
        _, _, kv_heads, size, _ = pool.keys.shape
        device, heads, width = pool.keys.device, pool.query_heads, pages_for(max(positions) + 1)
        table = torch.tensor([(row + [0] * width)[:width] for row in pages], device=device)
        position = torch.tensor(positions, device=device)
        self.write_page, self.write_offset = table.gather(1, position[:, None] // PAGE)[:, 0], position % PAGE

        hidden = torch.arange(width * PAGE, device=device) > position[:, None, None]
        self.mask = torch.zeros_like(hidden, dtype=pool.keys.dtype).masked_fill_(hidden, -torch.inf)

        # A cell is one token, head and page. Those past the token's position are empty bags.
        live = ~hidden[:, :, ::PAGE].expand(-1, heads, -1)
        self.cells = live.flatten().nonzero()[:, 0]
        self.cell_queries = self.cells // width
        kv_head = torch.arange(heads, device=device) // (heads // kv_heads)
        block = (table[:, None, :] * kv_heads + kv_head[:, None]).flatten()[self.cells, None].int()
        self.key_rows = (block * size + torch.arange(size, device=device, dtype=torch.int32)).flatten()
        self.value_rows = (block * PAGE + torch.arange(PAGE, device=device, dtype=torch.int32)).flatten()
        self.key_bags = starts(live.flatten() * size)
        self.value_bags = starts(live.sum(-1).flatten() * PAGE)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        tokens, heads, size = query.shape
        keys, values = self.pool.keys[layer], self.pool.values[layer]
        keys[self.write_page, :, :, self.write_offset] = key
        values[self.write_page, :, self.write_offset] = value

        queries = query.reshape(-1, size).index_select(0, self.cell_queries)
        scores = weighted_sums(keys.view(-1, PAGE), self.key_rows, self.key_bags, queries)
        shares = torch.add(self.mask, scores.view(tokens, heads, -1), alpha=scale).softmax(-1)
        shares = shares.view(-1, PAGE).index_select(0, self.cells)
        return weighted_sums(values.view(-1, size), self.value_rows, self.value_bags, shares).view(tokens, heads, size)


def starts(lengths: Tensor) -> Tensor:
    return (lengths.cumsum(0) - lengths).int()


def weighted_sums(table: Tensor, rows: Tensor, bags: Tensor, weights: Tensor) -> Tensor:
    return embedding_bag(rows, table, bags, mode="sum", per_sample_weights=weights.view(-1))
