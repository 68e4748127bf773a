"""Decoders hold the running sequences' attention state, and give their next tokens' logits."""

import random
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor

from ..model.architecture import logit_cap, logit_scale
from ..model.base import hidden_states, shared_length
from ..model.devices import send
from .paged_attention import PagedLayout, Span
from .pages import PAGE, PagePool, pages_for

# A long prompt is computed over several steps, so that it does not hold up the other sequences.
PROMPT_TOKENS_PER_STEP = {"cpu": 256, "mps": 1024, "cuda": 4096}
WORTH_WAITING_FOR = 8  # shared prompt tokens that repay a step's delay


@dataclass(eq=False)
class Sequence:
    """One request, and how far it has come."""

    adapter: str
    tokens: list[int]  # the prompt, then what was sampled
    max_length: int
    temperature: float
    rng: random.Random
    top_p: float = 1
    follows: bool = False  # it moves on to each new adapter
    # For each move: the adapter, and how many tokens had been sampled before it.
    moves: list[tuple[str, int]] = field(default_factory=list)
    # Hears of each token, on the sampler's thread.
    listener: Callable[[], object] | None = None
    abandoned: bool = False  # its client has gone
    done: Future[None] = field(default_factory=Future)
    logprobs: list[float] = field(default_factory=list)
    computed: int = 0  # the leading tokens whose keys and values are held
    pages: list[int] = field(default_factory=list)
    stale: bool = False  # those may be an earlier adapter's, so no other sequence may share them

    @property
    def sampled(self) -> list[int]:
        return self.tokens[len(self.tokens) - len(self.logprobs) :]

    def move_to(self, adapter: str) -> None:
        if adapter != self.adapter:
            self.adapter = adapter
            self.moves.append((adapter, len(self.logprobs)))


class Decoder(Protocol):
    max_length: int
    running: list[Sequence]

    def admit(self, sequence: Sequence) -> bool:
        """Starts the sequence, unless it had better wait."""

    def step(self) -> tuple[list[Sequence], Tensor]:
        """Returns the sequences that are ready for a token, and a row of logits for each."""

    def finish(self, sequence: Sequence) -> None: ...

    def clear_cache(self) -> None:
        """Keeps new sequences from all that has been computed so far, which a new adapter makes stale."""


class PagedDecoder:
    """Decodes all sequences in one forward pass, and computes a common prefix once."""

    def __init__(self, model: Any, budget_bytes: int, max_batch: int) -> None:
        self.model = model
        self.max_batch = max_batch
        context = model.config.get_text_config().max_position_embeddings
        self.pool = PagePool(model, budget_bytes, max_pages=2 * max_batch * pages_for(context))
        self.max_length = min(context, self.pool.capacity * PAGE)
        self.running: list[Sequence] = []
        self.finished: deque[Sequence] = deque()  # kept because an episode's next turn extends its last

    def admit(self, sequence: Sequence) -> bool:
        # Room for every sequence at its longest is set aside, so none is ever pre-empted.
        pages_needed = sum(pages_for(other.max_length) for other in [*self.running, sequence])
        if len(self.running) == self.max_batch or pages_needed > self.pool.capacity:
            return False
        self.free_a_page()
        prompt = sequence.tokens[:-1]  # the last token must run, to give logits
        # For each other sequence: the prefix that it has in common with this one, and how much of that is computed.
        others = [other for other in [*self.running, *self.finished] if not other.stale]
        common = {other: shared_length(prompt, other.tokens) for other in others}
        cached = {other: min(length, other.computed) for other, length in common.items()}
        if cached:
            source = max(cached, key=lambda other: cached[other])
            if max(common.values()) >= cached[source] + WORTH_WAITING_FOR:
                return False  # another sequence is about to compute more of this prompt
            sequence.pages = self.pool.fork(source.pages, cached[source])
            sequence.computed = cached[source]
        self.running.append(sequence)
        return True

    def step(self) -> tuple[list[Sequence], Tensor]:
        tokens: list[int] = []
        spans: list[Span] = []
        ready: dict[Sequence, int] = {}  # those that reach their last token, and its index in `tokens`
        prompt_budget = PROMPT_TOKENS_PER_STEP[self.model.device.type]
        # Sequences with a single token to compute come first, so that one attention call takes them all.
        for sequence in sorted(self.running, key=lambda s: len(s.tokens) - s.computed > 1):
            # Each sequence gets one token, and any more come out of the budget.
            start = sequence.computed
            end = min(len(sequence.tokens), start + 1 + prompt_budget)
            prompt_budget -= end - start - 1
            while len(sequence.pages) < pages_for(end):
                self.free_a_page()
                sequence.pages.append(self.pool.take())
            tokens += sequence.tokens[start:end]
            spans.append(Span(sequence.pages, start, end))
            sequence.computed = end
            if end == len(sequence.tokens):
                ready[sequence] = len(tokens) - 1
        positions = [position for span in spans for position in range(span.start, span.end)]
        states = hidden_states(self.model, tokens, positions, PagedLayout(self.pool, spans))
        if not ready:
            return [], torch.empty(0)
        last_states = states.index_select(0, send(list(ready.values()), states.device))
        logits = self.model.lm_head(last_states * logit_scale(self.model.config))
        cap = logit_cap(self.model.config)
        return list(ready), (logits.float() / cap).tanh() * cap if cap else logits

    def finish(self, sequence: Sequence) -> None:
        self.running.remove(sequence)
        self.finished.append(sequence)
        if len(self.finished) > self.max_batch:
            self.pool.release(self.finished.popleft().pages)

    def clear_cache(self) -> None:
        while self.finished:
            self.pool.release(self.finished.popleft().pages)
        for sequence in self.running:
            sequence.stale = True
        self.pool.discard_free()

    def free_a_page(self) -> None:
        """Evicts finished sequences, oldest first, until a page is free."""
        while self.finished and not self.pool.free:
            self.pool.release(self.finished.popleft().pages)
