"""The echo agent as an MCP server on the SDK's defaults: on this port, or with none on stdio."""

import sys

import uvicorn
from mcp.server import MCPServer

server = MCPServer("echo", log_level="ERROR")


@server.tool()
async def say(text: str) -> str:
    """Say it back."""
    return text


if __name__ == "__main__":
    if sys.argv[1:]:
        app = server.streamable_http_app()
        uvicorn.run(app, port=int(sys.argv[1]), log_level="error", timeout_keep_alive=75)
    else:
        server.run()
