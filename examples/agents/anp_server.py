# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "anp[api]==1.0.7",
# ]
# ///
"""A warehouse on the ANP SDK, without authentication. Its description is at /ad.json."""

import argparse
import socket

import uvicorn
from anp.openanp import AgentConfig, anp_agent, interface
from fastapi import FastAPI

STOCK = {"bolt": 1200, "hinge": 7, "washer": 560}


@anp_agent(AgentConfig(name="Warehouse", did="did:wba:localhost:warehouse"))
class Warehouse:
    @interface
    async def count(self, part: str) -> int:
        """Says how many of a part are in stock."""
        if part not in STOCK:
            raise ValueError(f"the parts are {', '.join(STOCK)}")
        return STOCK[part]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9001, help="0 takes a free one")
    listener = socket.create_server(("127.0.0.1", parser.parse_args().port))
    app = FastAPI()
    app.include_router(Warehouse().router())
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/ad.json", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
