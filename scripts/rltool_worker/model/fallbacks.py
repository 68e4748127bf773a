"""Rewrites a conversation for a chat template that knows no tools or no system prompt, or that needs ids."""

import json
from functools import partial
from typing import Any

from .thinking import thinking_of

Message = dict[str, Any]

as_json = partial(json.dumps, ensure_ascii=False)

TOOLS_PROMPT = """You can call these tools:
<tools>
{tools}
</tools>
To call one, write its name and arguments as JSON:
<tool_call>
{{"name": "NAME", "arguments": {{...}}}}
</tool_call>"""


def prompt_for_tools(messages: list[Message], tools: list[Message]) -> list[Message]:
    """Writes tools, calls and results as Hermes-style text, for a template that knows none of them."""
    plain: list[Message] = []
    previous_role = None
    for message in messages:
        calls = [f"<tool_call>\n{as_json(call['function'])}\n</tool_call>" for call in message.get("tool_calls", [])]
        role = message["role"]
        content = "\n".join(filter(None, [message["content"], *calls]))
        if role == "tool":
            role = "user"
            content = f"<tool_response>\n{content}\n</tool_response>"
            if previous_role == "tool":  # results in a row make one message
                content = plain.pop()["content"] + "\n" + content
        previous_role = message["role"]
        plain.append({"role": role, "content": content, **thinking_of(message)})
    if tools:
        system = ""
        if plain[0]["role"] == "system":
            system = plain.pop(0)["content"] + "\n\n"
        offer = TOOLS_PROMPT.format(tools="\n".join(map(as_json, tools)))
        plain.insert(0, {"role": "system", "content": system + offer})
    return plain


def fold_system_prompt(messages: list[Message]) -> list[Message]:
    """Puts the system prompt at the start of the user's first turn."""
    if messages[0]["role"] != "system":
        return messages
    system, *rest = messages
    parts = [system["content"]]
    if rest and rest[0]["role"] == "user":
        parts.append(rest.pop(0)["content"])
    return [{"role": "user", "content": "\n\n".join(parts)}, *rest]


def with_call_ids(messages: list[Message]) -> list[Message]:
    """Pairs calls and results that have no ids in their order. Gemma 4's template names a result by its id."""
    paired = []
    unanswered: list[str] = []
    for i, message in enumerate(messages):
        if message.get("tool_calls"):
            calls = [call | {"id": call.get("id") or f"call_{i}_{j}"} for j, call in enumerate(message["tool_calls"])]
            unanswered = [call["id"] for call in calls]
            message = message | {"tool_calls": calls}
        elif message["role"] == "tool" and not message.get("tool_call_id") and unanswered:
            message = message | {"tool_call_id": unanswered.pop(0)}
        paired.append(message)
    return paired
