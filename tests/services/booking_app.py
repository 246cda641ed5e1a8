"""A service whose arguments have many spellings. Run as a script, it is an MCP server."""

import os
import sqlite3
from datetime import time, timedelta
from decimal import Decimal
from enum import IntEnum
from uuid import UUID

from fastapi import FastAPI, Request
from pydantic import UUID4, BaseModel, Field

app = FastAPI()


class Priority(IntEnum):
    LOW = 1
    HIGH = 2


class Line(BaseModel):
    sku: str = "a"
    qty: int = 1
    price: Decimal = Decimal("9.50")
    note: str | None = None


class Guest(BaseModel, extra="allow"):
    adult: bool = True


class Booking(BaseModel):
    priority: Priority = Priority.LOW
    seats: int = Field(5, le=100)
    amount: Decimal = Decimal(0)
    code: str | int = ""
    at: time | None = None
    stay: timedelta | None = None
    room: UUID | None = None
    keys: list[UUID4] = []
    tags: set[str] = set()
    stops: list[str] = []
    lines: list[Line] = []
    extras: dict[str, Line] = {}
    guest: Guest | None = None
    floor: int | None = None


@app.patch("/quotes", operation_id="amend")
@app.post("/quotes", operation_id="quote")
def quote(booking: Booking) -> None:
    with sqlite3.connect(os.environ["DATABASE_PATH"]) as db:
        db.execute("SELECT * FROM booking")


@app.post("/bookings", operation_id="book")
async def book(booking: Booking, request: Request) -> None:
    with sqlite3.connect(os.environ["DATABASE_PATH"]) as db:
        db.execute("INSERT INTO booking (sent) VALUES (?)", [(await request.body()).decode()])


if __name__ == "__main__":
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("booking")
    server.tool()(quote)
    server.run()
