# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "a2a-sdk==1.4.1",
# ]
# ///
"""Asks an agent, such as that of `rltool serve --a2a`, through the official A2A SDK. Its key is in $A2A_API_KEY."""

import argparse
import asyncio
import os
import uuid

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import Role, SendMessageRequest


async def converse(url: str, questions: list[str]) -> None:
    key = os.environ.get("A2A_API_KEY")
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=300) as http:
        client = await create_client(url, ClientConfig(httpx_client=http))
        conversation = str(uuid.uuid4())
        for question in questions:
            message = new_text_message(question, context_id=conversation, role=Role.ROLE_USER)
            async for response in client.send_message(SendMessageRequest(message=message)):
                print(get_stream_response_text(response))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("questions", nargs="+", help="asked in turn, within one conversation")
    arguments = parser.parse_args()
    asyncio.run(converse(arguments.url, arguments.questions))
