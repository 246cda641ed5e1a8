"""The wallet as an MCP server."""

import os
import sqlite3
import sys
import uuid

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("wallet")


@server.tool()
def get_account(account: str) -> dict[str, int]:
    """Look an account up."""
    with sqlite3.connect(os.environ["DATABASE_PATH"]) as db:
        found = db.execute("SELECT balance FROM account WHERE id = ?", [account]).fetchone()
    if not found:
        raise ToolError("No such account.")
    return {"balance": found[0]}


@server.tool()
def pay(account: str, cents: int) -> str:
    """Pay out of an account."""
    if cents == 13:
        print("unlucky", file=sys.stderr, flush=True)
        os._exit(1)
    with sqlite3.connect(os.environ["DATABASE_PATH"]) as db:
        row = str(uuid.uuid4()), account, cents
        db.execute("INSERT INTO payment (id, account, cents) VALUES (?, ?, ?)", row)
    return "paid"


if sys.argv[1:]:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()
