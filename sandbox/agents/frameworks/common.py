"""What the adapters share."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_core import to_json

from sandbox.agents.relay import Relay
from sandbox.core.agent import Agent, Reply, Tools
from sandbox.errors import Outage


def relayed(work: Callable[[str, Relay], Awaitable[Any]]) -> Agent:
    """An agent from a function that runs the framework, and returns its final output."""

    async def agent(task: str, tools: Tools) -> Reply:
        with Relay(tools) as relay:
            output = await relay.supervise(work(task, relay))
        if output is None or isinstance(output, str):
            return Reply(output or "")
        if isinstance(output, Reply):
            return output
        return Reply(to_json(output, fallback=str).decode())

    return agent


def raise_if_down(error: Exception, *account_errors: type[Exception]) -> None:
    """A provider that refuses the request itself, as too long or malformed, is not down. Some
    refuse a key or a spent account with the same status, which only the error's type tells."""
    status = getattr(error, "status_code", None)
    if status not in (400, 413, 422) or isinstance(error, account_errors):
        raise Outage(f"{type(error).__name__}: {str(error)[:2000]}") from error
