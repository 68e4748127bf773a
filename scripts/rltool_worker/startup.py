"""Sets the process up before the large libraries are imported, and makes their import faster."""

import ctypes
import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

PR_SET_PDEATHSIG = 1  # Linux's option for a signal to get when the parent dies


@contextmanager
def gc_frozen() -> Iterator[None]:
    """The garbage collector never searches what is created inside, then or later. Imports create a great deal."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def hide_package(name: str) -> None:
    """Makes a package look uninstalled to the libraries that would import it if they could."""
    modules: dict[str, Any] = sys.modules
    modules[name] = None  # the import system's mark for a package that is absent


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def die_with_torchrun() -> None:
    """torchrun gives each rank a session of its own, which the killing of its process group does not reach."""
    if under_torchrun() and sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
