"""Which of a retry's calls do something that an earlier attempt had yet to do.

Calls are told apart by their effects, since two attempts may use other tools, words and orders.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from sandbox.core.records import Call, Change
from sandbox.core.values import jsonable, storable
from sandbox.engine.customer import TALK
from sandbox.grading.renaming import Renaming


class _Effect(NamedTuple):
    """One row or column that a call wrote, or else the call itself."""

    call: Call
    change: Change | None = None


class Remaining:
    """`renaming` learns which of the earlier attempt's ids stand for the retry's."""

    def __init__(self, calls: Sequence[Call], renaming: Renaming) -> None:
        self._calls, self._renaming = calls, renaming
        self._left: dict[Hashable, list[_Effect]] = defaultdict(list)
        self._counts = Counter[int]()  # of the effects that are left, by their call's number
        self._new: set[Hashable] = set()  # the rows that either attempt has added
        for call in calls:
            for kind, effect in self._effects(call):
                self._left[kind].append(effect)
                self._counts[call.number] += 1

    def take_off(self, made: Call) -> None:
        """For each thing that this call has done, the retry's nearest."""
        for kind, done in self._effects(made):
            if not (alike := self._left[kind]):
                continue
            index = max(range(len(alike)), key=lambda at: _shared(done, alike[at]))
            call, change = alike.pop(index)
            self._counts[call.number] -= 1
            if change and done.change:
                self._renaming.compare_changes([change], [done.change])
            if call.tool == made.tool:
                self._renaming.compare("", call.result, made.result)

    def calls(self) -> Iterator[Call]:
        """A repeat that changed nothing, as after a lost response, goes with its first try."""
        done: list[Call] = []
        for call in self._calls:
            if not self._counts[call.number]:
                done += [call] if call.changes else []
            elif call.changes or not any(map(partial(repeats, call), done)):
                yield call

    def _effects(self, call: Call) -> Iterator[tuple[Hashable, _Effect]]:
        if not call.changes:
            is_read = not (call.fault or call.tool == TALK.name)
            asked = repr(storable(call.arguments)) if is_read else None
            yield (call.tool, call.fault, asked), _Effect(call)
        for change in call.changes:
            row = change.table, repr(jsonable(change.key))
            if change.kind == "added":
                self._new.add(row)
            which = change.table if row in self._new else row  # a new row's key may be any
            for column in change.fields or [""]:
                yield (which, change.kind, column), _Effect(call, change)


def repeats(one: Call, other: Call) -> bool:
    return (one.tool, one.arguments) == (other.tool, other.arguments)


def _shared(one: _Effect, other: _Effect) -> int:
    """How many values their rows have in common, apart from their keys."""
    if not (one.change and other.change):
        return 0
    ours, theirs = jsonable(one.change.row), jsonable(other.change.row)
    return sum(theirs.get(name) == ours[name] for name in ours.keys() - one.change.key.keys())
