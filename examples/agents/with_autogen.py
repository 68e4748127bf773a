# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "autogen-agentchat==0.7.5",
#     "autogen-ext[openai]==0.7.5",
#     "openai==3.76.1",
# ]
# ///
"""AutoGen's AssistantAgent, for the `lines:` protocol."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import TextMessage
from autogen_core.models import ModelInfo
from autogen_core.tools import FunctionTool
from autogen_ext.models.openai import OpenAIChatCompletionClient
from common import calculator, serve
from openai import DefaultAsyncHttpxClient

HTTP = DefaultAsyncHttpxClient()  # Shared, because each new client builds an SSL context.
TOOL = FunctionTool(calculator, description=calculator.__doc__)
MODEL_INFO = ModelInfo(
    family="unknown", function_calling=True, vision=False, json_output=False, structured_output=False
)


async def solve(question: str, base_url: str, api_key: str) -> str:
    model = OpenAIChatCompletionClient(
        model="policy",
        model_info=MODEL_INFO,
        base_url=base_url,
        api_key=api_key,
        http_client=HTTP,
        include_name_in_message=False,
    )
    agent = AssistantAgent("assistant", model, tools=[TOOL], system_message=None, max_tool_iterations=20)
    last = (await agent.run(task=question)).messages[-1]
    # Out of iterations, AutoGen ends on the tool's output, which is not the model's answer.
    return last.content if isinstance(last, TextMessage) else ""


if __name__ == "__main__":
    serve(solve)
