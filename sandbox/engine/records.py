"""What a trial writes down: each call, and each row that changed. Reading them needs no world."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from sandbox.engine.values import jsonable, same, show, show_fields, storable
from sandbox.errors import ToolError

Row = dict[str, Any]
Key = tuple[Any, ...]
ChangeKind = Literal["added", "updated", "removed"]


@dataclass(frozen=True, slots=True)
class Change:
    """One row, before and after. `before` is None if it was added, `after` if it was removed."""

    table: str
    key: Row
    before: Row | None
    after: Row | None

    @property
    def kind(self) -> ChangeKind:
        return "added" if self.before is None else "removed" if self.after is None else "updated"

    @property
    def row(self) -> Row:
        """The row as it was last seen."""
        return self.after or self.before or {}

    @property
    def fields(self) -> list[str]:
        """The columns that an update changed."""
        before, after = self.before, self.after
        return [n for n in after if not same(before[n], after[n])] if before and after else []

    def record(self) -> dict[str, Any]:
        return {
            "table": self.table,
            "kind": self.kind,
            "key": jsonable(self.key),
            "before": jsonable(self.before),
            "after": jsonable(self.after),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Change":
        return cls(record["table"], record["key"], record["before"], record["after"])

    def __str__(self) -> str:
        if self.before and self.after:
            moves = (f"{n}: {show(self.before[n])} -> {show(self.after[n])}" for n in self.fields)
            return f"~ {self.table} {show_fields(self.key)}: {', '.join(moves)}"
        filled = {name: value for name, value in self.row.items() if value is not None}
        return f"{'+' if self.after else '-'} {self.table} {show_fields(filled)}"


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

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Call":
        error = record["error"] and ToolError(**record["error"])
        changes = [Change.from_record(change) for change in record["changes"]]
        fields: dict[str, Any] = record | {"error": error, "changes": changes}
        return cls(**fields)

    def __str__(self) -> str:
        sent = self.arguments
        text = f"{self.tool}({show_fields(sent) if isinstance(sent, dict) else show(sent)})"
        return f"call {self.number}: {text}" + (f" -> {self.error}" if self.error else "")


class Net:
    """What a growing series of changes comes to, row by row. Each change is looked at once."""

    def __init__(self) -> None:
        self._start: dict[tuple[str, Key], Row | None] = {}
        self._now: dict[tuple[str, Key], Change | None] = {}  # None if it is as it began

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            place = change.table, tuple(change.key.values())
            before = self._start.setdefault(place, change.before)
            if before is not change.before:
                change = Change(change.table, change.key, before, change.after)
            self._now[place] = None if same(before, change.after) else change

    @property
    def changes(self) -> list[Change]:
        return list(filter(None, self._now.values()))


def net(changes: Iterable[Change]) -> list[Change]:
    total = Net()
    total.add(changes)
    return total.changes


def net_changes(details: dict[str, Any]) -> list[Change]:
    """What a stored trial changed in all."""
    made = [change for call in details["calls"] for change in call["changes"]]
    return net(map(Change.from_record, [*made, *details["afterwards"]]))
