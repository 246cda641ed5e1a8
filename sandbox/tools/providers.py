"""From the entries of `World(tools=...)` to tools."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol, runtime_checkable

from sandbox.core.tool import Tool
from sandbox.tools.functions import FunctionTool


@runtime_checkable
class ToolProvider(Protocol):
    """A source of tools that are not plain functions."""

    def provide_tools(self) -> Iterable[Tool]:
        """Raises InputError if they cannot be described."""


def load_tools(entries: Iterable[Any]) -> Iterator[Tool]:
    for entry in entries:
        if isinstance(entry, ToolProvider):
            yield from entry.provide_tools()
        else:
            yield FunctionTool(entry)
