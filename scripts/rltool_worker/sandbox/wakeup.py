"""Lets asyncio run where there are no sockets. Its loop wakes itself through a pair of them, and a pipe will do."""

from __future__ import annotations

import os


class PipeEnd:
    """The part of a socket that the loop uses."""

    def __init__(self, fd: int) -> None:
        self.fd = fd

    def fileno(self) -> int:
        return self.fd

    def setblocking(self, blocking: bool) -> None:
        os.set_blocking(self.fd, blocking)

    def send(self, data: bytes) -> int:
        return os.write(self.fd, data)

    def recv(self, size: int) -> bytes:
        return os.read(self.fd, size)

    def close(self) -> None:
        os.close(self.fd)
        self.fd = -1


def pipe_pair() -> tuple[PipeEnd, PipeEnd]:
    reading, writing = os.pipe()
    return PipeEnd(reading), PipeEnd(writing)
