"""Turns a group into the keyword arguments that TRL's GRPOTrainer gives a reward function."""

from __future__ import annotations

import copy
import json
from typing import Any


def as_text(request: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments of TRL's standard format."""
    problem, episodes = request["problem"], request["episodes"]
    prompt = "\n".join(filter(None, [problem["question"], problem.get("prefill")]))
    completions = [continuation(e["output"], problem.get("prefill", "")) for e in episodes]
    return {**shared(request), "prompts": [prompt] * len(episodes), "completions": completions}


def as_messages(request: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments of TRL's conversational format."""
    prompt, episodes = list(request["prompt"]), request["episodes"]
    completions = [[message_of(m) for m in e["messages"]] for e in episodes]
    if prefill := request["problem"].get("prefill"):
        prompt.append({"role": "assistant", "content": prefill})
        for messages in completions:
            messages[0]["content"] = continuation(messages[0]["content"], prefill)
    return {**shared(request), "prompts": [copy.deepcopy(prompt) for _ in episodes], "completions": completions}


def continuation(reply: str, prefill: str) -> str:
    """To TRL a prefill belongs to the prompt. A chat server is given it without its trailing space."""
    for start in (prefill, prefill.rstrip()):
        if reply.startswith(start):
            return reply[len(start) :]
    return reply


def shared(request: dict[str, Any]) -> dict[str, Any]:
    problem, episodes = request["problem"], request["episodes"]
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
    return {
        # A function may change what it is given, and may be called on the same group again.
        **{name: [copy.deepcopy(value) for _ in episodes] for name, value in row.items()},
        "completion_ids": [list(e["token_ids"]) for e in episodes],
        "trainer_state": None,
        "log_extra": lambda *_, **__: None,
        "log_metric": lambda *_, **__: None,
    }


def message_of(message: dict[str, Any]) -> dict[str, Any]:
    calls = [
        {"type": "function", "function": {"name": call["name"], "arguments": json.loads(call["arguments"])}}
        for call in message.get("tool_calls", [])
        if not call.get("malformed")
    ]
    return {"role": message["role"], "content": message["content"], **({"tool_calls": calls} if calls else {})}
