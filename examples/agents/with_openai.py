# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "openai==3.76.1",
# ]
# ///
"""A tool loop on the plain openai package, for the `cmd:` protocol."""

import json
import sys

from common import calculator
from openai import APIError, OpenAI
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageParam

MAX_TURNS = 20
TOOL: ChatCompletionFunctionToolParam = {
    "type": "function",
    "function": {
        "name": "calculator",
        "description": calculator.__doc__,
        "parameters": {"type": "object", "properties": {"expression": {"type": "string"}}, "required": ["expression"]},
    },
}


def run_tool(name: str, arguments: str) -> str:
    if name != "calculator":
        return f"Error: there is no tool named {name}"
    try:
        return calculator(json.loads(arguments)["expression"])
    except (ValueError, KeyError, TypeError):
        return 'Error: the arguments must be {"expression": "..."}'


def solve(question: str) -> str:
    client = OpenAI()  # Reads OPENAI_BASE_URL and OPENAI_API_KEY.
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": question}]
    for _ in range(MAX_TURNS):
        message = client.chat.completions.create(model="policy", messages=messages, tools=[TOOL]).choices[0].message
        if not message.tool_calls:
            return message.content or ""
        messages.append(message.to_dict())
        for call in message.tool_calls:
            result = run_tool(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return ""


if __name__ == "__main__":
    try:
        print(solve(sys.stdin.read().strip()))
    except APIError as error:
        sys.exit(str(error))
