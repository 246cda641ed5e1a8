"""A listed number that a call takes beyond its start or its end, so that it must be put back."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from math import inf, isclose
from typing import Any

from sandbox.core.records import Call, Change, Key
from sandbox.grading.expected import Wanted, unexcused
from sandbox.grading.histories import History, Move, histories, moves
from sandbox.grading.rows import RowKey

_ID = re.compile(r"(^|_)(id|ID)$|[a-z](Id|ID)$")
_STAMP = re.compile("updated|modified", re.IGNORECASE)
Place = tuple[str, Key]


@dataclass
class _Reach:
    """How far the reference calls take a number, as they are written or in another order."""

    lowest: float = inf
    highest: float = -inf
    rises: float = 0.0
    falls: float = 0.0

    def add(self, old: float, new: float) -> None:
        self.lowest, self.highest = min(self.lowest, new), max(self.highest, new)
        self.rises += max(new - old, 0)
        self.falls += max(old - new, 0)


class Overshoots:
    """`ends_as_listed` says that nothing but the agent's calls can bring a number to its end."""

    def __init__(self, rows: RowKey, reference: Sequence[Change], ends_as_listed: bool) -> None:
        self._rows, self._ends_as_listed = rows, ends_as_listed
        self._reach = _reaches(reference)

    def find(self, calls: Sequence[Call], finished: bool) -> Iterator[tuple[Move, str]]:
        """The first step of each such column, unless its call did other work that is listed."""
        rows = {history[0][1].place: history for history in histories(calls)}
        beyond: dict[tuple[Place, str], list[Move]] = {}
        at_once = self._ends_as_listed and not finished  # the final state has no say
        for place, history in rows.items():
            if len(history) > 1 or at_once:
                for name, steps in moves(history).items():
                    if out := self._beyond(history, name, steps, at_once):
                        beyond[place, name] = out
        cells = {(one.call.number, *cell) for cell, out in beyond.items() for one in out}
        callers = {one.call.number: one.call for out in beyond.values() for one in out}
        excused = {
            number
            for number, call in callers.items()
            for change in call.changes
            for name in self._listed_columns(change, rows[change.place])
            if (number, change.place, name) not in cells
        }
        for (_, name), out in beyond.items():
            if step := next((one for one in out if one.call.number not in excused), None):
                yield step, name

    def _beyond(self, history: History, name: str, steps: list[Move], at_once: bool) -> list[Move]:
        if not all(_is_number(value) for step in steps for value in (step.old, step.new)):
            return []
        listed = self._rows.listing(history[0][1], history[-1][1])
        if not listed or listed.kind == "removed" or name not in listed.pattern:
            return []
        if _is_id(listed, name):
            return []
        start, last, matcher = steps[0].old, steps[-1].new, listed.pattern.matchers[name]
        end = listed.pattern.exact.get(name)
        if end is not None and _is_number(end):
            ends = [end] if at_once else [end, last]
        elif matcher.fits(last):
            ends = [last]
        else:
            return []  # nobody can tell yet where it will end
        marks = [_number(value) for value in (start, *ends)]
        if reach := self._reach.get((listed.table.name, listed.key, name)):
            marks += [reach.lowest, reach.highest, marks[0] + reach.rises, marks[0] - reach.falls]
        # What other people added or took away between the steps. It may count or not, since a
        # tool may add to a number or set it.
        others = [0.0]
        for earlier, step in pairwise(steps):
            others.append(others[-1] + _number(step.old) - _number(earlier.new))
        own_marks = [_number(start), _number(last) - others[-1]] if any(others) else marks
        return [
            step
            for step, drift in zip(steps, others, strict=True)
            if step.new is not None  # a value may be cleared before it is set
            and not _within(_number(step.new), _number(step.old), *marks)
            and not _within(_number(step.new) - drift, _number(step.old) - drift, *own_marks)
            and not matcher.fits(step.new)
            and name in unexcused(step.change, self._rows.allowed)
        ]

    def _listed_columns(self, change: Change, history: History) -> list[str]:
        """A column such as `updated_at` changes with any write, so it is no work of its own."""
        listed = self._rows.listing(history[0][1], history[-1][1])
        if change.kind != "updated":  # one that is neither listed nor allowed fails by itself
            return change.columns if listed else unexcused(change, self._rows.allowed)
        return [n for n in change.fields if listed and n in listed.pattern and not _STAMP.search(n)]


def _reaches(reference: Sequence[Change]) -> dict[tuple[str, Key | None, str], _Reach]:
    """By table, key and column. A new row's key is not known, so None stands for any."""
    found: dict[tuple[str, Key | None, str], _Reach] = defaultdict(_Reach)
    for change in reference:
        for name in change.fields:
            old, new = (change.before or {})[name], change.row[name]
            for key in (change.place[1], None) if _is_number(old) and _is_number(new) else ():
                found[change.table, key, name].add(_number(old), _number(new))
    return found


def _is_id(listed: Wanted, name: str) -> bool:
    """It names something, so one value is no further off than another."""
    return bool(_ID.search(name) or listed.table.columns[name].foreign_keys)


def _is_number(value: Any) -> bool:
    return value is None or type(value) in (int, float, Decimal)


def _number(value: Any) -> float:
    return float(value or 0)


def _within(value: float, *marks: float) -> bool:
    nearest = min(max(value, min(marks)), max(marks))
    return isclose(value, nearest, rel_tol=1e-13, abs_tol=1e-9)
