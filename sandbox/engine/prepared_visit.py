"""One visit of a case, checked against its world: its time, its events and its answer key."""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from functools import partial
from typing import Any

from sandbox.core.backend import Snapshot
from sandbox.core.case import Visit
from sandbox.core.schema import SeedRows
from sandbox.engine.events import (
    Events,
    Timing,
    WorldWithEvents,
    check_events,
    refuse_generated_ids,
    require_earlier,
)
from sandbox.engine.live_world import LiveWorld
from sandbox.engine.reference_calls import check_written_calls, make_written_calls, with_results
from sandbox.engine.world import World
from sandbox.errors import InputError, ToolError, within
from sandbox.files.code import crash_report
from sandbox.grading.answer_key import AnswerKey
from sandbox.grading.generated_ids import Passes
from sandbox.grading.like_calls import WrittenCalls

_MOST_TIMINGS = 100  # whose keys are kept


class PreparedVisit:
    """`snapshot` is the start of the whole trial, and `number` counts from 1."""

    def __init__(
        self, world: World, snapshot: Snapshot, visit: Visit, number: int, now: datetime
    ) -> None:
        self.visit, self.number, self.now = visit, number, now
        self._world, self._snapshot = world, snapshot
        check_events(visit.events, world, snapshot.state)
        if visit.events or number > 1:
            with within("task"):
                require_earlier(visit.task, visit.events)
        events, expect = Events(visit.events, world), visit.expect
        self._like_tools = {c.tool for one in (expect, *expect.any_of) for c in one.like_calls}
        self._by_timing: dict[Timing, AnswerKey] = {}
        # What others or an earlier visit have written can differ from trial to trial.
        self._start_varies = number > 1 or bool(events.due(None))
        with within("expect"):
            self.key = self._key(None, events) if self._start_varies else self._key([], events)
        if number == 1 and self._start_varies:
            stored = self._try_events(events)
            with within("expect"):
                self.key = self.key_after(stored, events)

    def task(self, events: Events) -> str:
        """Raises InputError if it names something that an event did not return."""
        task = self.visit.task
        return str(with_results(task, events.results)) if self.visit.events else task

    def key_after(self, stored: Sequence[Any], events: Events) -> AnswerKey:
        """The key for a trial that has written these rows, and has these events still to come.
        Raises InputError if its `like_calls` cannot be made there."""
        return self._key(stored, events) if self._start_varies and self._like_tools else self.key

    def key_as_it_went(
        self, stored: Sequence[Any], events: Events, timing: Timing
    ) -> AnswerKey | None:
        """As `key_after`, but `like_calls` meet only the events that the agent met, and when it
        did. None if there is nothing for that to change, or if they cannot be made so."""
        if not (self._like_tools and events.waiting):
            return None
        wanted = self._like_tools.__contains__
        timing = tuple((index, tuple(sorted(filter(wanted, tools)))) for index, tools in timing)
        if timing in self._by_timing:
            return self._by_timing[timing]
        try:
            key = self._key(stored, events, timing)
        except InputError:  # the work needs an event that the agent did not bring about
            return None
        if not self._start_varies and len(self._by_timing) < _MOST_TIMINGS:
            self._by_timing[timing] = key
        return key

    def _key(
        self, stored: Sequence[Any] | None, events: Events, timing: Timing | None = None
    ) -> AnswerKey:
        """With no `stored` rows to start from, `like_calls` are checked and not made."""
        world, snapshot = self._world, self._snapshot

        def make_calls(written: WrittenCalls) -> Passes | None:
            if stored is None:
                check_written_calls(world, written)
                for place, call in written:
                    with within(*place, "with"):
                        refuse_generated_ids(call.tool, call.arguments, snapshot.state)
                return None
            usual = events.timing_among([call.tool for _, call in written])
            at = snapshot.with_rows(SeedRows({}), self.now) if self.number > 1 else snapshot
            return make_written_calls(
                world,
                at,
                written,
                partial(WorldWithEvents, stored, events, usual if timing is None else timing),
            )

        alone = self.number == 1 and not self.visit.events
        afterwards = world.afterwards is not None
        return AnswerKey(self.visit.expect, world, snapshot.state, make_calls, alone, afterwards)

    def _try_events(self, events: Events) -> list[Any]:
        """No agent can have a part in the failure of an event before the first visit."""
        stored = []
        with closing(LiveWorld(self._world, self._snapshot)) as live:
            for index in events.due(None):
                _, (_, error, written) = events.perform(index, live)
                if error:
                    how = error if isinstance(error, ToolError) else crash_report(error)
                    raise InputError(f"this event fails with {how}", "events", index)
                stored.append(written.stored)
        with within("task"):
            self.task(events)
        return stored
