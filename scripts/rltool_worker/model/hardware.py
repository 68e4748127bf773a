"""Chooses the device and the precision, and measures its memory."""

import math
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from ..protocol import Refusal
from . import nvidia
from .ranks import ALONE, Ranks

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


@dataclass(frozen=True)
class Hardware:
    device: str
    precision: str
    memory_gb: float = 0  # the user's limit, if any
    ranks: Ranks = ALONE

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    def autocast(self) -> AbstractContextManager[object]:
        """Has the fp32 weights that are trained computed in the chosen precision."""
        return nullcontext() if self.precision == "fp32" else torch.autocast(self.device, self.dtype)

    def free_bytes(self) -> float:
        if self.device == "cuda":
            free = float(torch.cuda.mem_get_info()[0])
        else:
            free = free_host_bytes() / self.ranks.local_count
        if self.memory_gb:
            free = min(free, self.memory_gb * 1e9 - self.used_bytes())
        return free

    def used_bytes(self) -> int:
        return torch.cuda.memory_reserved() if self.device == "cuda" else int(psutil.Process().memory_info().rss)


def free_host_bytes() -> float:
    """The machine's own memory, as against a card's."""
    return float(min(psutil.virtual_memory().available, container_bytes() - psutil.Process().memory_info().rss))


def container_bytes() -> float:
    """Returns the container's memory limit. psutil reports the host's memory."""
    try:
        return int(Path("/sys/fs/cgroup/memory.max").read_text())
    except (OSError, ValueError):  # "max" means no limit
        return math.inf


def choose(device: str, precision: str, memory_gb: float = 0, ranks: Ranks = ALONE) -> Hardware:
    """Resolves "auto" for the device and the precision, and refuses a device that cannot be used."""
    if device in ("auto", "cuda"):
        refuse_an_unusable_card()
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [name for name, found in present.items() if found]
    if device == "auto":
        device = usable[0]
    elif device not in usable:
        raise Refusal(f"--device {device}: PyTorch finds no such device here; choose from: {', '.join(usable)}")
    if device == "mps" and ranks.count > 1:
        raise Refusal("several ranks cannot share MPS; leave --nproc out, or give --device cpu")
    if device == "cuda" and ranks.count > 1 and ranks.local_count > len(ranks.gpus):
        raise Refusal(f"--nproc {ranks.local_count} needs a GPU for each rank, and there are {len(ranks.gpus)}")
    if precision == "auto":
        without_bf16 = "fp16" if device == "cuda" else "fp32"
        precision = "bf16" if bf16_is_faster(device) else without_bf16
    return Hardware(device, precision, memory_gb, ranks)


def refuse_an_unusable_card() -> None:
    """PyTorch would pass over it in silence, and a run meant for a GPU would crawl on the CPU."""
    cause = why_cuda_fails()
    if not cause:
        return
    card = nvidia.find_card()
    if card:
        raise Refusal(
            f"this machine has an NVIDIA card ({card}), but PyTorch {torch.__version__} cannot use it: {cause}\n"
            "Mend that, or give --device cpu to run on the CPU"
        )


def why_cuda_fails() -> str:
    """Runs a kernel, since PyTorch calls a card available even if it has no code for it."""
    if not torch.backends.cuda.is_built():
        return "it is built without CUDA"
    try:
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return ""


def bf16_is_faster(device: str) -> bool:
    """Times both precisions, since many CPUs emulate bf16, and slowly."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    try:
        return 1.2 * matmul_seconds(device, torch.bfloat16) < matmul_seconds(device, torch.float32)
    except (RuntimeError, TypeError):  # MPS before macOS 14 has no bf16
        return False


def matmul_seconds(device: str, dtype: torch.dtype) -> float:
    rows = torch.ones(256, 1024, device=device, dtype=dtype)
    weight = torch.ones(1024, 1024, device=device, dtype=dtype)
    times = []
    for _ in range(8):
        start = time.perf_counter()
        torch.nn.functional.linear(rows, weight)[0, 0].item()  # reading a value waits for the device
        times.append(time.perf_counter() - start)
    return min(times)
