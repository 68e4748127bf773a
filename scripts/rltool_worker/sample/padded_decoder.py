"""Batched decoding for any architecture, as in transformers' generate: padded rows, and the model's own cache."""

from typing import Any

import torch
from torch import Tensor

from ..model import memory
from ..model.architecture import long_rope_from
from ..model.devices import send
from .decoders import Sequence

# About how many tokens of prompt can be computed in the time of one decoding pass.
TOKENS_IN_A_PASS = {"cpu": 64, "mps": 256, "cuda": 2048}


class PaddedDecoder:
    """Rows leave such a cache as they end, but none can join it. To take new ones in, the batch is computed again."""

    def __init__(self, model: Any, plan: memory.Plan, max_batch: int) -> None:
        config = model.config.get_text_config()
        self.model = model
        self.max_batch = max_batch
        kv_tokens = plan.kv_bytes // (memory.kv_features(config) * model.dtype.itemsize)
        # A restart computes all of the batch's tokens at once.
        self.max_tokens = min(kv_tokens, plan.tokens_in_one_pass(config.num_hidden_layers))
        self.max_length: int = min(getattr(config, "max_position_embeddings", 1 << 20), kv_tokens)
        self.long_rope_from = long_rope_from(config)
        self.running: list[Sequence] = []
        self.rows: list[Sequence] = []  # those in the cache, in its order
        self.cache: Any = None
        self.mask = torch.empty(0)  # [rows, cached tokens], and 0 for padding
        self.passes_waited = 0  # by the running sequences that are in no row

    def admit(self, sequence: Sequence) -> bool:
        # Every row is padded to the longest, and grows for as long as any does.
        batch = [*self.running, sequence]
        longest = max(len(other.tokens) for other in batch)
        most_to_come = max(other.max_length - len(other.tokens) for other in batch)
        if self.running and (len(batch) > self.max_batch or len(batch) * (longest + most_to_come) > self.max_tokens):
            return False
        self.running.append(sequence)
        return True

    def step(self) -> tuple[list[Sequence], Tensor]:
        is_long = self.is_long(self.running[0])  # the oldest decides, so that none waits for ever
        batch = [sequence for sequence in self.running if self.is_long(sequence) == is_long]
        # A sequence that has just passed the length where the rope changes has keys that no longer hold.
        going_on = [row for row in self.rows if row in batch and len(row.tokens) != self.long_rope_from + 1]
        if self.should_restart(going_on, joining=len(batch) - len(going_on)):
            return batch, self.start(batch)
        return going_on, self.go_on(going_on)

    def is_long(self, sequence: Sequence) -> bool:
        """The longest row of a batch decides the rope for all, so short and long ones are never in one."""
        return len(sequence.tokens) > self.long_rope_from

    def should_restart(self, going_on: list[Sequence], joining: int) -> bool:
        """New sequences wait until they are as many as the rows, or have lost the time that a restart would take."""
        self.passes_waited = self.passes_waited + 1 if joining else 0
        passes_to_restart = sum(len(row.tokens) for row in going_on) / TOKENS_IN_A_PASS[self.model.device.type]
        return joining >= len(going_on) or self.passes_waited > passes_to_restart

    def start(self, batch: list[Sequence]) -> Tensor:
        """Computes the sequences from their first token, and those that are the same only once."""
        distinct = list(dict.fromkeys(tuple(sequence.tokens) for sequence in batch))
        width = max(map(len, distinct))
        self.cache = None
        self.mask = self.to_device([[0] * (width - len(tokens)) + [1] * len(tokens) for tokens in distinct])
        logits = self.forward([[0] * (width - len(tokens)) + list(tokens) for tokens in distinct])
        sources = self.select([distinct.index(tuple(sequence.tokens)) for sequence in batch])
        self.rows = batch
        self.passes_waited = 0
        return logits.index_select(0, sources)

    def go_on(self, rows: list[Sequence]) -> Tensor:
        if len(rows) < len(self.rows):
            self.select([self.rows.index(row) for row in rows])
            self.rows = rows
        self.mask = torch.nn.functional.pad(self.mask, (0, 1), value=1)
        return self.forward([row.tokens[-1:] for row in rows])

    def forward(self, new_tokens: list[list[int]]) -> Tensor:
        ids = self.to_device(new_tokens)
        positions = (self.mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        output = self.model(
            input_ids=ids,
            attention_mask=self.mask,
            position_ids=positions,
            cache=self.cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self.cache = output.cache
        logits: Tensor = output.logits[:, -1]
        return logits

    def select(self, rows: list[int]) -> Tensor:
        """Keeps these rows of the cache, each as often as it is named."""
        index = self.to_device(rows)
        self.cache.reorder_cache(index)
        self.mask = self.mask.index_select(0, index)
        return index

    def to_device(self, values: list[Any]) -> Tensor:
        return send(values, self.model.device)

    def finish(self, sequence: Sequence) -> None:
        self.running.remove(sequence)
        if not self.running:
            self.rows = []
            self.cache = None

    def clear_cache(self) -> None:
        """Nothing is shared with later sequences."""
