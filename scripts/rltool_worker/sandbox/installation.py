"""Tells rltool where this Python's standard library is, and which shared libraries that needs."""

from __future__ import annotations

import contextlib
import ctypes
import json
import sys
from pathlib import Path


def main() -> None:
    extensions = [file for folder in sys.path for file in Path(folder).glob("*.so")]
    # The C library loads libgcc_s late, when a thread ends.
    for library in [*map(str, extensions), "libgcc_s.so.1"]:
        with contextlib.suppress(OSError):
            ctypes.CDLL(library)
    mappings = [line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines()]
    libraries = {fields[5] for fields in mappings if len(fields) == 6 and ".so" in Path(fields[5]).name}
    print(json.dumps({"path": sys.path, "libraries": sorted(libraries)}))
