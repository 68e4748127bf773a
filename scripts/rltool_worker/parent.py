"""The line to the rltool process that owns this one: JSON out on standard output, and logs on standard error."""

import json
import os
import sys
from typing import Any


class Parent:
    def __init__(self) -> None:
        # A copy of standard output is kept for messages. Whatever a library prints then goes to standard error.
        self.channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
        os.dup2(2, 1)

    def send(self, **message: Any) -> None:
        print(json.dumps(message), file=self.channel, flush=True)


def exit_with_parent() -> None:
    """Standard input closes when rltool ends, even by kill -9."""
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(0)
