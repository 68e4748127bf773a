"""The learners of all ranks, as one. Rank 0 names a method, and every rank runs it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ..model import allocator
from ..model.base import Base
from ..protocol import Batch, Distribution, LearnerSettings, Refusal, Row, UpdateStats
from ..startup import gc_frozen

if TYPE_CHECKING:
    from .learner import Learner

T = TypeVar("T")


class Learners:
    def __init__(self, base: Base, tokenizer: Any, closing: Sequence[int] = ()) -> None:
        self.base = base
        self.tokenizer = tokenizer
        self.closing = closing
        self.ranks = base.hardware.ranks
        self.started: Learner | None = None

    @property
    def local(self) -> "Learner":
        """This rank's learner."""
        if self.started is None:
            raise Refusal("the learner has not been started")
        return self.started

    def run_on_all_ranks(self, method: Callable[..., T], *arguments: Any) -> T:
        """Rank 0 calls this with one of the methods below, while the other ranks wait in `follow`."""
        self.ranks.broadcast((method.__name__, arguments))
        return method(*arguments)

    def follow(self) -> NoReturn:
        """Runs whatever rank 0 sends to `run_on_all_ranks`, until the process ends."""
        while True:
            name, arguments = self.ranks.broadcast(("", ()))
            with suppress(Refusal):  # rank 0 reports it
                getattr(self, name)(*arguments)

    def start(self, settings: LearnerSettings) -> LearnerSettings:
        with gc_frozen():
            from .learner import Learner  # importing TRL takes seconds, which eval and ask need not spend

        def build() -> int:
            self.started = Learner(self.base, self.tokenizer, settings.model_copy(update={"init": init}), self.closing)
            return self.started.tokens_that_fit

        self.started = None  # so that two are never held
        self.base.take_card()
        with self.ranks.copy_from_rank_0(settings.init) as init:
            tokens_that_fit = self.ranks.gather(build)
        self.local.tokens_that_fit = min(tokens_that_fit)
        return self.local.effective_settings().model_copy(update={"init": settings.init})

    def update(self, batch: Batch) -> UpdateStats:
        self.base.take_card()
        stats = self.local.update(batch)
        allocator.release_free_memory()
        return stats

    def load(self, folder: str) -> None:
        with self.ranks.copy_from_rank_0(folder, optimizer=True) as copy:
            self.local.load(copy)

    def score(self, rows: list[Row], folder: str | None, distribution: Distribution) -> list[list[float]]:
        """Rank 0 scores alone, unless it holds only a shard of the weights."""
        if self.base.sharded:
            return self.run_on_all_ranks(self.score_together, rows, folder, distribution)
        self.base.take_card()
        return self.local.score(rows, folder, distribution)

    def save_trial(self, folder: str, rows: list[Row]) -> None:
        """Under FSDP every rank must make each pass. Only rank 0 keeps the result."""
        from .trial import trial_adapter

        self.base.take_card()
        with trial_adapter(self.local, rows):
            if self.ranks.rank == 0:
                self.local.save_adapter(Path(folder))

    def score_together(self, rows: list[Row], folder: str | None, distribution: Distribution) -> list[list[float]]:
        if folder is None:
            return self.local.score(rows, None, distribution)
        with self.ranks.copy_from_rank_0(folder) as copy:
            return self.local.score(rows, copy, distribution)
