"""The processes that torchrun starts, and what they do together. Without torchrun there is one, and nothing is sent."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from ..protocol import Refusal
from ..startup import under_torchrun

T = TypeVar("T")

IDLE = timedelta(days=30)  # a rank waits for its next order for as long as sampling and scoring take


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    # The ranks on this machine, and the GPUs that the machine offers.
    local_count: int = 1
    gpus: tuple[str, ...] = ()
    # Orders go through gloo, which notices a peer's death at once. NCCL would wait for its time-out.
    orders: Any = None

    @classmethod
    def join(cls) -> "Ranks":
        """Must come before any use of CUDA."""
        listed = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        gpus = tuple(listed[i] if listed[0] else str(i) for i in range(torch.cuda.device_count()))
        if not under_torchrun():
            return cls(gpus=gpus)
        # TRL must take itself to be alone, on the only GPU: its loss gathers, and ranks call it unequally often.
        names = ["RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "LOCAL_RANK"]
        rank, count, local_count, local_rank = (int(os.environ.pop(name)) for name in names)
        if local_rank < len(gpus):
            os.environ["CUDA_VISIBLE_DEVICES"] = gpus[local_rank]
        backend = "cpu:gloo,cuda:nccl" if gpus and distributed.is_nccl_available() else "gloo"
        distributed.init_process_group(backend, rank=rank, world_size=count)
        return cls(rank, count, local_count, gpus, distributed.new_group(backend="gloo", timeout=IDLE))

    def broadcast(self, value: T) -> T:
        """Returns rank 0's value."""
        box = [value]
        if self.count > 1:
            distributed.broadcast_object_list(box, src=0, group=self.orders)
        return box[0]

    def gather(self, job: Callable[[], T]) -> list[T]:
        """Returns each rank's result. If one refuses then all do, so that none is left waiting."""
        if self.count == 1:
            return [job()]
        outcomes: list[Any] = [None] * self.count
        try:
            own: T | Refusal = job()
        except Refusal as refusal:
            own = refusal
        distributed.all_gather_object(outcomes, own, group=self.orders)
        for outcome in outcomes:
            if isinstance(outcome, Refusal):
                raise outcome
        return outcomes

    def sum_gradients(self, weights: Iterable[Tensor]) -> None:
        """One all-reduce a step. DDP's wrapper would average, and needs a backward pass from a rank with no rows."""
        if self.count == 1:
            return
        weights = list(weights)
        flat = torch.cat([(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights])
        distributed.all_reduce(flat)
        for weight, total in zip(weights, flat.split([w.numel() for w in weights]), strict=True):
            weight.grad = total.view_as(weight)

    @contextmanager
    def shared(self, folder: str, optimizer: bool = False) -> Iterator[str]:
        """Yields a folder with rank 0's adapter, since another machine may not see that one."""
        if not folder or self.count == 1:
            yield folder
            return
        files = [] if self.rank else [*Path(folder).glob("*config.json"), *Path(folder).glob("*model*.safetensors*")]
        files += [Path(folder, "optimizer.safetensors")] if optimizer and not self.rank else []
        with tempfile.TemporaryDirectory() as copy:
            for name, content in self.broadcast({file.name: file.read_bytes() for file in files}).items():
                Path(copy, name).write_bytes(content)
            yield copy


ALONE = Ranks()
