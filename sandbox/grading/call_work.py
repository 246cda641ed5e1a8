"""Each call's listed changes, cell by cell, and whether one call takes back another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache, cached_property
from typing import Any, NamedTuple

from sandbox.core.matchers import ABSENT, items_of
from sandbox.core.records import Call, Change, Key
from sandbox.core.values import leaves, same
from sandbox.errors import Location
from sandbox.grading.cells import STAMP, RowCells
from sandbox.grading.expected import unexcused
from sandbox.grading.histories import histories
from sandbox.grading.rows import RowKey

Place = tuple[str, Key]
Cell = tuple[Place, Location]


class Edit(NamedTuple):
    """Either value may be ABSENT."""

    old: Any
    new: Any

    @property
    def is_numeric(self) -> bool:
        return is_number(self.old) and is_number(self.new)

    @property
    def rise(self) -> float:
        return number(self.new) - number(self.old)

    @property
    def amounts(self) -> set[float]:
        """What it changes a number to, and by."""
        return sizes([self.new, self.rise if self.is_numeric else None])

    def opposes(self, earlier: "Edit") -> bool:
        if self.is_numeric and earlier.is_numeric:
            return self.rise * earlier.rise < 0
        return same(self.new, earlier.old) or self._takes_out(earlier)

    def _takes_out(self, earlier: "Edit") -> bool:
        """Whether all that it does is to remove items that the other added to a list."""
        had, has, before, given = (set(map(repr, items_of(one) or ())) for one in (*self, *earlier))
        return has < had and had - has <= given - before


class Work:
    """Of one call. `cells` has every cell of the rows in which it changes something listed."""

    def __init__(self, call: Call, edits: dict[Cell, Edit], cells: dict[Cell, Any]) -> None:
        self.call, self.edits, self._cells = call, edits, cells

    @cached_property
    def arguments(self) -> set[float]:
        return sizes(self.call.values)

    @cached_property
    def holders(self) -> dict[float, set[Cell]]:
        """The cells that hold each amount afterwards, or that changed by it."""
        found = defaultdict(set)
        for cell, value in self._cells.items():
            for size in self.edits[cell].amounts if cell in self.edits else sizes([value]):
                found[size].add(cell)
        return found

    @cached_property
    def asked_for(self) -> set[Cell]:
        """The cells that it adds or removes, or gives a value that is among its arguments."""
        texts = {one for one in leaves(self.call.arguments) if isinstance(one, str)}

        def is_given(value: Any) -> bool:
            return value in texts if isinstance(value, str) else not is_number(value)

        return {
            c
            for c, one in self.edits.items()
            if self.named(c) or one.old is ABSENT or is_given(one.new)
        }

    def named(self, cell: Cell) -> set[float]:
        """Those of its arguments that it changes this cell to, or by."""
        return edit.amounts & self.arguments if (edit := self.edits.get(cell)) else set()


class Works:
    """Those of a trial's calls, each worked out when it is first needed."""

    def __init__(self, calls: Sequence[Call], key: RowKey) -> None:
        self._key, self._calls = key, {call.number: call for call in calls}
        self.histories = {history[0][1].place: history for history in histories(calls)}
        self.cells = cache(lambda place: RowCells(one for _, one in self.histories[place]))
        self.of = cache(self._work)
        self.takes_back = cache(self._takes_back)
        self.repeats = cache(self._repeats)

    def _repeats(self, one: int, other: int) -> bool:
        """Where the same call has two effects, they follow from what came between."""
        first, second = self._calls[one], self._calls[other]
        return (first.tool, first.values) == (second.tool, second.values)

    def _takes_back(self, later: int, earlier: int) -> bool:
        """Whether one call does nothing but go against another. With another tool it must reach
        as far, since a payment also goes against a charge."""
        back, out = self.of(later), self.of(earlier)
        if not all(c in out.edits and one.opposes(out.edits[c]) for c, one in back.edits.items()):
            return False
        return back.call.tool == out.call.tool or back.edits.keys() == out.edits.keys()

    def _work(self, call_number: int) -> Work:
        call, edits, cells = self._calls[call_number], {}, {}
        for change in call.changes:
            names = self._listed_columns(change)
            for path, edit in self._states(change) if names else ():
                cells[change.place, path] = edit.new
                if path[0] in names and not (same(*edit) or STAMP.search(str(path[-1]))):
                    edits[change.place, path] = edit
        return Work(call, edits, cells)

    def _states(self, change: Change) -> Iterator[tuple[Location, Edit]]:
        of = self.cells(change.place).of
        old, new = of(change.before) if change.kind == "updated" else {}, of(change.row)
        return ((path, Edit(old.get(path, ABSENT), new.get(path, ABSENT))) for path in old | new)

    def _listed_columns(self, change: Change) -> list[str]:
        history = self.histories[change.place]
        listed = self._key.listing(history[0][1], history[-1][1])
        if change.kind != "updated":  # one that is neither listed nor allowed fails by itself
            return change.columns if listed else unexcused(change, self._key.allowed)
        return [name for name in change.fields if listed and name in listed.pattern]


def sizes(value: Any) -> set[float]:
    return {round(abs(number(one)), 6) for one in leaves(value) if one and is_number(one)}


def is_number(value: Any) -> bool:
    return value is None or type(value) in (int, float, Decimal)


def number(value: Any) -> float:
    return float(value or 0)
