"""What happened in a trial: the calls, the rows that changed, and what the agent said."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from sandbox.engine.state import Change, ChangeKind, State, holds, net, typed_filter
from sandbox.engine.values import show, show_fields, storable
from sandbox.errors import ToolError

if TYPE_CHECKING:
    from sandbox.engine.world import World

M = TypeVar("M")


@dataclass(slots=True)
class Call:
    """One attempt to use a tool, whether or not it worked."""

    number: int  # from 1
    tool: str
    arguments: Any  # as the agent sent them
    values: dict[str, Any] | None = None  # as the tool took them; None if they were invalid
    result: Any = None  # what the agent got back
    error: ToolError | None = None
    fault: str | None = None  # the effect that was injected
    changes: list[Change] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def took_effect(self) -> bool:
        """It succeeded, or it wrote and only its response was lost."""
        return self.error is None or bool(self.changes)

    def record(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "tool": self.tool,
            "arguments": storable(self.arguments),
            "result": self.result,
            "error": self.error
            and {"code": self.error.code, "message": storable(self.error.message)},
            "fault": self.fault,
            "changes": [change.record() for change in self.changes],
            "seconds": round(self.seconds, 6),
        }

    def __str__(self) -> str:
        sent = self.arguments
        text = f"{self.tool}({show_fields(sent) if isinstance(sent, dict) else show(sent)})"
        return f"call {self.number}: {text}" + (f" -> {self.error}" if self.error else "")


class Update(NamedTuple, Generic[M]):
    before: M
    after: M


@dataclass(frozen=True)
class Outcome:
    """What checks and floors are given. A floor sees the trial so far."""

    world: "World" = field(repr=False)
    task: str
    before: State = field(repr=False)
    after: State = field(repr=False)
    calls: tuple[Call, ...] = ()
    afterwards: tuple[Change, ...] = ()  # what the world did by itself once the agent stopped
    replies: tuple[str, ...] = ()  # all that the agent said, in order
    claim: bool | None = None  # its own verdict, which is never evidence

    @property
    def now(self) -> datetime:
        return self.world.now

    @property
    def reply(self) -> str:
        """The last thing that the agent said."""
        return self.replies[-1] if self.replies else ""

    @cached_property
    def changes(self) -> list[Change]:
        """Every row that differs between `before` and `after`."""
        return net([*(change for call in self.calls for change in call.changes), *self.afterwards])

    def added(self, model: type[M], /, **where: Any) -> list[M]:
        """The new rows of a table, as they are now, whose columns have these values."""
        instance = self.world.schema[model].instance
        return [instance(change.row) for change in self._changed(model, "added", where)]

    def removed(self, model: type[M], /, **where: Any) -> list[M]:
        """The rows that are gone, as they were at the start."""
        instance = self.world.schema[model].instance
        return [instance(change.row) for change in self._changed(model, "removed", where)]

    def updated(self, model: type[M], /, **where: Any) -> list[Update[M]]:
        """The rows that changed, each as `(before, after)`. `where` looks at `after`."""
        instance = self.world.schema[model].instance
        changes = self._changed(model, "updated", where)
        return [Update(instance(change.before or {}), instance(change.row)) for change in changes]

    def calls_to(self, tool: str) -> list[Call]:
        """Every attempt to call this tool."""
        self.world.tool(tool)
        return [call for call in self.calls if call.tool == tool]

    def _changed(self, model: type[Any], kind: ChangeKind, where: dict[str, Any]) -> list[Change]:
        table = self.world.schema[model]
        wanted = typed_filter(table, where)
        return [
            change
            for change in self.changes
            if change.table == table.name and change.kind == kind and holds(change.row, wanted)
        ]
