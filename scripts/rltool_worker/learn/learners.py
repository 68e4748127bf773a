"""The learners of all ranks, as one. Rank 0 gives the orders, and every rank carries them out."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ..model import allocator
from ..model.base import Base
from ..protocol import Batch, LearnerSettings, Refusal, Row, UpdateStats
from ..startup import long_lived

if TYPE_CHECKING:
    from .learner import Learner

T = TypeVar("T")


class Learners:
    def __init__(self, base: Base, tokenizer: Any) -> None:
        self.base, self.tokenizer, self.ranks = base, tokenizer, base.hardware.ranks
        self.started: Learner | None = None

    @property
    def own(self) -> "Learner":
        if self.started is None:
            raise Refusal("the learner has not been started")
        return self.started

    def order(self, method: Callable[..., T], *arguments: Any) -> T:
        self.ranks.broadcast((method.__name__, arguments))
        return method(*arguments)

    def follow(self) -> NoReturn:
        while True:
            name, arguments = self.ranks.broadcast(("", ()))
            with suppress(Refusal):  # rank 0 reports it
                getattr(self, name)(*arguments)

    def start(self, settings: LearnerSettings) -> LearnerSettings:
        with long_lived():
            from .learner import Learner  # importing TRL takes seconds, which eval and ask need not spend

        def build() -> int:
            self.started = Learner(self.base, self.tokenizer, settings.model_copy(update={"init": init}))
            return self.started.tokens_that_fit

        self.started = None  # so that two are never held
        with self.ranks.shared(settings.init) as init:
            self.own.tokens_that_fit = min(self.ranks.gather(build))
        return self.own.held().model_copy(update={"init": settings.init})

    def update(self, batch: Batch) -> UpdateStats:
        stats = self.own.update(batch)
        allocator.close_gaps()
        return stats

    def load(self, folder: str) -> None:
        with self.ranks.shared(folder, optimizer=True) as copy:
            self.own.load(copy)

    def score(self, rows: list[Row], folder: str) -> list[list[float]]:
        """Rank 0 scores alone, unless it holds only a shard of the weights."""
        return self.order(self.score_together, rows, folder) if self.base.sharded else self.own.score(rows, folder)

    def score_together(self, rows: list[Row], folder: str) -> list[list[float]]:
        with self.ranks.shared(folder) as copy:
            return self.own.score(rows, copy)
