"""Lets a reward function use an episode's instance, which lives in that episode's process.

The function gets a `Remote`, which does each thing to the instance itself, on the thread that made it. A value that
can be pickled comes back as a copy. Any other, such as a method or a database connection, is a `Remote` in turn.
"""

from __future__ import annotations

import hmac
import inspect
import operator
import pickle
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

# The two sides may run under different versions of Python.
PICKLE_PROTOCOL = 4

OPERATIONS: dict[str, Callable[..., Any]] = {
    "__getattr__": getattr,
    "__setattr__": setattr,
    "__call__": lambda target, /, *args, **kwargs: target(*args, **kwargs),
    "__getitem__": operator.getitem,
    "__contains__": operator.contains,
    "__eq__": operator.eq,
    "__hash__": hash,
    "__iter__": iter,
    "__next__": next,
    "__len__": len,
    "__bool__": bool,
    "__float__": float,
    "__int__": int,
    "__str__": str,
    "__repr__": repr,
    "__enter__": lambda target: target.__enter__(),
    "__exit__": lambda target, *_: target.__exit__(None, None, None),
}


def pickled(value: Any) -> bytes:
    """Returns no bytes for what cannot be pickled, and those cannot be unpickled either."""
    try:
        return pickle.dumps(value, PICKLE_PROTOCOL)
    except Exception:
        return b""


def unpickled(data: bytes, otherwise: Any) -> Any:
    try:
        return pickle.loads(data)
    except Exception:  # its class may be one that this process cannot import
        return otherwise


class Window:
    """The episode's side. Only a peer that has the key in the address is listened to."""

    def __init__(self, instance: Any, finish: Callable[[Any], Any]) -> None:
        self.objects = [instance]
        self.finish = finish
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.key = secrets.token_hex(16)
        self.address = f"{self.listener.getsockname()[1]}:{self.key}"

    def serve_one(self) -> None:
        connection, _ = self.listener.accept()
        with suppress(OSError, EOFError), connection, connection.makefile("rb") as requests:
            connection.settimeout(10)
            if not hmac.compare_digest(requests.read(len(self.key)), self.key.encode()):
                return
            connection.settimeout(None)
            while True:
                connection.sendall(pickled(self.answer(*pickle.load(requests))))

    def answer(self, index: int, operation: str, arguments: bytes) -> dict[str, Any]:
        try:
            args, kwargs = pickle.loads(arguments)
            target = self.objects[index]
            result = type(target) if operation == "type" else OPERATIONS[operation](target, *args, **kwargs)
            awaited = inspect.isawaitable(result)
            result = self.finish(result)
        except Exception as error:
            return {"raised": pickled(error), "text": f"{type(error).__name__}: {error}"}
        self.objects.append(result)
        # A copy of a method would bring a copy of its instance along.
        stays = callable(result) and not inspect.isclass(result)
        return {"copy": b"" if stays else pickled(result), "index": len(self.objects) - 1, "awaited": awaited}


class Peer:
    """The reward's side of one window. It connects on first use, since most functions look at no instance."""

    def __init__(self, address: str) -> None:
        self.port, self.key = address.split(":")
        self.connection: socket.socket | None = None

    def ask(self, index: int, operation: str, /, *args: Any, **kwargs: Any) -> Any:
        if self.connection is None:
            self.connection = socket.create_connection(("127.0.0.1", int(self.port)))
            self.connection.sendall(self.key.encode())
            self.replies = self.connection.makefile("rb")
        self.connection.sendall(pickled((index, operation, pickle.dumps((args, kwargs), PICKLE_PROTOCOL))))
        reply = pickle.load(self.replies)
        if "raised" in reply:
            raise unpickled(reply["raised"], RuntimeError(reply["text"]))
        result = unpickled(reply["copy"], Remote(self, reply["index"]))
        return as_coroutine(result) if reply["awaited"] else result

    def close(self) -> None:
        if self.connection is not None:
            self.replies.close()
            self.connection.close()


async def as_coroutine(result: Any) -> Any:
    return result


class Remote:
    """Stands for an object in an episode's process. Its one attribute has a name that no user's will have."""

    __slots__ = ("rltool_place",)
    rltool_place: tuple[Peer, int]

    def __init__(self, peer: Peer, index: int) -> None:
        object.__setattr__(self, "rltool_place", (peer, index))

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """For isinstance."""
        peer, index = self.rltool_place
        found = peer.ask(index, "type")
        return Remote if type(found) is Remote else found


def forwarding(operation: str) -> Callable[..., Any]:
    def forward(self: Remote, /, *args: Any, **kwargs: Any) -> Any:
        peer, index = self.rltool_place
        return peer.ask(index, operation, *args, **kwargs)

    return forward


for name in OPERATIONS:
    setattr(Remote, name, forwarding(name))
