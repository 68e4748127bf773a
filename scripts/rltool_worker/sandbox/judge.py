"""Runs a problem's tests, in a process that holds none of the reply's code.

A name that the tests take from the solution is a Remote here. Calling it sends the arguments to the solution's
process, and brings back a copy of the result. So the expected values, the comparisons and the verdict all stay here.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib
from typing import Any

from rltool_worker.sandbox.channel import Channel
from rltool_worker.sandbox.values import decode, encode


class Solution:
    """The other process."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.remotes: dict[int, Remote] = {}
        self.numbers: dict[int, int] = {}

    def remote(self, number: int) -> Remote:
        if number not in self.remotes:
            self.remotes[number] = remote = Remote(self)
            self.numbers[id(remote)] = number
        return self.remotes[number]

    def number_of(self, value: Any) -> int:
        if id(value) not in self.numbers:
            # This is no fault of the reply's, and rltool ends the process at this message.
            self.channel.send({"unfit": f"they pass a {type(value).__name__} to the solution, and not data"})
        return self.numbers[id(value)]

    def ask(self, operation: str, *operands: Any) -> Any:
        self.channel.send({"ask": encode([operation, *operands], self.number_of)})
        answer = self.channel.receive()
        if "raised" not in answer:
            return decode(answer["value"], self.remote)
        error = getattr(builtins, answer["raised"])
        # A StopIteration from anything but next would end a loop of tests early.
        if not issubclass(error, Exception) or (error is StopIteration and operation != "next"):
            error = RuntimeError
        raise error(str(answer["message"]))


class Remote:
    """An object in the solution's process. It equals only itself, and has no order and no arithmetic."""

    __slots__ = ("solution__",)
    solution__: Solution

    def __init__(self, solution: Solution) -> None:
        object.__setattr__(self, "solution__", solution)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        result, afterwards = self.solution__.ask("call", self, arguments, keywords)
        for i, argument in enumerate(arguments):
            copy_changes(argument, afterwards[i])
        return result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self.solution__.ask("getattr", self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self.solution__.ask("setattr", self, name, value)

    def __getitem__(self, key: Any) -> Any:
        return self.solution__.ask("getitem", self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.solution__.ask("setitem", self, key, value)

    def __iter__(self) -> Any:
        return self.solution__.ask("iter", self)

    def __next__(self) -> Any:
        return self.solution__.ask("next", self)

    def __len__(self) -> Any:
        return self.solution__.ask("len", self)

    def __bool__(self) -> Any:
        return self.solution__.ask("bool", self)

    def __str__(self) -> Any:
        return self.solution__.ask("str", self)


def copy_changes(argument: Any, afterwards: Any) -> None:
    """Lets the tests see what a function did to its argument in place."""
    if isinstance(argument, list):
        argument[:] = afterwards
    elif isinstance(argument, (dict, set)):
        argument.clear()
        argument.update(afterwards)


def serve(channel: Channel, job: dict[str, Any]) -> None:
    names: dict[str, Any] = {"__name__": "tests"}
    try:
        tests = ast.parse(job["code"], "<tests>")
        exec(compile(with_body(job["starter"]), "<prompt>", "exec", dont_inherit=True), names)
        import_modules(tests, names)
    except Exception as error:
        channel.send({"unfit": f"{type(error).__name__}: {error}"})
        return
    module = Solution(channel).remote(0)
    try:
        for name in [job["function"]] if job["function"] else solution_names(tests, names):
            names[name] = getattr(module, name)
        exec(compile(tests, "<tests>", "exec", dont_inherit=True), names)
    except BaseException:
        channel.send({"passed": False})
    else:
        channel.send({"passed": True})


def with_body(starter: str) -> str:
    """The starter may end in a signature that has no docstring."""
    return starter.rstrip() + " pass" if starter.rstrip().endswith(":") else starter


def import_modules(tests: ast.Module, names: dict[str, Any]) -> None:
    """Runs the tests' imports, and those that they leave to the solution, as MBPP does for sys and math."""
    imports: list[ast.stmt] = [node for node in tests.body if isinstance(node, (ast.Import, ast.ImportFrom))]
    exec(compile(ast.Module(imports, []), "<tests>", "exec"), names)
    free = free_names(tests) - names.keys()
    for node in ast.walk(tests):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in free:
            with contextlib.suppress(ImportError):
                names[node.value.id] = importlib.import_module(node.value.id)


def solution_names(tests: ast.Module, known: dict[str, Any]) -> list[str]:
    """Returns what the tests use and nothing else defines. So a solution cannot replace their set, abs or math."""
    names = sorted(free_names(tests) - known.keys() - vars(builtins).keys())
    if names:
        return names
    # The function that they test has a built-in's name, such as sum.
    calls = [node.func for node in ast.walk(tests) if isinstance(node, ast.Call)]
    return [function.id for function in calls if isinstance(function, ast.Name)][:1]


def free_names(tree: ast.AST) -> set[str]:
    read: set[str] = set()
    bound: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.ExceptHandler)):
            bound.add(node.name or "")
    return read - bound
