# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "camel-ai==0.2.90",
#     "mcp==1.30.0",
#     "openai==3.76.1",
# ]
# ///
"""CAMEL's ChatAgent, for the `lines:` protocol. This CAMEL cannot be imported beside mcp 2, hence the pin."""

import json

from camel.agents import ChatAgent
from camel.messages import OpenAIMessage
from camel.models import OpenAICompatibleModel
from camel.toolkits import FunctionTool
from camel.utils import BaseTokenCounter
from common import calculator, serve
from openai import AsyncOpenAI, OpenAI
from pydantic import ValidationError

# Shared, because each new client builds an SSL context. CAMEL wants both kinds, but astep() uses only one.
CLIENT = AsyncOpenAI(api_key="set per episode")
SYNC_CLIENT = OpenAI(api_key="unused")
TOOL = FunctionTool(calculator)


class ByteCounter(BaseTokenCounter):
    """Stands in for the default counter, which downloads a tiktoken encoding."""

    def count_tokens_from_messages(self, messages: list[OpenAIMessage]) -> int:
        return len(self.encode(str(messages)))

    def encode(self, text: str) -> list[int]:
        return list(text.encode())

    def decode(self, token_ids: list[int]) -> str:
        return bytes(token_ids).decode(errors="ignore")


async def solve(question: str, base_url: str, api_key: str) -> str:
    model = OpenAICompatibleModel(
        "policy",
        token_counter=ByteCounter(),
        client=SYNC_CLIENT,
        async_client=CLIENT.with_options(base_url=base_url, api_key=api_key),
    )
    # rltool limits an episode's length and time, so CAMEL need neither summarise nor time out.
    agent = ChatAgent(model=model, tools=[TOOL], token_limit=10**9, summarize_threshold=None, step_timeout=None)
    try:
        response = await agent.astep(question)
    except (json.JSONDecodeError, ValidationError):  # CAMEL raises on arguments that are not a JSON object.
        return ""
    return response.msgs[0].content if response.msgs else ""


if __name__ == "__main__":
    serve(solve)
