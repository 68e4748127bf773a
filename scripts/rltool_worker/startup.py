"""What comes before the libraries are imported, and shortens that."""

import ctypes
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def long_lived() -> Iterator[None]:
    """What is created inside is never searched for garbage, then or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def hide_package(name: str) -> None:
    modules: dict[str, Any] = sys.modules
    modules[name] = None  # the import system's mark for a package that is absent


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def die_with_torchrun() -> None:
    """torchrun gives each rank a session of its own, which the killing of its process group does not reach."""
    if under_torchrun() and sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG
