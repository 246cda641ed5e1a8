"""Taking one trial from visit to visit, and carrying out its events."""

from collections.abc import Callable
from typing import Any

from sandbox.core.backend import Written
from sandbox.core.records import Call, Finding, StepKind
from sandbox.engine.events import Events, Timing
from sandbox.engine.live_world import LiveWorld
from sandbox.engine.stopped_calls import StoppedCalls
from sandbox.engine.timeline import Timeline
from sandbox.errors import InputError, ToolError
from sandbox.files.code import crash_report
from sandbox.grading.answer_key import AnswerKey
from sandbox.grading.grader import Grader


class Visits:
    """All that the world does around the agent's calls. The gateway holds its lock meanwhile."""

    def __init__(self, timeline: Timeline, live: LiveWorld, grader: Grader) -> None:
        self._timeline, self._live, self._grader = timeline, live, grader
        self.task: str | None = None  # of the visit under way
        # For its key: the rows and the events that it began with, and when each event then came.
        self._began: tuple[list[Any], Events]
        self._timing: Timing = ()
        self._stopped: StoppedCalls | None = None  # only in a case with faults

    @property
    def key(self) -> AnswerKey | None:
        """That of the visit under way."""
        return self._grader.key

    def lead_up(self) -> None:
        """Carry out the events that come before the visit, and then begin it."""
        timeline = self._timeline
        for index in timeline.pending.due(None):
            if (event := self._fire(index)).error or self._grader.errored:
                self._cannot_begin(str(event))
                return
        try:
            task = timeline.visit.task(timeline.pending)
        except InputError as error:
            self._cannot_begin(f"in its task, {error}")
            return
        self._write_down("visit", task)
        self.begin(task)

    def begin(self, task: str) -> None:
        timeline = self._timeline
        timeline.set_task(task)
        self._began, self._timing = (list(timeline.stored), timeline.pending.copy()), ()
        if timeline.prepared.case.faults:
            self._stopped = StoppedCalls(timeline.prepared, timeline.visit.now)
        try:
            self._grader.key = timeline.visit.key_after(timeline.stored, timeline.pending)
        except InputError as error:
            self._cannot_begin(f"its key cannot be worked out: {error}")
        else:
            self.task = task

    def add(self, call: Call, stored: Any) -> None:
        """Put a call or an event on record."""
        self._timeline.add(call, stored)
        if self._stopped and not self._grader.errored:
            self._stopped.add(call, self._timeline.stored)

    def fire_after(self, call: Call) -> None:
        if self._timeline.pending.waiting and call.took_effect:
            for index in self._timeline.pending.due(call.tool):
                self._fire(index)

    def end(self, claim: bool | None, afterwards: Callable[[], Written] | None = None) -> Any:
        """Grade the visit. Returns the rows that the world first wrote by itself, as stored."""
        timeline, grader = self._timeline, self._grader
        self.task, timeline.claim = None, claim
        grader.watch(outcome := timeline.outcome())
        # The world must not act on work that an error kept the agent from finishing.
        written = Written([]) if grader.errored else (afterwards or self._run_afterwards)()
        timeline.add_afterwards(written.changes, written.stored)
        if written.changes:
            grader.watch(outcome := timeline.outcome())
        if not grader.errored:
            grader.key = timeline.visit.key_as_it_went(*self._began, self._timing) or grader.key
        if self._stopped and grader.key and not timeline.prepared.case.draft:
            grader.hold_against(self._stopped.findings(grader.key))
        grader.grade(outcome)
        return written.stored

    def move_on(self, stored: Any) -> None:
        """From a visit that has ended with these rows."""
        self._write_down("visited", {"claim": self._timeline.claim, "stored": stored})
        self._grader.next_visit()
        self._timeline.move_on()

    def add_recorded_end(self, claim: bool | None, stored: Any) -> None:
        self.move_on(self.end(claim, lambda: self._live.restore(stored)))

    def add_recorded_event(self, index: int, event: Call, stored: Any) -> None:
        del self._timeline.pending.waiting[index]
        self._timeline.pending.results[index] = event.result
        event.changes = self._live.restore(stored).changes
        self._add_event(index, event, stored)

    def _fire(self, index: int) -> Call:
        event, (_, error, written) = self._timeline.pending.perform(index, self._live)
        event.number = len(self._timeline.calls)
        if error and not event.error:
            event.error = ToolError("internal_error", "The tool broke.")
            self._note(Finding.error("world", crash_report(error), subject=f"tool {event.tool}"))
        self._write_down(
            "event", {"index": index, "call": event.record(), "stored": written.stored}
        )
        self._add_event(index, event, written.stored)
        return event

    def _add_event(self, index: int, event: Call, stored: Any) -> None:
        self.add(event, stored)
        outcome = self._timeline.outcome()
        before = (call.tool for call in outcome.visits[-1].calls if call.took_effect)
        self._timing += ((index, tuple(before)),)
        self._grader.watch_event(outcome, event)

    def _run_afterwards(self) -> Written:
        _, error, written = self._live.run_afterwards(self._timeline.is_last_visit)
        if error:
            problem = f"`afterwards` raised {crash_report(error)}"
            self._note(Finding.error("world", problem, subject="world afterwards"))
        return written

    def _cannot_begin(self, why: str) -> None:
        """That is to be expected if the agent did not do its part in an earlier visit."""
        if not self._grader.findings:
            number = self._timeline.visit.number
            self._note(Finding.error("case", f"visit {number} could not begin: {why}"))

    def _note(self, finding: Finding) -> None:
        self._grader.note(finding, self._timeline.calls, self._timeline.replies)

    def _write_down(self, kind: StepKind, payload: Any) -> None:
        if listener := self._grader.listener:
            listener(kind, payload)
