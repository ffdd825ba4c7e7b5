"""A small real MCP server, on the standard streams or with a given transport and port."""

import os
import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("notes")


@server.tool()
def look(path: str) -> str:
    """Says what a file holds, and how long this server's token is."""
    text = Path(path).read_text() if Path(path).exists() else "nothing"
    return f"saw {text} with {len(os.environ.get('NOTES_TOKEN', ''))}"


@server.tool()
def header(context: Context) -> str:
    """Says how long the request's Authorization header is."""
    return f"header of {len(context.request_context.request.headers['authorization'])}"


@server.tool()
def erase() -> str:
    """Is denied by the owner."""
    return "erased"


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run(sys.argv[1], port=int(sys.argv[2]))
    else:
        server.run()
