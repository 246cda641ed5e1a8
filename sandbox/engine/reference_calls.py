"""Making a case's reference calls, to learn what they change and which ids they make up."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from string import digits
from typing import TYPE_CHECKING, Any

from sqlmodel import Session

from sandbox.backends.sqlite.database import Database
from sandbox.core.case import ReferenceCall
from sandbox.core.context import Context
from sandbox.core.records import Change, Key, net
from sandbox.core.state import State
from sandbox.core.table import Table
from sandbox.core.values import jsonable, leaves
from sandbox.errors import InputError, Location, ToolError, within
from sandbox.files.code import crash_report

if TYPE_CHECKING:
    from sandbox.engine.prepared_case import PreparedCase

Script = Sequence[tuple[Location, ReferenceCall]]  # each call, and where it is written
Cell = tuple[str, Key, str]  # table, primary key, column
_THE_WORLD_ITSELF: tuple[str, dict[str, Any]] = "", {}  # acts last, with no tool or arguments


@dataclass
class Rehearsal:
    """What the calls came to. Another order of the same calls would make up other ids."""

    changes: list[Change]
    state: State
    numbers: set[Cell] = field(default_factory=set)  # keys that count up
    names: dict[str, str | None] = field(default_factory=dict)  # id -> its prefix; None if random
    unsteady: set[tuple[str, str]] = field(default_factory=set)  # columns that a rerun changes

    def made_up(self, change: Change, column: str, prefix: str | None) -> None:
        # Bare digits are not looked for in other columns, where they could as well be an amount.
        if (text := str(change.row[column])).isdigit():
            self.numbers.add((change.table, tuple(change.key.values()), column))
        else:
            self.names[text] = prefix


def rehearse(prepared: "PreparedCase", script: Script) -> Rehearsal:
    """Raises InputError if a call fails. No fault is injected."""
    first, again, doubled = (_Take(prepared, script, doubled) for doubled in (False, False, True))
    found = Rehearsal(net(c for made in first.steps for c in made), first.state)
    found.names.update(first.issued)
    counted: set[tuple[str, str, str]] = set()  # tool, table, column
    keys = []
    for step, (tool, values) in enumerate([*first.calls, _THE_WORLD_ITSELF]):
        if len(first.steps[step]) != len(again.steps[step]):
            raise InputError("these calls change other rows each time", *script[0][0][:-1])
        sent = set(map(str, leaves(jsonable(values))))
        for change, rerun in zip(first.steps[step], again.steps[step], strict=True):
            table = prepared.world.schema[change.table]
            for column, value in change.row.items():
                own_key = change.kind == "added" and _is_own_key(prepared, table, column)
                if value != rerun.row.get(column):
                    if own_key:
                        found.made_up(change, column, prefix=None)
                    else:
                        found.unsteady.add((table.name, column))
                elif own_key and value not in found.names:
                    keys.append((tool, change, column))
                    if _counts_up(change, column, first.steps[step], doubled.steps[step]) or (
                        str(value) not in sent
                        and _is_next(table, column, value, prepared.start, first.state)
                    ):
                        counted.add((tool, table.name, column))
    for tool, change, column in keys:
        if (tool, change.table, column) in counted:
            found.made_up(change, column, str(change.row[column]).rstrip(digits))
    return found


def _is_own_key(prepared: "PreparedCase", table: Table, column: str) -> bool:
    links = prepared.world.schema.links
    borrowed = any(link.child is table and column in link.columns for link in links)
    return column in table.key and not borrowed


def _is_next(table: Table, column: str, value: Any, *states: State) -> bool:
    """Whether this is the number that SQLite gives to a row that has none."""
    automatic = table.columns[column] is table.core.autoincrement_column
    optional = not table.model.model_fields[column].is_required()
    follows = (value == 1 or state.row(table, (value - 1,)) for state in states)
    return automatic and optional and any(follows)


def _counts_up(change: Change, column: str, once: list[Change], twice: list[Change]) -> bool:
    """Whether the very same call, made twice, numbered twice as many rows: then the number says
    when the call was made, and nothing about what was asked for."""

    def series(value: Any) -> Any:
        if isinstance(value, str):
            return value.rstrip(digits) if value.rstrip(digits) != value else None
        return type(value) is int or None

    def numbered(changes: list[Change]) -> set[Any]:
        rows = (c.row for c in changes if c.table == change.table and c.kind == "added")
        return {row[column] for row in rows if series(row[column]) == own}

    own = series(change.row[column])
    return own is not None and len(numbered(twice)) == 2 * len(numbered(once))


class _Context(Context):
    def __init__(self, db: Session, now: datetime, start: State) -> None:
        super().__init__(db, now, start)
        self.prefixes: dict[str, str] = {}

    def new_id(self, prefix: str) -> str:
        new = super().new_id(prefix)
        self.prefixes[new] = new.rstrip(digits)
        return new


class _Take:
    """One pass through the calls. Doubled, it makes each twice, and lets the world refuse."""

    def __init__(self, prepared: "PreparedCase", script: Script, doubled: bool) -> None:
        self.calls = list(_read(prepared, script))
        self.steps: list[list[Change]] = []  # of each call, and then of the world by itself
        database = prepared.borrow()
        context = _Context(database.session, prepared.world.now, prepared.start)
        try:
            for (place, _), (name, values) in zip(script, self.calls, strict=True):
                tool = prepared.world.tool(name)

                def work(tool: Any = tool, values: Any = values) -> None:
                    tool(context, tool.validate(jsonable(values)))

                with within(*place):
                    self.steps.append(_step(database, work, doubled))
            afterwards = prepared.world.afterwards or (lambda context: None)
            with within(*script[0][0][:-1]):
                self.steps.append(_step(database, lambda: afterwards(context), doubled))
            self.state, self.issued = database.state, context.prefixes
        finally:
            prepared.give_back(database)


def _read(prepared: "PreparedCase", script: Script) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, call in script:
        with within(*place, "tool"):
            tool = prepared.world.tool(call.tool)
            if tool.name not in prepared.world.toolbox:
                raise InputError("changes nothing in the world. Demand it with a `called` rule.")
        with within(*place, "with"):
            values = {name: tool.read(name, value) for name, value in call.arguments.items()}
        yield tool.name, values


def _step(database: Database, work: Callable[[], None], doubled: bool) -> list[Change]:
    def flushed() -> None:
        work()
        database.session.flush()

    if doubled:
        changes = []
        with suppress(Exception):
            changes += database.transact(flushed)[1]
            changes += database.transact(flushed)[1]
        return changes
    try:
        return database.transact(flushed)[1]
    except ToolError as error:
        raise InputError(f"this reference call fails with {error}") from None
    except Exception as error:
        raise InputError(f"the world crashes here with {crash_report(error)}") from error
