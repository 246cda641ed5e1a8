"""A listed number that a call takes beyond its start or its end, so that it must be put back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, pairwise, starmap
from math import inf, isclose

from sandbox.core.matchers import keys_of, part_at
from sandbox.core.records import Change, Key, Row
from sandbox.errors import Location
from sandbox.grading.call_work import Cell, Edit, Works, is_number, number, sizes
from sandbox.grading.cells import ID, Cells, RowCells, in_any_new_item
from sandbox.grading.expected import Wanted, unexcused
from sandbox.grading.histories import History, Move, moves
from sandbox.grading.rows import RowKey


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

    def find(self, works: Works, finished: bool) -> Iterator[tuple[Move, Location]]:
        """The first step of each such number, unless it follows from other work that is listed."""
        found: list[tuple[Location, list[Move], list[Move]]] = []
        at_once = self._ends_as_listed and not finished  # the final state has no say
        for place, history in works.histories.items():
            if len(history) == 1 and not at_once:
                continue
            listed = self._rows.listing(history[0][1], history[-1][1])
            if listed and listed.kind != "removed":
                row = _Row(listed, history[-1][1].row, works.cells(place))
                for path, steps in _number_moves(history, row.cells):
                    if _is_a_default(steps[0], path, works):
                        del steps[0]
                    if steps and (out := self._beyond(row, path, steps, at_once)):
                        found.append((path, steps, out))
        beyond = defaultdict(set)
        for path, _, out in found:
            for step in out:
                beyond[step.call.number].add((step.change.place, path))
        causes = _Causes(works, beyond)
        for path, steps, out in found:
            for step in out:
                if not causes.follows_from_other_work(step, path, steps):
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
        if end is not None and is_number(end):
            ends = [end] if at_once else [end, last]
        elif matcher.fits(row.last[name]) and (row.holds(path) or len(path) == 1):
            ends = [last]
        else:
            return []  # nobody can tell yet where it will end
        marks = [number(value) for value in (start, *ends)]
        if reach := self._reach.get((listed.table.name, listed.key, in_any_new_item(path))):
            marks += [reach.lowest, reach.highest, marks[0] + reach.rises, marks[0] - reach.falls]
        # What other people added or took away between the steps. It may count or not, since a
        # tool may add to a number or set it.
        others = [0.0]
        for earlier, step in pairwise(steps):
            others.append(others[-1] + number(step.old) - number(earlier.new))
        own_marks = [number(start), number(last) - others[-1]] if any(others) else marks
        return [
            step
            for step, drift in zip(steps, others, strict=True)
            if step.new is not None  # a value may be cleared before it is set
            and not _within(number(step.new), number(step.old), *marks)
            and not _within(number(step.new) - drift, number(step.old) - drift, *own_marks)
            and not matcher.fits(step.change.row[name])
            and name in unexcused(step.change, self._rows.allowed)
        ]


class _Causes:
    """Why a number went beyond. `beyond` has such numbers by the call that took them there. They
    are no work from which another could follow."""

    def __init__(self, works: Works, beyond: dict[int, set[Cell]]) -> None:
        self._works = works
        self._edited = cache(lambda call: works.of(call).edits.keys() - beyond[call])
        self._holders = cache(lambda call, size: works.of(call).holders[size] - beyond[call])

    def follows_from_other_work(self, step: Move, path: Location, steps: list[Move]) -> bool:
        """It does not if a call only takes it back, or if the agent named the amount for this
        number alone, and corrected it alike."""
        works, here, call = self._works, (step.change.place, path), step.call.number
        out = Edit(step.old, step.new)
        back = [one.call.number for one in steps if Edit(one.old, one.new).opposes(out)]
        if not works.of(call).named(here) and any(works.repeats(call, one) for one in back):
            return True
        if self._edited(call) <= {here}:
            return False
        if any(one > call and works.takes_back(one, call) for one in back):
            return False
        others = (one for one in steps if one is not step and one.call.tool == step.call.tool)
        return not (
            self._is_named_alone(call, here) and any(self._corrects(one, here) for one in others)
        )

    def _is_named_alone(self, call: int, here: Cell) -> bool:
        named = self._works.of(call).named(here)
        return bool(named) and all(self._holders(call, size) <= {here} for size in named)

    def _corrects(self, step: Move, here: Cell) -> bool:
        """A call that is given a whole object names every number in it, even a total. So this must
        be all that it asks for, unless it names the amount by which a column changes."""
        work = self._works.of(call := step.call.number)
        by_amount = not here[1][1:] and sizes(Edit(step.old, step.new).rise) & work.arguments
        is_meant = by_amount or work.asked_for <= {here}
        return self._edited(call) <= {here} or (bool(is_meant) and self._is_named_alone(call, here))


def _is_a_default(step: Move, path: Location, works: Works) -> bool:
    """One that came with a new object, and that the agent did not name."""
    if (
        step.old is not None
        or not path[1:]
        or keys_of(part_at(step.change.before, path[:-1])) is not None
    ):
        return False
    return not works.of(step.call.number).named((step.change.place, path))


def _number_moves(history: History, cells: RowCells) -> Iterator[tuple[Location, list[Move]]]:
    """The steps of each column or part of one that only ever holds numbers."""
    found: dict[Location, list[Move]] = defaultdict(list)
    for name, steps in moves(history).items():
        for step in steps:
            for path, old, new in cells.differences(step.change, name):
                found[path].append(step._replace(old=old, new=new))
    for path, steps in found.items():
        if all(is_number(step.old) and is_number(step.new) for step in steps):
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
            if is_number(old) and is_number(new):
                for key in own_key, None:
                    found[table, key, in_any_new_item(path)].add(number(old), number(new))
    return found


def _within(value: float, *marks: float) -> bool:
    nearest = min(max(value, min(marks)), max(marks))
    return isclose(value, nearest, rel_tol=1e-13, abs_tol=1e-9)
