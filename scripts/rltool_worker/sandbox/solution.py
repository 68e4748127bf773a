"""Loads a reply's code, and does with it what the tests ask. Nothing that this process says is trusted."""

from __future__ import annotations
import __future__

import ast
import contextlib
import operator
import re
import sys
import textwrap
import types
from collections.abc import Callable
from typing import Any

from rltool_worker.sandbox.channel import Channel
from rltool_worker.sandbox.values import decode, encode

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
MOST_FAULTS = 100

OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": lambda function, arguments, keywords: (function(*arguments, **keywords), arguments),
    "getattr": getattr,
    "setattr": setattr,
    "getitem": operator.getitem,
    "setitem": operator.setitem,
    "iter": iter,
    "next": next,
    "len": len,
    "bool": bool,
    "str": str,
}


def serve(channel: Channel, job: dict[str, Any]) -> None:
    module = sys.modules["solution"] = types.ModuleType("solution")
    load(job["starter"], vars(module))
    for block in job["blocks"]:
        load(completed(block, job["starter"], job["function"]), vars(module))
    objects: list[Any] = [module]
    numbers: dict[int, int] = {}

    def number_of(value: Any) -> int:
        if id(value) not in numbers:
            numbers[id(value)] = len(objects)
            objects.append(value)
        return numbers[id(value)]

    while True:
        operation, *operands = decode(channel.receive()["ask"], objects.__getitem__)
        try:
            channel.send({"value": encode(OPERATIONS[operation](*operands), number_of)})
        except Exception as error:
            built_in = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
            channel.send({"raised": built_in.__name__, "message": str(error)[:300]})


def completed(block: str, starter: str, function: str) -> str:
    """Puts the starter before a block that is only the body of its last function."""
    defines_it = re.search(rf"^\s*def {re.escape(function)}\b", block, re.MULTILINE)
    if starter and not defines_it and re.search(r"\b(return|yield)\b", block) and not is_whole_code(block):
        # The reply may have lost the indent of its first line, or have none at all.
        for body in [block, "    " + block, textwrap.indent(block, "    ")]:
            code = starter.rstrip() + "\n" + body
            if body.lstrip("\n")[:1].isspace() and is_whole_code(code):
                return code
        if block.lstrip("\n")[:1].isspace():  # with prose after it
            return starter.rstrip() + "\n" + block
    return textwrap.dedent(block) if block[:1].isspace() else block


def is_whole_code(code: str) -> bool:
    try:
        compile(code, "<reply>", "exec")
    except (SyntaxError, ValueError):
        return False
    return True


def load(code: str, names: dict[str, Any]) -> None:
    """Runs a block's statements one by one, since an example of use that fails says nothing of the function."""
    statements = parse(code)
    last_definition = max((i for i, s in enumerate(statements) if isinstance(s, DEFINITIONS)), default=-1)
    flags = 0
    for i, statement in enumerate(statements):
        if i > last_definition and is_example(statement):
            continue
        with contextlib.suppress(Exception, SystemExit):
            compiled = compile(ast.Module([statement], []), "<reply>", "exec", flags, dont_inherit=True)
            flags |= compiled.co_flags & __future__.annotations.compiler_flag
            exec(compiled, names)


def is_example(statement: ast.stmt) -> bool:
    """True of a statement that prints, asserts or asks for input. One that fills a table is none."""
    return any(
        isinstance(node, ast.Assert) or (isinstance(node, ast.Name) and node.id in ("print", "input"))
        for node in ast.walk(statement)
    )


def parse(code: str) -> list[ast.stmt]:
    """Leaves out whatever is not Python, such as prose. A function with a syntax error goes as a whole."""
    lines = code.split("\n")
    for _ in range(MOST_FAULTS):
        try:
            return ast.parse("\n".join(lines)).body
        except SyntaxError as error:
            fault = min(error.lineno or 1, len(lines)) - 1
        except ValueError:  # a null byte
            break
        starts = [i for i, line in enumerate(lines) if re.match(r"[^\s#]", line)]
        start = max((i for i in starts if i <= fault), default=0)
        end = min((i for i in starts if i > fault), default=len(lines))
        del lines[start:end]
    return []
