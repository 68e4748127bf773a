"""A confined process's line to rltool: a JSON value on each line."""

from __future__ import annotations

import json
import os
from typing import Any


class Channel:
    """Takes over standard input and output. The program then reads nothing, and prints to standard error."""

    def __init__(self) -> None:
        self.incoming = os.fdopen(os.dup(0), "rb")
        self.outgoing = os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)

    def send(self, message: Any) -> None:
        self.outgoing.write(json.dumps(message).encode() + b"\n")
        self.outgoing.flush()

    def receive(self) -> Any:
        return json.loads(self.incoming.readline())
