# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "a2a-sdk[http-server]==1.4.1",
#     "uvicorn==0.58.0",
# ]
# ///
"""A storekeeper on the official A2A SDK. It knows three prices, and asks for the part if a message names none."""

import argparse
import socket

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette

CENTS = {"bolt": 7, "hinge": 240, "washer": 3}


class Storekeeper(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = context.current_task
        if task is None:
            task = new_task_from_user_message(context.message)
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        question = context.get_user_input().lower()
        if prices := [f"A {part} costs {cents} cents." for part, cents in CENTS.items() if part in question]:
            await updater.add_artifact([new_text_part(" ".join(prices))])
            await updater.complete()
        elif context.current_task is None:
            await updater.requires_input(updater.new_agent_message([new_text_part("Which part?")]))
        else:
            await updater.reject(updater.new_agent_message([new_text_part("We do not stock that.")]))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def application(url: str) -> Starlette:
    card = AgentCard(
        name="Storekeeper",
        description="Knows the price of each part in the store.",
        version="1.0.0",
        supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
        capabilities=AgentCapabilities(),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="price", name="Price", description="Name a part to get its price.", tags=["prices"])],
    )
    handler = DefaultRequestHandler(Storekeeper(), InMemoryTaskStore(), card)
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9000, help="0 takes a free one")
    listener = socket.create_server(("127.0.0.1", parser.parse_args().port))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(url, flush=True)
    uvicorn.Server(uvicorn.Config(application(url), log_level="warning")).run([listener])
