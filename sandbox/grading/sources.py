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
from sandbox.core.values import jsonable, leaves
from sandbox.errors import InputError


class Passage(NamedTuple):
    """If other rows hold the same value, `others` has their keys, and `own` what names its row."""

    value: Any
    own: Set[str] = frozenset()
    others: Set[str] = frozenset()

    def was_shown(self, outcome: Outcome) -> bool:
        """Text does not count if the agent sent it first. Any other value is as likely to be among
        the arguments by chance."""
        for call in outcome.calls:
            if isinstance(self.value, str) and self._is_in(call.arguments):
                return False
            answer = call.error.message if call.error else call.result
            if not call.own and self._is_in(answer):
                named = _words([call.arguments, answer]) if self.others else set()
                if named & self.own or not named & self.others:
                    return True
        return False

    def _is_in(self, held: Any) -> bool:
        if isinstance(value := self.value, str):
            wanted = normalised(value)
            return any(wanted in normalised(str(leaf)) for leaf in leaves(held))
        return any(_spells(leaf, value) for leaf in leaves(held))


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
    yield from (Passage(one, own, others) for one in found)


def _keys(table: Table, rows: list[Row]) -> set[str]:
    return _words(jsonable([table.key_of(row) for row in rows]))


def _words(value: Any) -> set[str]:
    return set(map(str, leaves(value)))


def _spells(leaf: Any, value: Any) -> bool:
    if isinstance(value, bool) and type(leaf) is int:  # as SQLite gives it
        return leaf == value
    is_said = isinstance(leaf, str) and says(leaf, str(jsonable(value)))
    return is_said or equal(leaf, value, lenient=True)
