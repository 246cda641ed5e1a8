"""From the entries of `World(tools=...)` to tools."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Protocol, cast, runtime_checkable

from sandbox.core.tool import Tool
from sandbox.tools.functions import FunctionTool, Refusals


@runtime_checkable
class ToolProvider(Protocol):
    """A source of tools that are not plain functions."""

    def provide_tools(self) -> Iterable[Tool]:
        """Raises InputError if they cannot be described."""


def renamed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function under another name, such as one that Python does not allow."""
    other: Any = partial(function)
    other.__name__, other.__doc__ = name, inspect.getdoc(function)
    return cast(Callable[..., Any], other)


def load_tools(entries: Iterable[Any], refusals: Refusals = ()) -> Iterator[Tool]:
    for entry in entries:
        if isinstance(entry, ToolProvider):
            yield from entry.provide_tools()
        else:
            yield FunctionTool(entry, refusals)
