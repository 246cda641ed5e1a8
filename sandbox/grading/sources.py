"""Whether a tool showed the agent a passage, or a column of a row."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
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
    """One column of a row, as the case starts."""

    start: State
    table: Table
    row: Row
    column: str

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


def passages(source: Source, start: State) -> Iterator[Passage]:
    """One for each value, if the column holds several."""
    if source.text:
        yield Passage(source.text)
        return
    assert source.table and source.column
    table = start.schema[source.table]
    table.require_column(source.column)
    rows = start.find(table, table.read_columns(source.where))
    if len(rows) != 1:
        raise InputError(f"should pick one {table.name} row, but picks {len(rows)} rows")
    value = rows[0][source.column]
    whole = value if isinstance(value, date | Decimal | timedelta) else jsonable(value)
    if not (found := [one for one in leaves(whole) if one not in (None, "")]):
        raise InputError(f"picks a {table.name} row whose {source.column} is empty")
    cell = _Cell(start, table, rows[0], source.column)
    yield from (Passage(one, not isinstance(whole, str), cell) for one in found)


def _words(value: Any) -> set[str]:
    return set(map(str, leaves(storable(value))))


def _spells(leaf: Any, value: Any) -> bool:
    spellings = str(value), str(jsonable(value))
    is_said = isinstance(leaf, str) and any(says(leaf, one) for one in spellings)
    return is_said or equal(leaf, value, lenient=True)
