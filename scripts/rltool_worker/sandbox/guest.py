"""What runs in the sandbox: it takes on its limits, says that it is ready, and does one job."""

from __future__ import annotations

import ast
import os
import random
import resource
import sys
import traceback
import types
from typing import Any, NoReturn

from rltool_worker.sandbox import judge, solution
from rltool_worker.sandbox.channel import Channel

OPEN_FILES = 64
FILE_NAME = "<code>"


def main(settings: dict[str, Any]) -> NoReturn:
    limits = settings["limits"]
    channel = Channel()
    resource.setrlimit(resource.RLIMIT_CPU, (limits["cpu_seconds"], limits["cpu_seconds"] + 1))
    for kind, most in [
        (resource.RLIMIT_AS, limits["memory_bytes"]),
        (resource.RLIMIT_FSIZE, limits["file_bytes"]),
        (resource.RLIMIT_NOFILE, OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ]:
        resource.setrlimit(kind, (most, most))
    sys.argv = [FILE_NAME]
    channel.send("ready")
    job = channel.receive()
    if job["role"] == "script":
        channel.send({"error": run_script(job["code"])})
    else:
        random.seed(0)  # so that a reply gets the same score each time
        serve = judge.serve if job["role"] == "judge" else solution.serve
        serve(channel, job)
    os._exit(0)


def run_script(code: str) -> str:
    """Runs code, and prints the value of its last expression as a notebook would. Returns its error, or ""."""
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.path.append(os.getcwd())
    try:
        tree = ast.parse(code, FILE_NAME)
        last = tree.body[-1] if tree.body else None
        if isinstance(last, ast.Expr):
            tree.body.pop()
        exec(compile(tree, FILE_NAME, "exec", dont_inherit=True), vars(module))
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), FILE_NAME, "eval"), vars(module))
            if value is not None:
                print(repr(value))
        wait_for_threads()
    except SystemExit as stop:
        return f"SystemExit: {stop.code}" if stop.code else ""
    except BaseException as error:
        return describe(error)
    return ""


def wait_for_threads() -> None:
    """Python does this before it exits."""
    if threading := sys.modules.get("threading"):
        threading._shutdown()


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}".removesuffix(": ")[:300]
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILE_NAME]
    return f"{text} (line {lines[-1]})" if lines else text
