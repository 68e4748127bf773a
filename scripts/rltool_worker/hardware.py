"""Chooses the device and the precision."""

import time
from dataclasses import dataclass

import psutil
import torch

from .protocol import Refusal

DTYPES = {"bf16": torch.bfloat16, "fp32": torch.float32}


@dataclass(frozen=True)
class Hardware:
    device: str
    precision: str

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    def kv_budget_bytes(self) -> int:
        """A quarter of the free memory: the learner needs the rest."""
        if self.device == "cuda":
            return torch.cuda.mem_get_info()[0] // 4
        return int(psutil.virtual_memory().available) // 4


def choose(device: str, precision: str) -> Hardware:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [name for name, found in present.items() if found]
    if device == "auto":
        device = usable[0]
    elif device not in usable:
        raise Refusal(f"--device {device}: PyTorch finds no such device here; choose from: {', '.join(usable)}")
    if precision == "auto":
        precision = "bf16" if bf16_pays(device) else "fp32"
    return Hardware(device, precision)


def bf16_pays(device: str) -> bool:
    """Times both precisions, since many CPUs emulate bf16, and slowly."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    try:
        return 1.2 * matmul_seconds(device, torch.bfloat16) < matmul_seconds(device, torch.float32)
    except (RuntimeError, TypeError):  # MPS before macOS 14 has no bf16
        return False


def matmul_seconds(device: str, dtype: torch.dtype) -> float:
    rows, weight = torch.ones(256, 1024, device=device, dtype=dtype), torch.ones(1024, 1024, device=device, dtype=dtype)
    times = []
    for _ in range(8):
        start = time.perf_counter()
        torch.nn.functional.linear(rows, weight)[0, 0].item()
        times.append(time.perf_counter() - start)
    return min(times)
