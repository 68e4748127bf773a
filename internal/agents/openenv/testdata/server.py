"""Serves small environments with the real openenv package, each under a path of its own, and prints the port."""

# ruff: noqa: ANN001, ANN003, ANN201, ANN202, ANN204, ANN206

import random
import socket

import uvicorn
from fastapi import FastAPI
from fastmcp import FastMCP
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app
from openenv.core.env_server.mcp_environment import MCPEnvironment
from openenv.core.env_server.mcp_types import CallToolAction, CallToolObservation
from pydantic import field_validator


class Guess(Action):
    number: int

    @field_validator("number")
    @classmethod
    def is_not_thirteen(cls, number):
        if number == 13:  # the server cannot write this error as JSON, and hangs up
            raise ValueError("unlucky")
        return number


class Hint(Observation):
    hint: str


class Guessing(Environment):
    state = State()

    def reset(self, seed=None, top=9):
        self.secret = random.Random(seed).randint(1, top)
        return Hint(hint=f"Guess from 1 to {top}.", metadata={"secret": self.secret})

    def step(self, action):
        if action.number < 0:
            raise ValueError("no negative numbers")
        if action.number == self.secret:
            return Hint(hint="Right.", reward=True, done=True)
        return Hint(hint="Higher." if action.number < self.secret else "Lower.", reward=-0.25)


class Counting(MCPEnvironment):
    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()

    def __init__(self):
        self.total = 0
        tools = FastMCP("counting")

        @tools.tool
        def add(amount: int) -> int:
            """Adds to the total."""
            self.total += amount
            return self.total

        super().__init__(tools)

    def reset(self, seed=None, **row):
        return Observation(metadata={"task": "Count to 4."})

    async def step_async(self, action, **options):
        observation = await super().step_async(action, **options)
        observation.done = self.total >= 4
        observation.reward = float(self.total == 4)
        return observation

    def _step_impl(self, action, **options):
        raise NotImplementedError


app = FastAPI()
app.mount("/guessing", create_fastapi_app(Guessing, Guess, Hint))
app.mount("/counting", create_fastapi_app(Counting, CallToolAction, CallToolObservation, max_concurrent_envs=4))
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning", ws_ping_interval=0.5, ws_ping_timeout=3)).run([listener])
