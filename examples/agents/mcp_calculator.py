# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "mcp==2.4.1",
# ]
# ///
"""The calculator as an MCP server, on stdio or, with `--http PORT`, on streamable HTTP."""

import argparse

import common
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("calculator", log_level="WARNING")


@server.tool(structured_output=False, annotations=ToolAnnotations(read_only_hint=True))
def calculator(expression: str) -> str:
    """Evaluate an arithmetic expression exactly."""
    result = common.calculator(expression)
    if result.startswith("Error: "):
        raise ToolError(result.removeprefix("Error: "))
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--http", type=int, metavar="PORT", help="serve at http://127.0.0.1:PORT/mcp")
    port = parser.parse_args().http
    if port is None:
        server.run()
    else:
        server.run("streamable-http", host="127.0.0.1", port=port)
