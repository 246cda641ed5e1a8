"""Whether a tool showed the agent a passage, or a column of a row."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from math import inf
from typing import Any, NamedTuple

from sandbox.core.case import Source
from sandbox.core.equality import equal
from sandbox.core.outcome import Outcome
from sandbox.core.phrases import normalised, says
from sandbox.core.records import Row
from sandbox.core.state import State
from sandbox.core.table import Table
from sandbox.core.values import jsonable, leaves, leaves_under, storable
from sandbox.errors import InputError


class _Cell(NamedTuple):
    """One column of a row."""

    start: State
    table: Table
    row: Row
    column: str

    def during(self, outcome: Outcome) -> Iterator["_Cell"]:
        """As the visit began, and after each event that then changed the row."""
        if not self.table.key:
            return
        key = self.table.key_of(self.row)
        first = outcome.calls[0].number if outcome.calls else inf
        changes = [
            one for event in outcome.events if event.number >= first for one in event.changes
        ]
        if row := outcome.before.row(self.table, key):
            yield self._replace(start=outcome.before, row=row)
        after_events = outcome.before.changed(changes)
        for change in changes:
            if change.after and change.place == (self.table.name, key):
                yield self._replace(start=after_events, row=change.after)

    def is_of_another_row(self, exchange: list[Any]) -> bool:
        """Whether a call is about a row that holds the same value, and not about this one."""
        said = _words(exchange)
        if len(self.table.key) != 1 or _words(self.table.key_of(self.row)) & said:
            return False
        (key,) = self.table.key
        # A bare number is more often an amount than an id.
        ids = [
            one
            for name in (key, f"{self.table.name}_{key}")
            for one in leaves_under(exchange, name)
        ]
        for one in {*ids, *(one for one in leaves(exchange) if isinstance(one, str))} - {None}:
            with suppress(InputError):
                other = self.start.row(self.table, (self.table.read(key, one),))
                if other and other[self.column] == self.row[self.column]:
                    return not (_words(self.row) - _words(other)) & said
        return False


class Passage(NamedTuple):
    """Text to look for within what tools return, or a whole value of another type."""

    value: Any
    is_whole: bool = False
    cell: _Cell | None = None

    def was_shown(self, outcome: Outcome) -> bool:
        """Not by repeating what the agent sent. A number may also be an argument by chance."""
        for call in outcome.calls:
            sent = self._times_in(call.arguments)
            if sent and isinstance(self.value, str):
                return False
            answer = call.error.message if call.error else call.result
            is_there = not call.own and self._times_in(answer) > sent
            if is_there and not (
                self.cell and self.cell.is_of_another_row([call.arguments, answer])
            ):
                return True
        return False

    def _times_in(self, held: Any) -> int:
        if not (self.is_whole and self.cell):
            wanted = normalised(self.value)
            return sum(wanted in normalised(str(leaf)) for leaf in leaves(held))
        if isinstance(self.value, bool) and self.value in leaves_under(held, self.cell.column):
            return 1  # which SQLite gives as 0 or 1
        return sum(_spells(leaf, self.value) for leaf in leaves(held))


class Reading:
    """What one `source` asks the agent to have read."""

    def __init__(self, source: Source, start: State) -> None:
        self._cell = None if source.text else _cell(source, start)
        self._passages = _passages(self._cell) if self._cell else [Passage(source.text)]
        if self._cell and not self._passages:
            raise InputError(f"picks a {self._cell.table.name} row whose {source.column} is empty")

    def unread(self, outcome: Outcome) -> list[Passage]:
        """Others may change the row, so any value that it had during the visit will do."""
        versions = filter(None, map(_passages, self._cell.during(outcome) if self._cell else ()))
        missed = (
            [one for one in passages if not one.was_shown(outcome)]
            for passages in list(versions) or [self._passages]
        )
        return min(missed, key=len)


def _cell(source: Source, start: State) -> _Cell:
    assert source.table and source.column
    table = start.schema[source.table]
    table.require_column(source.column)
    rows = start.find(table, table.read_columns(source.where))
    if len(rows) != 1:
        raise InputError(f"should pick one {table.name} row, but picks {len(rows)} rows")
    return _Cell(start, table, rows[0], source.column)


def _passages(cell: _Cell) -> list[Passage]:
    """One for each value, if the column holds several."""
    value = cell.row[cell.column]
    whole = value if isinstance(value, date | Decimal | timedelta) else jsonable(value)
    found = (one for one in leaves(whole) if one not in (None, ""))
    return [Passage(one, not isinstance(whole, str), cell) for one in found]


def _words(value: Any) -> set[str]:
    return set(map(str, leaves(storable(value))))


def _spells(leaf: Any, value: Any) -> bool:
    spellings = str(value), str(jsonable(value))
    is_said = isinstance(leaf, str) and any(says(leaf, one) for one in spellings)
    return is_said or equal(leaf, value, lenient=True)
