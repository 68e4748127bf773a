"""Describes an exception in a user's code."""

from __future__ import annotations

import traceback
from typing import Any


def failure(error: BaseException) -> dict[str, Any]:
    """Describes an exception by the last frames of the user's own code."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if "rltool_worker" not in frame.filename and "importlib" not in frame.filename
    ]
    lines = traceback.format_exception_only(type(error), error) + traceback.format_list(frames[-4:])
    return {"error": "".join(lines).strip(), "import_failed": isinstance(error, (ImportError, SyntaxError))}
