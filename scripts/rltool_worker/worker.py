"""Runs all tensor work on one thread, so that one pool of threads has the cores."""

import queue
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, NoReturn, TypeVar

from . import allocator, pulse
from .chat import Chat
from .models import Base
from .protocol import Batch, LearnerSettings, Refusal, UpdateStats
from .sampler import Sampler
from .startup import long_lived

if TYPE_CHECKING:
    from .learner import Learner

T = TypeVar("T")


class Worker:
    def __init__(self, base: Base) -> None:
        self.base = base
        self.chat = Chat(base.folder, base.trust_remote_code)
        self.sampler = Sampler(base, self.chat.stop_ids)
        self.started_learner: Learner | None = None
        self.busy = False
        self.jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def start_learner(self, settings: LearnerSettings) -> LearnerSettings:
        with long_lived():
            from .learner import Learner  # importing TRL takes seconds, which eval and ask need not spend

        self.started_learner = Learner(self.base, self.chat.tokenizer, settings)
        return self.started_learner.held()

    def update(self, batch: Batch) -> UpdateStats:
        self.sampler.rest()
        stats = self.learner.update(batch)
        allocator.close_gaps()
        return stats

    @property
    def learner(self) -> "Learner":
        if self.started_learner is None:
            raise Refusal("the learner has not been started")
        return self.started_learner

    def submit(self, job: Callable[[], T]) -> Future[T]:
        result: Future[T] = Future()

        def run() -> None:
            try:
                result.set_result(job())
            except Refusal as refusal:  # anything else ends the process, and Go quotes its log
                result.set_exception(refusal)

        self.jobs.put(run)
        return result

    def run(self) -> NoReturn:
        while True:
            work = self.sampler.step if self.sampler.busy and self.jobs.empty() else self.jobs.get()
            self.busy = True
            work()
            self.busy = False
            pulse.beat()
