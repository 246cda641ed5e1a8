"""Finding state outside the database: the same call after the same writes must do the same."""

import itertools
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from pydantic_core import from_json, to_json

from sandbox.core.backend import Database, Snapshot
from sandbox.core.records import Call, Change
from sandbox.core.values import jsonable, storable
from sandbox.engine.caches import Caches
from sandbox.engine.tool_variables import variables_digest
from sandbox.engine.world import World
from sandbox.errors import ToolError
from sandbox.grading.expected import Allowed, unexcused
from sandbox.grading.generated_ids import AFTERWARDS
from sandbox.grading.renaming import Difference, Renaming
from sandbox.tools.queries import Query, noted_queries

_MOST_BYTES = 16_000_000  # of first answers, for each world
_ENTRY_BYTES = 400
_WAIT_SECONDS = 2.0  # for a call in another thread, from when it began
_STALE = (
    "answered from what it read earlier, although those rows are now different. Take its cache"
    " out, since only the database is put back between trials."
)
# Snapshots with equal rows share a name, so that their cases are compared with each other.
start_names: WeakKeyDictionary[Snapshot, Hashable] = WeakKeyDictionary()


class StateOutsideDatabase(Exception):
    """A world did something else when it was given the same calls from the same start."""


@dataclass(slots=True)
class _Answer:
    """What came of a call the first time."""

    number: int  # stands for the start and the writes, up to and including this call
    text: bytes
    settled: bool = False  # no earlier call is left to compare it with


class _Key(NamedTuple):
    """Calls with the same key must do the same."""

    state: Hashable  # the start, the writes so far and the world's time
    tool: str
    sent: bytes
    fault: str | None


class Example(NamedTuple):
    """Calls from a start, of which the last made a certain kind of write."""

    snapshot: Snapshot
    calls: list[tuple[datetime, Call]]  # each with the world's time
    tried_for: set[str]  # the endings of other calls that have had it made again


class _Memory:
    """What the calls of one world have done in this process."""

    def __init__(self, world: World) -> None:
        self.lock, self.making_again = threading.Lock(), threading.Lock()
        self.answers: dict[_Key, _Answer] = {}
        self.size = 0
        self.numbers = itertools.count()
        self.examples: dict[str, dict[tuple[str, str], Example]] = {}  # by tool, table and kind
        self.under_way: dict[threading.Event, tuple[str, float]] = {}
        self.caches = Caches()
        self.allowed = [Allowed(one, world.schema) for one in world.allowances]
        self.problems: dict[str, str] = {}  # by tool, why no call of it counts
        self.variables = variables_digest(world)


_memories: WeakKeyDictionary[World, _Memory] = WeakKeyDictionary()


class Repeats:
    """Holds the calls of one trial to what the same calls did in earlier ones."""

    def __init__(self, world: World, snapshot: Snapshot, database: Database) -> None:
        self._world, self._snapshot, self._database = world, snapshot, database
        self._memory = _memories.get(world) or _memories.setdefault(world, _Memory(world))
        self._position: Hashable = start_names.get(snapshot)  # None once it cannot be followed
        self._renaming = Renaming(snapshot.state)
        self.now = snapshot.now
        self._calls: list[tuple[datetime, Call]] = []
        self._key: _Key
        self._first: _Answer | None = None
        self._unsettled = False  # the call in hand has no settled answer to be held to
        self._queries: list[Query] = []  # of an unsettled call
        self._unchecked: list[tuple[Call, _Answer | None]] = []

    def stop(self) -> None:
        """The database no longer holds just what the calls so far have written."""
        self._position = None

    def graded(self, changes: list[Change]) -> list[Change]:
        """What may change in every case may also differ between trials, as a heartbeat does."""
        allowed = self._memory.allowed
        return [change for change in changes if unexcused(change, allowed)] if allowed else changes

    @contextmanager
    def watching(self, call: Call, fault: str | None) -> Iterator[None]:
        """Around a call and its `compare`, so that other threads can wait for what it shows."""
        memory, sent = self._memory, call.arguments
        if self._renaming.pairs:
            sent = self._renaming.backward(sent := storable(sent))
            # An id of the earlier trial names no row in this one.
            if self._renaming.forward(sent) != storable(call.arguments):
                self.stop()
        self._key = _Key((self._position, self.now), call.tool, to_json(sent), fault)
        self._first = memory.answers.get(self._key)
        self._unsettled = not (self._first and self._first.settled)
        if not self._unsettled:
            yield
            return
        memory.under_way[done := threading.Event()] = call.tool, time.monotonic()
        self._queries = []
        token = noted_queries.set(self._queries)
        try:
            yield
            memory.caches.note(call.tool, self._key.sent, self._queries, self._snapshot)
        finally:
            noted_queries.reset(token)
            del memory.under_way[done]
            done.set()

    def compare(self, call: Call, moves_on: bool) -> None:
        """Take a call with what came of it. It `moves_on` if later calls may depend on it."""
        memory = self._memory
        if self._position is None:
            return
        self._calls.append((self.now, call))
        if self._unsettled and call.changes:
            example = Example(self._snapshot, list(self._calls), set())
            for change in call.changes:
                examples = memory.examples.setdefault(call.tool, {})
                examples.setdefault((change.table, change.kind), example)
        answer = _answer(call)
        text = to_json(self._renaming.backward(answer) if self._renaming.pairs else answer)
        self._first = first = self._first or self._remember(text)
        unsure = first.text != text or self._renaming.pairs
        differs = unsure and self.differs(_call(from_json(first.text)), call, self._renaming)
        if differs or self._renaming.has_short_keys:  # which could not be told from other numbers
            self.stop()
        elif moves_on:
            self._position = first.number

    def problem(
        self, call: Call, make_again: Callable[[Example], None]
    ) -> StateOutsideDatabase | None:
        """One case may leave state for another, which no comparison of like calls can show. So if
        a tool's variables have changed, and it now leaves out a write that it has made before,
        the calls that made that write are made again, once."""
        problems, tools = self._memory.problems, [call.tool]
        if self._unsettled:
            self._unchecked.append((call, self._first))
        # Starting another service takes longer than an agent's HTTP client may wait.
        while self._unchecked and (call.tool == AFTERWARDS or not self._is_a_service):
            one, first = self._unchecked.pop(0)
            tools.append(one.tool)
            if one.tool not in problems:
                self._check_for_state(one, make_again)
                if first:
                    first.settled = True
        return next((StateOutsideDatabase(problems[t]) for t in tools if t in problems), None)

    def _check_for_state(self, call: Call, make_again: Callable[[Example], None]) -> None:
        memory, ending = self._memory, call.error.code if call.error else ""
        under_way = memory.under_way.copy().items()
        racing = [(done, began) for done, (tool, began) in under_way if tool == call.tool]
        if (racing or self._left_out(call, ending)) and self._variables_changed():
            for done, began in racing:  # the call that left the state may not have ended yet
                done.wait(began + _WAIT_SECONDS - time.monotonic())
            with memory.making_again:
                while left_out := self._left_out(call, ending):
                    make_again(left_out[0])
                    left_out[0].tried_for.add(ending)
        asked = call, self._key.sent, self._queries, self._database
        if memory.caches.is_stale(*asked, self._variables_changed):
            memory.problems.setdefault(call.tool, f"{call.tool or 'afterwards'} {_STALE}")

    def differs(self, old: Call, new: Call, renaming: Renaming) -> bool:
        """If so, no call of its tool counts. But rows with random keys may be picked by their
        order, and then only another ending or a changed variable shows more than chance."""
        by_chance = renaming.has_other_keys
        if difference := renaming.compare_calls(old, new):
            by_chance &= difference.place not in ("error", "changes")
            if not by_chance or (not self._is_a_service and self._variables_changed()):
                self._note_problem(new, difference)
        return bool(difference)

    def _note_problem(self, call: Call, difference: Difference) -> None:
        """From now on no call of this tool counts, even one that agrees with the first."""
        why = (
            f"{call.tool or 'afterwards'} did something else after the same calls from the same"
            f" start: {difference}. Keep all that a tool remembers in the world's tables, and let"
            " chance and the clock decide only ids and times."
        )
        if self._is_a_service:
            why += (
                " If the service keeps state in memory, set `restart: true` under `world`. If the"
                " write does not matter, list it under the world's `may_change`."
            )
        for tool in call.tool, self._key.tool:  # the call in hand may be what had it made again
            self._memory.problems.setdefault(tool, why)

    def _left_out(self, call: Call, ending: str) -> list[Example]:
        made = {(change.table, change.kind) for change in call.changes}
        examples = self._memory.examples.get(call.tool, {}).copy().items()
        left_out = (one for kind, one in examples if kind not in made)
        return [one for one in left_out if ending not in one.tried_for]

    def _variables_changed(self) -> bool:
        return self._is_a_service or variables_changed(self._world)

    @property
    def _is_a_service(self) -> bool:
        """Its variables are out of sight."""
        return not all(map(callable, self._world.tools))

    def _remember(self, text: bytes) -> _Answer:
        memory = self._memory
        size = _ENTRY_BYTES + len(text) + len(self._key.sent)
        with memory.lock:
            if memory.size + size > _MOST_BYTES:
                memory.answers, memory.size = {}, 0
            memory.size += size
            return memory.answers.setdefault(self._key, _Answer(next(memory.numbers), text))


def variables_changed(world: World) -> bool:
    """Whether a variable that its tools can reach has changed since this process first used it."""
    return world in _memories and variables_digest(world) != _memories[world].variables


def _answer(call: Call) -> list[Any]:
    error = call.error and [call.error.code, storable(call.error.message)]
    changes = [[c.table, jsonable(c.key), c.kind, jsonable(c.row)] for c in call.changes]
    return [call.result, error, changes]


def _call(answer: list[Any]) -> Call:
    result, error, rows = answer
    changes = [
        Change(table, key, None if kind == "added" else row, None if kind == "removed" else row)
        for table, key, kind, row in rows
    ]
    return Call(0, "", {}, result=result, error=error and ToolError(*error), changes=changes)
