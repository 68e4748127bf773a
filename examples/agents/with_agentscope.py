# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "agentscope==2.0.11",
#     "openai==3.76.1",
# ]
# ///
"""AgentScope's ReAct agent, for the `lines:` protocol."""

from agentscope.agent import Agent, InjectionConfig
from agentscope.credential import OpenAICredential
from agentscope.message import UserMsg
from agentscope.model import OpenAIChatModel
from agentscope.permission import PermissionBehavior, PermissionDecision
from agentscope.tool import FunctionTool, Toolkit
from common import calculator, serve
from openai import DefaultAsyncHttpxClient

HTTP = DefaultAsyncHttpxClient()  # Shared, because each new client builds an SSL context.
# Without a permission, the agent stops at each call to ask a person.
TOOL = FunctionTool(calculator, permission=PermissionDecision(behavior=PermissionBehavior.ALLOW, message="Harmless."))


async def solve(question: str, base_url: str, api_key: str) -> str:
    credential = OpenAICredential(api_key=api_key, base_url=base_url)
    agent = Agent(
        name="assistant",
        system_prompt="",
        model=OpenAIChatModel(credential, "policy", client_kwargs={"http_client": HTTP}),
        toolkit=Toolkit(tools=[TOOL]),
        # The default adds the time of day to the prompt, so no two episodes would share one.
        injection_config=InjectionConfig(inject_runtime_state=False),
    )
    reply = await agent.reply(UserMsg(name="user", content=question))
    return reply.get_text_content() or ""


if __name__ == "__main__":
    serve(solve)
