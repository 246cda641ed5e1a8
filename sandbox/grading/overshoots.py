"""A listed number that a call takes beyond its start or its end, so that it must be put back."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property
from itertools import chain, pairwise, starmap
from math import inf, isclose
from typing import Any, NamedTuple

from sandbox.core.matchers import ABSENT
from sandbox.core.records import Call, Change, Key, Row
from sandbox.core.values import leaves, same
from sandbox.errors import Location
from sandbox.grading.cells import ID, STAMP, Cells, RowCells, in_any_new_item
from sandbox.grading.expected import Wanted, unexcused
from sandbox.grading.histories import History, Move, histories, moves
from sandbox.grading.rows import RowKey

Place = tuple[str, Key]
Written = tuple[int, Place, Location]  # with the number of the call that wrote it


class Work(NamedTuple):
    """The listed changes of one call, apart from the numbers that it takes too far."""

    changed: set[tuple[Place, Location]]
    numbers: dict[float, set[tuple[Place, Location]]]  # where each stands in their rows
    objects: dict[tuple[Place, Location], set[Location]]  # the numbers that it changed in each


@dataclass
class _Row:
    """A listed row, as the calls have left it."""

    listed: Wanted
    last: Row
    cells: RowCells

    @cached_property
    def ends(self) -> Cells:
        return self.cells.of(self.listed.pattern.exact)

    def holds(self, path: Location) -> bool:
        return self.cells.of(self.last).get(path) is not None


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

    def find(self, calls: Sequence[Call], finished: bool) -> Iterator[tuple[Move, Location]]:
        """The first step of each such number, unless it follows from other work that is listed."""
        rows = {history[0][1].place: history for history in histories(calls)}
        found: list[tuple[Location, list[Move], list[Move]]] = []
        at_once = self._ends_as_listed and not finished  # the final state has no say
        cells = cache(lambda place: RowCells(change for _, change in rows[place]))
        for place, history in rows.items():
            if len(history) == 1 and not at_once:
                continue
            listed = self._rows.listing(history[0][1], history[-1][1])
            if listed and listed.kind != "removed":
                row = _Row(listed, history[-1][1].row, cells(place))
                for path, steps in _number_moves(history, row.cells):
                    if out := self._beyond(row, path, steps, at_once):
                        found.append((path, steps, out))
        beyond = {
            (one.call.number, one.change.place, path) for path, _, out in found for one in out
        }
        callers = {one.call.number: one.call for _, steps, _ in found for one in steps}
        work = {n: self._other_work(call, rows, cells, beyond) for n, call in callers.items()}
        for path, steps, out in found:
            for step in out:
                if not _follows_from_other_work(step, path, steps, work):
                    yield step, path
                    break

    def _beyond(self, row: _Row, path: Location, steps: list[Move], at_once: bool) -> list[Move]:
        listed, name = row.listed, str(path[0])
        if name not in listed.pattern:
            return []
        if ID.search(str(path[-1])) or listed.table.columns[name].foreign_keys:
            return []  # it names something, so one value is no further off than another
        start, last, matcher = steps[0].old, steps[-1].new, listed.pattern.matchers[name]
        end = row.ends.get(path)
        if end is not None and _is_number(end):
            ends = [end] if at_once else [end, last]
        elif matcher.fits(row.last[name]) and (row.holds(path) or len(path) == 1):
            ends = [last]
        else:
            return []  # nobody can tell yet where it will end
        marks = [_number(value) for value in (start, *ends)]
        if reach := self._reach.get((listed.table.name, listed.key, in_any_new_item(path))):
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
            and not matcher.fits(step.change.row[name])
            and name in unexcused(step.change, self._rows.allowed)
        ]

    def _other_work(
        self,
        call: Call,
        rows: dict[Place, History],
        cells: Callable[[Place], RowCells],
        beyond: set[Written],
    ) -> Work:
        work = Work(set(), defaultdict(set), defaultdict(set))
        for change in call.changes:
            if not (names := self._listed_columns(change, rows[change.place])):
                continue
            of = cells(change.place).of
            old = of(change.before) if change.kind == "updated" else {}
            new = dict.fromkeys(old, ABSENT) | of(change.row)  # taking a part away is work too
            for path, value in new.items():
                if (call.number, change.place, path) in beyond:
                    continue
                amounts = [value]
                if path[0] in names and not same(was := old.get(path, ABSENT), value):
                    work.changed.add((change.place, path))
                    if _is_number(was) and _is_number(value):
                        amounts.append(_number(value) - _number(was))
                        work.objects[change.place, path[:-1]].add(path)
                for size in _sizes(amounts):
                    work.numbers[size].add((change.place, path))
        return work

    def _listed_columns(self, change: Change, history: History) -> list[str]:
        """A column such as `updated_at` changes with any write, so it is no work of its own."""
        listed = self._rows.listing(history[0][1], history[-1][1])
        if change.kind != "updated":  # one that is neither listed nor allowed fails by itself
            return change.columns if listed else unexcused(change, self._rows.allowed)
        return [n for n in change.fields if listed and n in listed.pattern and not STAMP.search(n)]


def _follows_from_other_work(
    step: Move, path: Location, steps: list[Move], works: dict[int, Work]
) -> bool:
    """It does not if the agent named the amount for this number alone, and took it back alike."""
    here = step.change.place, path

    def is_alone(move: Move, *amounts: Any) -> bool:
        work = works[move.call.number]
        named = _sizes([_number(move.new) - _number(move.old), *amounts]) & _sizes(move.call.values)
        shared = any(place != here for size in named for place in work.numbers.get(size, ()))
        return work.changed <= {here} or (bool(named) and not shared)

    if works[step.call.number].changed <= {here}:
        return False
    others = (one for one in steps if one is not step and one.call.tool == step.call.tool)
    if path[1:]:  # a call that is given a whole object names every number in it, even a total
        within = here[0], path[:-1]
        others = (one for one in others if works[one.call.number].objects[within] <= {path})
    return not (is_alone(step, step.new) and any(map(is_alone, others)))


def _number_moves(history: History, cells: RowCells) -> Iterator[tuple[Location, list[Move]]]:
    """The steps of each column or part of one that only ever holds numbers."""
    found: dict[Location, list[Move]] = defaultdict(list)
    for name, steps in moves(history).items():
        for step in steps:
            for path, old, new in cells.differences(step.change, name):
                found[path].append(step._replace(old=old, new=new))
    for path, steps in found.items():
        if all(_is_number(step.old) and _is_number(step.new) for step in steps):
            yield path, steps


def _reaches(reference: Sequence[Change]) -> dict[tuple[str, Key | None, Location], _Reach]:
    """By table, key and place in the row. A new row's key is not known, so None stands for any.
    Nor is the order in which objects will be added to a list."""
    found: dict[tuple[str, Key | None, Location], _Reach] = defaultdict(_Reach)
    rows = defaultdict(list)
    for change in reference:
        rows[change.place].append(change)
    for (table, own_key), changes in rows.items():
        updates = [(change, name) for change in changes for name in change.fields]
        cells = RowCells(changes if updates else ())
        for path, old, new in chain.from_iterable(starmap(cells.differences, updates)):
            if _is_number(old) and _is_number(new):
                for key in own_key, None:
                    found[table, key, in_any_new_item(path)].add(_number(old), _number(new))
    return found


def _sizes(value: Any) -> set[float]:
    return {round(abs(_number(one)), 6) for one in leaves(value) if one and _is_number(one)}


def _is_number(value: Any) -> bool:
    return value is None or type(value) in (int, float, Decimal)


def _number(value: Any) -> float:
    return float(value or 0)


def _within(value: float, *marks: float) -> bool:
    nearest = min(max(value, min(marks)), max(marks))
    return isclose(value, nearest, rel_tol=1e-13, abs_tol=1e-9)
