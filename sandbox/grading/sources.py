"""Whether a tool showed the agent a passage, or a column of a row."""

from collections.abc import Iterator, Set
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
from sandbox.core.values import jsonable, leaves, leaves_under
from sandbox.errors import InputError


class Passage(NamedTuple):
    """If other rows hold the same value, `others` has their keys, and `own` what names its row."""

    value: Any
    column: str = ""  # if the value is a whole one of that column's, and not text to look within
    own: Set[str] = frozenset()
    others: Set[str] = frozenset()

    def was_shown(self, outcome: Outcome) -> bool:
        """Not by repeating what the agent sent. A number may also be an argument by chance."""
        for call in outcome.calls:
            sent = self._times_in(call.arguments)
            if sent and isinstance(self.value, str):
                return False
            answer = call.error.message if call.error else call.result
            if not call.own and self._times_in(answer) > sent:
                named = _words([call.arguments, answer]) if self.others else set()
                if named & self.own or not named & self.others:
                    return True
        return False

    def _times_in(self, held: Any) -> int:
        if not self.column:
            wanted = normalised(self.value)
            return sum(wanted in normalised(str(leaf)) for leaf in leaves(held))
        if isinstance(self.value, bool) and self.value in leaves_under(held, self.column):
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
    rows = start.find(table, where := table.read_columns(source.where))
    if len(rows) != 1:
        raise InputError(f"should pick one {table.name} row, but picks {len(rows)} rows")
    value = rows[0][source.column]
    whole = value if isinstance(value, date | Decimal | timedelta) else jsonable(value)
    if not (found := [one for one in leaves(whole) if one not in (None, "")]):
        raise InputError(f"picks a {table.name} row whose {source.column} is empty")
    own = _keys(table, rows) | _words(jsonable(where))
    others = _keys(table, start.find(table, {source.column: value})) - own
    column = "" if isinstance(whole, str) else source.column
    yield from (Passage(one, column, own, others) for one in found)


def _keys(table: Table, rows: list[Row]) -> set[str]:
    return _words(jsonable([table.key_of(row) for row in rows]))


def _words(value: Any) -> set[str]:
    return set(map(str, leaves(value)))


def _spells(leaf: Any, value: Any) -> bool:
    spellings = str(value), str(jsonable(value))
    is_said = isinstance(leaf, str) and any(says(leaf, one) for one in spellings)
    return is_said or equal(leaf, value, lenient=True)
