"""A stdio MCP server that reports what it was given."""

import os
import sys

from mcp.server import MCPServer

server = MCPServer("looking", log_level="ERROR")


@server.tool()
def look() -> dict[str, object]:
    """Its own arguments, environment and parent."""
    given = dict(os.environ)
    given.pop("LC_CTYPE", None)  # Python's own
    return {"arguments": sys.argv[1:], "env": given, "pid": os.getpid(), "parent": os.getppid()}


if __name__ == "__main__":
    server.run()
