# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "langchain==1.7.1",
#     "langchain-openai==1.8.11",
#     "langgraph==1.3.6",
#     "openai==3.76.1",
# ]
# ///
"""LangChain's tool-calling agent, which runs on LangGraph, for the `lines:` protocol."""

from common import calculator, serve
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_openai import ChatOpenAI
from openai import DefaultAsyncHttpxClient
from pydantic import ValidationError

HTTP = DefaultAsyncHttpxClient()  # One connection pool for all episodes.
TOOLS = [tool(calculator)]


async def solve(question: str, base_url: str, api_key: str) -> str:
    model = ChatOpenAI(
        model="policy", base_url=base_url, api_key=api_key, http_async_client=HTTP, use_responses_api=False
    )
    # The graph loops until the model answers or rltool's turn limit ends the episode.
    agent = create_agent(model, TOOLS)
    try:
        state = await agent.ainvoke({"messages": [{"role": "user", "content": question}]})
    except ValidationError:  # LangChain raises on arguments that are JSON but not an object.
        return ""
    return state["messages"][-1].text


if __name__ == "__main__":
    serve(solve)
