"""Calling a service's MCP tools, on the official SDK."""

import logging
import socket
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from typing import Any

from pydantic_core import from_json

from sandbox.core.tool import Tool
from sandbox.errors import InputError, ToolError
from sandbox.services.actions import Actions, require_known
from sandbox.services.backend import ServedDatabase
from sandbox.services.json_schema import resolved
from sandbox.services.process import START_SECONDS, Process
from sandbox.services.slow_jobs import SlowJobs
from sandbox.services.tool import ServiceTool

try:
    import anyio
    import httpx2
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, MCPError, types
    from mcp.client.streamable_http import streamable_http_client
    from mcp.server.stdio import stdio_server
except ImportError as missing:
    raise InputError(
        f"a service's MCP tools need the extra: pip install 'northwind-sandbox[mcp]' ({missing})"
    ) from None

# We report each failure ourselves, and with no handler Python would print the SDK's traceback too.
logging.getLogger("mcp.client").addHandler(logging.NullHandler())


class McpClient:
    """One session with one process. `path` is None for its standard input and output."""

    def __init__(self, process: Process, path: str | None, headers: Mapping[str, str]) -> None:
        self._open = ExitStack()
        self._portal = self._open.enter_context(start_blocking_portal())
        session = self._portal.wrap_async_context_manager(_session(process, path, headers))
        try:
            self._client: Client = self._open.enter_context(session)
        except Exception as error:  # the SDK passes on whatever its transport raised
            problem = process.error(f"the service does not speak MCP there ({_cause(error)})")
            process.stop()
            self._open.close()
            raise problem from None

    def tools(self) -> list[types.Tool]:
        page = self._portal.call(self._client.list_tools)
        found = list(page.tools)
        while cursor := page.next_cursor:
            page = self._portal.call(lambda: self._client.list_tools(cursor=cursor))
            found += page.tools
        return found

    def call(self, name: str, arguments: dict[str, Any], seconds: float) -> types.CallToolResult:
        async def call() -> types.CallToolResult:
            with anyio.fail_after(seconds):
                return await self._client.call_tool(name, arguments)

        return self._portal.call(call)

    def close(self) -> None:
        """Its process has been ended, which the SDK reports in many ways."""
        with suppress(Exception):
            self._open.close()


@asynccontextmanager
async def _session(process: Process, path: str | None, headers: Mapping[str, str]) -> Any:
    async with AsyncExitStack() as stack:
        if process.stdio:
            transport = _stdio_transport(process.stdio)
        else:
            http = httpx2.AsyncClient(headers=headers, trust_env=False, timeout=None, verify=False)
            url = httpx2.URL(scheme="http", host=process.host, port=process.port).join(path or "/")
            await stack.enter_async_context(http)
            transport = streamable_http_client(str(url), http_client=http)
        client = Client(transport, read_timeout_seconds=START_SECONDS, cache=None)
        yield await stack.enter_async_context(client)


@asynccontextmanager
async def _stdio_transport(stdio: socket.socket) -> AsyncIterator[Any]:
    """The messages are the same in both directions, so a server's transport serves."""
    reading = stdio.makefile("r", encoding="utf-8", errors="replace")
    writing = stdio.makefile("w", encoding="utf-8")
    async with stdio_server(anyio.wrap_file(reading), anyio.wrap_file(writing)) as streams:
        try:
            yield streams
        finally:
            with suppress(OSError):
                stdio.shutdown(socket.SHUT_RD)  # or the thread that reads would never end


class McpTools:
    """The tools that a service listed."""

    def __init__(
        self, listed: list[types.Tool], actions: Sequence[str], seconds: float, jobs: SlowJobs
    ) -> None:
        tools = [_McpTool(one, seconds, jobs) for one in listed]
        require_known(actions, [one.name for one in tools])
        self._tools = [one for one in tools if one.name not in actions]
        self.actions = Actions(one for one in tools if one.name in actions)

    def provide_tools(self) -> Iterable[Tool]:
        return self._tools


class _McpTool(ServiceTool):
    def __init__(self, listed: types.Tool, seconds: float, jobs: SlowJobs) -> None:
        written = listed.input_schema
        schema = resolved({key: written[key] for key in written if key != "$defs"}, written)
        super().__init__(listed.name, listed.description or "", schema, jobs)
        self._listed, self._seconds = listed, seconds

    @property
    def only_reads(self) -> bool:
        return bool(self._listed.annotations and self._listed.annotations.read_only_hint)

    def send(self, database: ServedDatabase, arguments: dict[str, Any]) -> Any:
        client: McpClient = database.service().client
        try:
            answer = client.call(self.name, arguments, self._seconds)
        except TimeoutError:
            raise database.give_up(
                f"the service did not answer within {self._seconds:g} s"
            ) from None
        except Exception as error:  # the SDK passes on whatever its transport raised
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                raise ToolError("invalid_arguments", error.message) from None
            raise database.give_up(f"the service broke off ({_cause(error)})") from None
        texts = [part.text for part in answer.content if isinstance(part, types.TextContent)]
        if answer.is_error:
            raise ToolError("tool_error", "\n".join(texts))
        if answer.structured_content is not None:
            return answer.structured_content
        values = list(map(_json_or_text, texts))
        return values[0] if len(values) == 1 else values or None


def _json_or_text(text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError:
        return text


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}".partition("\n")[0][:300]
