"""Turns a group into the keyword arguments that TRL's GRPOTrainer gives a reward function."""

from __future__ import annotations

import copy
import json
from types import SimpleNamespace
from typing import Any


def as_text(request: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments of TRL's standard format."""
    problem = request["problem"]
    episodes = request["episodes"]
    prompt = "\n".join(filter(None, [problem["question"], problem.get("prefill")]))
    completions = [continuation(episode["output"], problem.get("prefill", "")) for episode in episodes]
    return {**common_arguments(request), "prompts": [prompt] * len(episodes), "completions": completions}


def as_messages(request: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments of TRL's conversational format."""
    prompt = list(request["prompt"])
    episodes = request["episodes"]
    completions = [[trl_message(message) for message in episode["messages"]] for episode in episodes]
    prefill = request["problem"].get("prefill")
    if prefill:
        prompt.append({"role": "assistant", "content": prefill})
        for messages in completions:
            messages[0]["content"] = continuation(messages[0]["content"], prefill)
    return {
        **common_arguments(request),
        "prompts": [copy.deepcopy(prompt) for _ in episodes],
        "completions": completions,
    }


def continuation(reply: str, prefill: str) -> str:
    """To TRL a prefill belongs to the prompt. A chat server is given it without its trailing space."""
    for start in (prefill, prefill.rstrip()):
        if reply.startswith(start):
            return reply[len(start) :]
    return reply


def common_arguments(request: dict[str, Any]) -> dict[str, Any]:
    """Returns what both formats have: each column of the problem, once for each episode, and TRL's extras."""
    problem = request["problem"]
    episodes = request["episodes"]
    gold = problem["gold"]
    row = {
        "id": problem["id"],
        "question": problem["question"],
        "ground_truth": gold,
        "answer": gold,
        "solution": problem.get("solution", gold),
        **problem.get("columns", {}),
    }
    if request.get("gold_column"):
        row[request["gold_column"]] = gold
    instances = {"environments": list(request["environments"])} if request.get("environments") else {}
    return {
        # A function may change what it is given, and may be called on the same group again.
        **{name: [copy.deepcopy(value) for _ in episodes] for name, value in row.items()},
        **instances,
        "completion_ids": [list(episode["token_ids"]) for episode in episodes],
        # There is one such process, so a function that logs only from the first always does.
        "trainer_state": SimpleNamespace(
            **request["trainer_state"], is_world_process_zero=True, is_local_process_zero=True
        ),
        "log_extra": lambda *_, **__: None,
    }


def trl_message(message: dict[str, Any]) -> dict[str, Any]:
    calls = [
        {"type": "function", "function": {"name": call["name"], "arguments": json.loads(call["arguments"])}}
        for call in message.get("tool_calls", [])
        if not call.get("malformed")
    ]
    converted = {"role": message["role"], "content": message["content"]}
    if calls:
        converted["tool_calls"] = calls
    return converted
