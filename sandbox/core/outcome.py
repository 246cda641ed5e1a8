"""What happened in a trial: the calls, the rows that changed, and what the agent said."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, NamedTuple

from sandbox.core.records import (
    VISIT_LISTS,
    Call,
    Change,
    ChangeKind,
    Exchange,
    in_order,
    net,
    own_changes,
)
from sandbox.core.schema import RowType
from sandbox.core.state import M, State, holds
from sandbox.core.tool import WorldView


class Update(NamedTuple, Generic[M]):
    """A row that changed."""

    before: M
    after: M


class VisitStart(NamedTuple):
    """How the visit under way began, in a case that has events or several visits."""

    task: str
    state: State  # once the events before it had happened
    earlier: tuple["Outcome", ...]


@dataclass(frozen=True)
class Outcome:
    """What checks and floors are given. A floor sees the whole trial so far, with what other
    people did. A check sees one of its `visits`."""

    world: WorldView = field(repr=False)
    task: str  # that of each visit so far, with a blank line between them
    now: datetime
    before: State = field(repr=False)
    after: State = field(repr=False)
    calls: tuple[Call, ...] = ()
    afterwards: tuple[Change, ...] = ()  # what the world did by itself once the agent stopped
    replies: tuple[str, ...] = ()  # all that the agent said, in order
    claim: bool | None = None  # its own verdict, which is never evidence
    conversation: tuple[Exchange, ...] = ()  # with the case's customer, if it has one
    # Every row that differs between `before` and `after`.
    changes: list[Change] = field(default_factory=list, repr=False)
    events: tuple[Call, ...] = ()  # what other people did
    _visit_start: VisitStart | None = field(default=None, repr=False)

    @property
    def calls_and_events(self) -> Sequence[Call]:
        """In the order in which they happened."""
        return in_order(self.calls, self.events)

    @property
    def visits(self) -> tuple["Outcome", ...]:
        """Each visit so far by itself. Its `changes` leave out those of other people."""
        if self._visit_start is None:
            return (self,)
        task, state, earlier = self._visit_start
        lists: dict[str, Any] = {
            name: getattr(self, name)[sum(len(getattr(one, name)) for one in earlier) :]
            for name in VISIT_LISTS
        }
        changes = net(own_changes(lists["calls"], lists["afterwards"]))
        last = replace(self, task=task, before=state, changes=changes, _visit_start=None, **lists)
        return *earlier, last

    @property
    def reply(self) -> str:
        """The last thing that the agent said."""
        return self.replies[-1] if self.replies else ""

    def added(self, model: type[M] | str, /, **where: Any) -> list[M]:
        """The new rows of a table, as they are now, whose columns have these values."""
        instance = self.world.schema[model].instance
        return [instance(change.row) for change in self._changed(model, "added", where)]

    def removed(self, model: type[M] | str, /, **where: Any) -> list[M]:
        """The rows that are gone, as they were at the start."""
        instance = self.world.schema[model].instance
        return [instance(change.row) for change in self._changed(model, "removed", where)]

    def updated(self, model: type[M] | str, /, **where: Any) -> list[Update[M]]:
        """The rows that changed, each as `(before, after)`. `where` looks at `after`."""
        instance = self.world.schema[model].instance
        changes = self._changed(model, "updated", where)
        return [Update(instance(change.before or {}), instance(change.row)) for change in changes]

    def calls_to(self, tool: str) -> list[Call]:
        """Every attempt to call this tool."""
        self.world.tool(tool)
        return [call for call in self.calls if call.tool == tool]

    def _changed(self, model: Any, kind: ChangeKind, where: dict[str, Any]) -> list[Change]:
        row_type = self.world.schema.row_type(model)
        name, wanted = row_type.table.name, row_type.read(where)
        return [
            change
            for change in (
                self._with_relatives(row_type) if row_type.has_relatives else self.changes
            )
            if change.table == name and change.kind == kind and holds(change.row, wanted)
        ]

    def _with_relatives(self, row_type: RowType) -> list[Change]:
        table = row_type.table
        names = {one.name for one in (table, *row_type.parents, *row_type.children)}
        changes = []
        for key in dict.fromkeys(tuple(c.key.values()) for c in self.changes if c.table in names):
            before, after = (
                state.with_relatives(row_type, state.row(table, key))
                for state in (self.before, self.after)
            )
            if before or after:
                named = dict(zip(table.key, key, strict=True))
                changes.append(Change(table.name, named, before, after))
        return changes
