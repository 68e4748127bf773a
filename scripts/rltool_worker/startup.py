"""What comes before the libraries are imported, and shortens that."""

import gc
import os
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
