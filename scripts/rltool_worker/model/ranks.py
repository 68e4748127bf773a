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

IDLE_TIMEOUT = timedelta(days=30)  # a rank waits for its next job for as long as sampling and scoring take


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1
    # The ranks on this machine, and the GPUs that the machine offers.
    local_count: int = 1
    gpus: tuple[str, ...] = ()
    # Python objects go through a gloo group, which notices a peer's death at once. NCCL would wait for its time-out.
    control_group: Any = None

    @classmethod
    def join(cls) -> "Ranks":
        """Joins the other ranks, if there are any. It must come before any use of CUDA."""
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        gpus = tuple(visible[i] if visible[0] else str(i) for i in range(torch.cuda.device_count()))
        if not under_torchrun():
            return cls(gpus=gpus)
        # The variables are removed, so that TRL believes that it is alone, on the only GPU. Otherwise its loss would
        # wait for the other ranks, which do not call it equally often.
        rank = int(os.environ.pop("RANK"))
        count = int(os.environ.pop("WORLD_SIZE"))
        local_count = int(os.environ.pop("LOCAL_WORLD_SIZE"))
        local_rank = int(os.environ.pop("LOCAL_RANK"))
        if local_rank < len(gpus):
            os.environ["CUDA_VISIBLE_DEVICES"] = gpus[local_rank]
        backend = "cpu:gloo,cuda:nccl" if gpus and distributed.is_nccl_available() else "gloo"
        distributed.init_process_group(backend, rank=rank, world_size=count)
        control_group = distributed.new_group(backend="gloo", timeout=IDLE_TIMEOUT)
        return cls(rank, count, local_count, gpus, control_group)

    def broadcast(self, value: T) -> T:
        """Returns rank 0's value."""
        box = [value]
        if self.count > 1:
            distributed.broadcast_object_list(box, src=0, group=self.control_group)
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
        distributed.all_gather_object(outcomes, own, group=self.control_group)
        for outcome in outcomes:
            if isinstance(outcome, Refusal):
                raise outcome
        return outcomes

    def sum_gradients(self, weights: Iterable[Tensor]) -> None:
        """One all-reduce a step. DDP's wrapper would average, and needs a backward pass from a rank with no rows."""
        if self.count == 1:
            return
        weights = list(weights)
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        distributed.all_reduce(flat)
        for weight, total in zip(weights, flat.split([w.numel() for w in weights]), strict=True):
            weight.grad = total.view_as(weight)

    @contextmanager
    def copy_from_rank_0(self, folder: str, optimizer: bool = False) -> Iterator[str]:
        """Yields a folder with rank 0's adapter, since another machine may not see that one."""
        if not folder or self.count == 1:
            yield folder
            return
        files: list[Path] = []
        if self.rank == 0:
            files += Path(folder).glob("*config.json")
            files += Path(folder).glob("*model*.safetensors*")
            if optimizer:
                files.append(Path(folder, "optimizer.safetensors"))
        with tempfile.TemporaryDirectory() as copy:
            for name, content in self.broadcast({file.name: file.read_bytes() for file in files}).items():
                Path(copy, name).write_bytes(content)
            yield copy


ALONE = Ranks()
