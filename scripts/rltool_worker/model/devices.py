"""What code must know of a device in order to keep it busy."""

from typing import Any

import numpy
import torch
from torch import Tensor


def runs_ahead(device: torch.device) -> bool:
    """Whether Python only queues the device's work, as on CUDA. Tests put the meta device in its place.

    There each operator costs the same few microseconds however small it is, and to read a value is to wait until the
    queue is empty. So a pass should have few operators, and read nothing.
    """
    return device.type not in ("cpu", "mps")


def send(values: Any, device: torch.device, dtype: type = numpy.int64) -> Tensor:
    """Puts a list or an array on the device. torch.tensor would wait for all the work that is queued there."""
    tensor = torch.from_numpy(numpy.asarray(values, dtype))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
