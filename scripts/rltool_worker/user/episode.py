"""One episode's process: it holds an instance of the user's class, and answers each of rltool's JSON lines with one."""

from __future__ import annotations

import asyncio
import functools
import gc
import inspect
import json
import math
import random
import socket
import sys
from collections.abc import Callable
from multiprocessing.connection import wait
from typing import Any

from . import reward_source
from .faults import failure
from .inspection import Window
from .tool_schema import tool_schema


@functools.lru_cache(maxsize=None)  # noqa: UP033 (Python 3.8 has no functools.cache)
def load_factory(source: str, name: str) -> Callable[[], Any]:
    """Imports the class. A forked process has it already."""
    return reward_source.load(source, name, [], kind="class")


class Episode:
    def __init__(self, factory: Callable[[], Any]) -> None:
        # All of an instance's coroutines run on one loop, since a client belongs to the loop that first used it.
        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        self.instance = factory()
        # As in TRL, the class is listed and not the instance, which would evaluate its properties.
        methods = [name for name, _ in inspect.getmembers(type(self.instance), inspect.isfunction)]
        if "reset" not in methods:
            raise TypeError(f"{type(self.instance).__name__} must have a method reset")
        self.scores = "get_reward" in methods
        self.steps = "step" in methods and list(inspect.signature(self.instance.step).parameters) == ["reply"]
        reserved = ["reset", "get_reward", "step"] if self.steps else ["reset", "get_reward"]
        self.tools = [name for name in methods if not name.startswith("_") and name not in reserved]

    def finish(self, result: Any) -> Any:
        return self.loop.run_until_complete(result) if inspect.isawaitable(result) else result

    def reset(self, row: dict[str, Any]) -> dict[str, Any]:
        tools = [tool_schema(getattr(self.instance, name)) for name in self.tools]
        parameters = inspect.signature(self.instance.reset).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            row = {name: value for name, value in row.items() if name in parameters}
        observation = self.finish(self.instance.reset(**row))
        if not isinstance(observation, (str, list, type(None))):
            raise TypeError(f"reset returned {observation!r:.100}, and must return text or None")
        return {"observation": as_text(observation or ""), "tools": tools, "pays": self.scores or self.steps}

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Whatever an action raises is its result, even SystemExit. The model reads it, so it has no traceback."""
        try:
            if request["do"] == "call":
                return self.call(request["name"], request["arguments"])
            if request["do"] == "step":
                return self.step(request["reply"])
            return {"reward": as_reward(self.finish(self.instance.get_reward())) if self.scores else 0}
        except BaseException as error:
            return {"error": f"{type(error).__name__}: {error}"}

    def call(self, name: str, arguments: str) -> dict[str, Any]:
        result = getattr(self.instance, name)(**json.loads(arguments or "{}"))
        return {"observation": as_text(self.finish(result))}

    def step(self, reply: str) -> dict[str, Any]:
        if not self.steps:
            return {"done": True}
        result = self.finish(self.instance.step(reply=reply))
        if not isinstance(result, (tuple, list)) or len(result) != 3:
            raise TypeError(f"step returned a {type(result).__name__}, and must return (observation, reward, done)")
        observation, reward, done = result
        text = "" if observation is None else as_text(observation)
        return {"observation": text, "reward": as_reward(reward), "done": bool(done)}


def as_text(result: Any) -> str:
    """Of a list of content blocks, as TRL takes them, the model gets the text."""
    is_blocks = isinstance(result, list) and result and all(isinstance(b, dict) and "type" in b for b in result)
    if is_blocks and any(block["type"] == "text" for block in result):
        return "".join(str(block.get("text", "")) for block in result if block["type"] == "text")
    return str(result)


def as_reward(value: Any) -> float:
    reward = 0.0 if value is None else float(value)  # to TRL, None is "does not apply"
    if not math.isfinite(reward):
        raise ValueError(f"the reward is {reward}, and must be a finite number")
    return reward


def seed_generators(seed: int) -> None:
    """A class that ignores its seed, and draws from a global generator, still gives its group one world."""
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)


def run(source: str, name: str, port: int, key: str) -> None:
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(f"{key}\n".encode())
        serve(connection, source, name)
        gc.collect()  # so that the instance's finalizers run before rltool hears that it may end the process


def serve(connection: socket.socket, source: str, name: str) -> None:
    def send(reply: dict[str, Any]) -> None:
        connection.sendall(f"{json.dumps(reply)}\n".encode())

    with connection.makefile("rb") as lines:
        request = json.loads(lines.readline() or "null")
        if request is None:  # the episode has been called off
            return
        try:
            factory = load_factory(source, name)
            seed_generators(request["seed"])
            episode = Episode(factory)
            start = episode.reset(request["row"])
        except BaseException as error:
            send(failure(error))
            return
        window = Window(episode.instance, episode.finish) if request["inspected"] else None
        send({**start, "address": window.address if window else ""})
        while True:
            if window and connection not in wait([connection, window.listener]):
                window.serve_one()
                continue
            line = lines.readline()
            if not line:
                return
            send(episode.answer(json.loads(line)))
