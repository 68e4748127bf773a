"""Runs all tensor work on one thread, so that one pool of threads has the cores."""

import queue
from collections.abc import Callable
from concurrent.futures import Future
from typing import NoReturn, TypeVar

from .. import pulse
from ..learn.learners import Learners
from ..model.base import Base
from ..model.round_trip import open_chat
from ..protocol import Batch, Refusal, UpdateStats
from ..sample.sampler import Sampler

T = TypeVar("T")


class Worker:
    def __init__(self, base: Base, samples: bool = True) -> None:
        self.base = base
        self.chat = open_chat(base.folder, base.trust_remote_code)
        self.sampler = Sampler(base, self.chat.stop_ids) if samples else None
        self.learners = Learners(base, self.chat.tokenizer, self.chat.closing())
        self.context: int = getattr(base.config, "max_position_embeddings", 0)
        self.max_length = self.sampler.decoder.max_length if self.sampler else self.context
        self.busy = False
        self.jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def update(self, batch: Batch) -> UpdateStats:
        if self.sampler:
            self.sampler.release_memory()
        return self.learners.run_on_all_ranks(self.learners.update, batch)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """Queues a job for the thread that is in `run`. Any thread may call it."""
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
            work = self.next_work()
            self.busy = True
            work()
            self.busy = False
            pulse.beat()

    def next_work(self) -> Callable[[], None]:
        """Jobs come before decoding. With neither to do, it waits for a job."""
        if self.sampler and self.sampler.busy and self.jobs.empty():
            return self.sampler.step
        return self.jobs.get()
