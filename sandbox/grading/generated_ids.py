"""Which ids a world generates for new rows. They differ with the order of calls, so they are
never part of an outcome. They are found by making the same calls again, and twice over."""

from collections.abc import Collection
from dataclasses import dataclass, field
from string import digits
from typing import Any, NamedTuple

from sandbox.core.records import Change, Key
from sandbox.core.schema import Schema
from sandbox.core.state import State
from sandbox.core.table import Table
from sandbox.core.values import jsonable, leaves

Cell = tuple[str, Key, str]  # table, primary key, column
Source = tuple[str, str, str]  # tool, table, column
AFTERWARDS = ""  # in place of a tool's name, for what the world does by itself


class Step(NamedTuple):
    """A call, and what it changed."""

    tool: str
    arguments: Any
    changes: list[Change]


class Pass(NamedTuple):
    """Some calls made in a fresh world. The last step is the world's own."""

    steps: list[Step]
    start: State
    end: State
    issued: Collection[str]  # by ctx.new_id


class Passes(NamedTuple):
    """The same calls, made in three fresh worlds."""

    first: Pass
    again: Pass
    doubled: Pass  # each call was made twice


@dataclass
class GeneratedIds:
    """The ids that the world generated in the first of some passes."""

    numbers: set[Cell] = field(default_factory=set)  # keys that count up
    names: dict[str, str | None] = field(default_factory=dict)  # id -> its prefix; None if random
    sources: set[Source] = field(default_factory=set)  # where they came from
    unsteady: set[tuple[str, str]] = field(default_factory=set)  # other columns that differ

    @classmethod
    def find(cls, passes: Passes) -> "GeneratedIds":
        first, schema = passes.first, passes.first.start.schema
        found = cls(names={id: id.rstrip(digits) for id in first.issued})
        steady: list[tuple[Source, Step, Change]] = []
        counted: set[Source] = set()
        for step, again, doubled in zip(*(one.steps for one in passes), strict=True):
            sent = set(map(str, leaves(jsonable(step.arguments))))
            for change, rerun in zip(step.changes, again.changes, strict=False):
                table, own = schema[change.table], own_keys(schema, change)
                for column, value in change.row.items():
                    source = step.tool, table.name, column
                    if value != rerun.row.get(column):
                        if column in own:
                            found._add(source, change, prefix=None)
                        else:
                            found.unsteady.add((table.name, column))
                    elif column in own and value in found.names:
                        found.sources.add(source)
                    elif column in own:
                        steady.append((source, step, change))
                        if _counts_up(change, column, step.changes, doubled.changes) or (
                            str(value) not in sent and _is_next(table, column, value, first)
                        ):
                            counted.add(source)
        for source, step, change in steady:
            if source in counted and not was_chosen(step.arguments, change, source[2]):
                found._add(source, change, str(change.row[source[2]]).rstrip(digits))
        return found

    def _add(self, source: Source, change: Change, prefix: str | None) -> None:
        self.sources.add(source)
        # Bare digits are not looked for in other columns, where they could as well be an amount.
        if (text := str(change.row[source[2]])).isdigit():
            self.numbers.add((change.table, tuple(change.key.values()), source[2]))
        else:
            self.names[text] = prefix


def own_keys(schema: Schema, change: Change) -> list[str]:
    """The columns of a new row's primary key that do not refer to another row."""
    table = schema[change.table]
    return [n for n in table.key if change.before is None and not table.columns[n].foreign_keys]


def was_chosen(arguments: Any, change: Change, column: str) -> bool:
    """Whether the caller named this key, of a tool that could also have generated one."""
    named = arguments if isinstance(arguments, dict) else {}
    given = named.get(column), named.get(f"{change.table}_{column}")
    return jsonable(change.row[column]) in jsonable(given)


def _is_next(table: Table, column: str, value: Any, made: Pass) -> bool:
    """Whether this is the number that the database gives to a row that has none."""
    automatic = table.columns[column] is table.core.autoincrement_column
    optional = not table.fields[column].is_required()
    follows = (value == 1 or state.row(table, (value - 1,)) for state in (made.start, made.end))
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
