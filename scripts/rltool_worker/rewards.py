"""Runs a TRL reward function on one group at a time. Run as: rewards FILE FUNCTION."""

import asyncio
import importlib.util
import inspect
import json
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from .parent import Parent


def load(path: Path, name: str) -> Callable[..., Any]:
    spec = importlib.util.spec_from_file_location("rltool_user_reward", path)
    if spec is None or spec.loader is None:
        sys.exit(f"{path} is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))  # for the modules beside it
    spec.loader.exec_module(module)
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        choices = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        sys.exit(f"{path} has no function {name!r}; choose from: {', '.join(choices)}")
    return function


def reads_messages(function: Callable[..., Any]) -> bool:
    """TRL passes text or messages, as the data has it. Here the function decides, by whether it names their keys."""
    if not inspect.isfunction(function):
        return True
    seen: set[CodeType] = set()

    def constants(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
        if code in seen:
            return
        seen.add(code)
        for constant in code.co_consts:
            yield from constants(constant, scope) if isinstance(constant, CodeType) else [constant]
        for name in code.co_names:
            if inspect.isfunction(helper := scope.get(name)) and helper.__globals__ is scope:
                yield from constants(helper.__code__, scope)

    function = inspect.unwrap(function)
    return any(constant in ("content", "role") for constant in constants(function.__code__, function.__globals__))


def arguments(request: dict[str, Any], as_messages: bool) -> dict[str, Any]:
    problem, episodes = request["problem"], request["episodes"]
    gold = problem["gold"]
    row = {"id": problem["id"], "question": problem["question"], "ground_truth": gold, "answer": gold}
    row |= {"solution": problem.get("solution", gold), **problem.get("columns", {})}
    return {name: [value] * len(episodes) for name, value in row.items()} | {
        "prompts": [request["prompt"] if as_messages else problem["question"]] * len(episodes),
        "completions": [[as_trl(m) for m in e["messages"]] if as_messages else e["output"] for e in episodes],
        "completion_ids": [e["token_ids"] for e in episodes],
        "trainer_state": None,
        "log_extra": lambda *_, **__: None,
        "log_metric": lambda *_, **__: None,
    }


def as_trl(message: dict[str, Any]) -> dict[str, Any]:
    calls = [
        {"type": "function", "function": {"name": call["name"], "arguments": json.loads(call["arguments"])}}
        for call in message.get("tool_calls", [])
        if not call.get("malformed")
    ]
    return {"role": message["role"], "content": message["content"], **({"tool_calls": calls} if calls else {})}


def score(function: Callable[..., Any], keywords: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        keywords = {name: value for name, value in keywords.items() if name in parameters}
    result = function(**keywords)
    if inspect.iscoroutine(result):
        result = asyncio.run(result)
    if result is None or isinstance(result, int | float | str):
        return {"error": f"it returned {result!r}, and must return a list with a number for each completion"}
    scores = [0.0 if value is None else float(value) for value in result]  # to TRL, None is "does not apply"
    if not all(map(math.isfinite, scores)):
        return {"error": f"it returned NaN or infinity: {scores}"}
    return {"scores": scores}


def main() -> None:
    parent = Parent()
    function = load(Path(sys.argv[1]), sys.argv[2])
    as_messages = reads_messages(function)
    parent.send(ready=True)
    for line in sys.stdin:
        parent.send(**score(function, arguments(json.loads(line), as_messages)))


if __name__ == "__main__":
    main()
