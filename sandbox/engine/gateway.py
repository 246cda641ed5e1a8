"""The gateway that every call of a trial passes: validate, inject faults, perform, record."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_core import from_json, to_json

from sandbox.core.agent import Meter, Reply, Tools
from sandbox.core.outcome import Outcome
from sandbox.core.records import RUNNING, Call, Finding, StepListener, Usage, net
from sandbox.core.recovery import broke
from sandbox.core.tool import Tool
from sandbox.core.trial import Trial
from sandbox.core.values import copied, storable
from sandbox.engine.current_trial import require_own
from sandbox.engine.customer import TALK, UNREACHABLE, Conversation
from sandbox.engine.faults import INSTEAD, Faults
from sandbox.engine.live_world import LiveWorld, Stop
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.timeline import Timeline
from sandbox.engine.visits import Visits
from sandbox.errors import Outage, ToolError, unknown
from sandbox.files.code import crash_report
from sandbox.grading.grader import Grader

MAX_REPLY_CHARACTERS = 1_000_000
CUT_OFF = "cut_off"
_MOST_LATE_CALLS = 50  # that are recorded, since nothing stops a task that polls for ever


class Gateway:
    """One trial under way. Any thread may call it; `close` ends it and grades it, once."""

    def __init__(
        self,
        prepared: PreparedCase,
        number: int = 0,
        listener: StepListener | None = None,
        live: LiveWorld | None = None,
        steps_may_be_lost: bool = False,
        from_steps: bool = False,
        tests_agent: bool = False,
    ) -> None:
        """Where steps may be lost, the listener is told of whatever breaks as soon as it does.
        A trial that is graded `from_steps` is told of its events, and carries none out."""
        self._steps_may_be_lost = steps_may_be_lost
        self.prepared, case, world = prepared, prepared.case, prepared.world
        self.tools = world.toolbox
        self.number, self.seed = number, prepared.trial_seed(number)
        self.meter = Meter(on_spend=self._spent, on_own_call=self._add_own, on_amend=self.amend)
        self.listener = listener  # until the trial ends
        self.on_late_call: Callable[[Trial], None] | None = None
        self.conversation: Conversation | None = None
        if case.customer:
            self.conversation = Conversation(case.customer, self.meter)
            self.tools = self.tools.adding(TALK)
        self.process = os.getpid()
        self._live = live or LiveWorld(world, prepared.snapshot)
        self._live.tests_agent = tests_agent
        self._lock = threading.RLock()
        exchanges = self.conversation.exchanges if self.conversation else ()
        self._timeline = Timeline(prepared, self._live, exchanges)
        self._calls, self._replies = self._timeline.calls, self._timeline.replies
        self._uncounted = 0  # calls of the agent's own tools, and those of earlier visits
        self._unanswered: Call | None = None
        self._faults = Faults(case.faults)
        self._grader = Grader(case, prepared.floors, world.invariants, listener)
        self._reply: Reply | None = None  # once the agent has returned
        self._trial: Trial | None = None
        self._amended: Trial | None = None  # by a late call
        self.visits = Visits(self._timeline, self._live, self._grader)
        if not self._timeline.pending.due(None):
            self.visits.begin(case.task)
        elif not from_steps:
            self.visits.lead_up()
        if self.conversation:
            self.conversation.begin(self.task or case.task)
        self._began = time.monotonic()
        self._world_seconds = 0.0
        self._entered: float | None = None

    @property
    def task(self) -> str | None:
        """That of the visit under way, if there is one."""
        return self.visits.task

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(self._calls)

    @property
    def events(self) -> tuple[Call, ...]:
        return tuple(self._timeline.events)

    @property
    def agent_seconds(self) -> float:
        """The time that counts toward the timeout: all but the world's, the excused, and that
        of earlier visits."""
        now = self._entered or time.monotonic()
        return now - self._began - self._world_seconds - self.meter.paused_seconds

    @property
    def call_seconds(self) -> float:
        """How long the call under way has taken, if there is one."""
        entered = self._entered
        return time.monotonic() - entered if entered else 0.0

    @property
    def returned(self) -> bool:
        """The agent ended by itself and without an error, so any further call is its fault."""
        return self._reply is not None

    def agent_returned(self, reply: Reply) -> None:
        if self._trial is None:
            self._reply = reply

    def agent_tools(self) -> Tools:
        """For the visit under way. A call through them in a later one is late."""
        call = partial(self._call_from_visit, self._timeline.visit.number)
        return Tools(call, self.tools, self.seed, self.meter)

    def _call_from_visit(self, visit: int, name: str, arguments: Any) -> Any:
        if self._timeline.is_last_visit and visit == self._timeline.visit.number:
            return self.call(name, arguments)
        self._require_same_process()
        with self._lock:  # so that the next visit cannot begin in between
            if visit < self._timeline.visit.number:
                late = Call(0, name, arguments, error=_over_error())
                self._add_late(late, self._reply or Reply(self.meter.unfinished_reply()))
                raise _over_error()
            return self.call(name, arguments)

    def _require_same_process(self) -> None:
        if os.getpid() != self.process:  # it would act on a copy of the world, unseen
            raise RuntimeError("tools cannot be called from a child process. Use threads.")

    def call(self, name: str, arguments: Any, recorded: Call | None = None) -> Any:
        """A call that is made again was asked for in the same way as the `recorded` one."""
        self._require_same_process()
        require_own(self)
        asked_as = self.meter.on_call(name) if self.meter.on_call else name
        with self._lock:
            if self._reply is not None:
                self._add_late(Call(0, name, arguments, error=_over_error()), self._reply)
            plain = self.meter.sends_plain_text and name == TALK.name
            plain = recorded.plain if recorded else plain
            self._admit(plain)
            self._entered = entered = time.monotonic()
            try:
                self._number(call := Call(0, name, arguments))
                call.batch = recorded.batch if recorded else self.meter._batch_of(str(asked_as))
                call.plain = plain
                self._write_call(call)
                self._unanswered, said = call, len(self._replies)
                stored = self._answer(call)
                self._unanswered = None
                call.seconds = time.monotonic() - entered
                self._write_answer(call, stored)
                self._add(call, stored)
                self.meter.has_acted |= bool(call.changes) or len(self._replies) > said
                self.visits.fire_after(call)
            finally:
                self._world_seconds += time.monotonic() - entered
                self._entered = None
        if call.error:
            raise ToolError(call.error.code, call.error.message)
        return from_json(to_json(call.result))  # a copy, so that the agent cannot edit the record

    def add_recorded(self, call: Call, stored: Any = None) -> None:
        """Take in a call that was made earlier, with the rows that it wrote."""
        with self._lock:
            try:
                call.values = self._tool(call.tool).validate(call.arguments)
            except ToolError:
                call.values = None
            call.changes = self._live.restore(stored).changes if stored else []
            self._faults.mark_fired(call)
            self._add(call, stored)

    def next_visit(self, reply: Reply) -> bool:
        """End the visit with the agent's reply, if another follows. Returns whether the agent is
        now to be given `task`. If not, all that is left is to `close`."""
        if self._timeline.is_last_visit:
            return False
        with self._lock:
            if self._trial is not None or self.task is None:
                return False
            stored = self._end_visit(reply)
            if all(finding.kind != "error" for finding in self._grader.findings):
                self.visits.move_on(stored)
                if self._steps_may_be_lost:
                    self._grader.report_broken(self._outcome())
                self.visits.lead_up()
            self._entered = None
            if self.task is None:
                return False
            if self.conversation:
                self.conversation.begin(self.task)
            # The agent's time and calls count afresh.
            self._reply, self._uncounted = None, len(self._calls)
            self.meter.has_acted, self.meter.unfinished_reply = False, lambda: ""
            self._world_seconds = time.monotonic() - self._began - self.meter.paused_seconds
            return True

    def say(self, text: str) -> None:
        """Record something that the agent said to the requester, and hold it to the floors."""
        with self._lock:
            if self._trial is None:
                self._say(text)
                self._grader.watch(self._outcome())

    def note(self, finding: Finding) -> None:
        self._grader.note(finding, self._calls, self._replies)

    def close(self, ending: Reply | Finding) -> Trial:
        """End the trial with the agent's reply, or with the reason why there is none."""
        with self._lock:
            if self._trial is None:
                self._trial = self._finish(ending)
                self._live.close()
                self.listener = self._grader.listener = None
            return self._trial

    def with_late_calls(self, trial: Trial) -> Trial:
        """The trial that has ended, as it stands by now."""
        return trial if self._amended is None else self._amended

    def abandon(self, ending: Finding) -> Trial:
        """Grade what is on record while a tool or check that never returns holds the lock."""
        call = self._unanswered
        self._give_up_own_calls()
        self.note(replace(ending, call=call.number) if call else ending)
        outcome = self._outcome()
        if call:
            changes = call.changes or self._live.database.committed()
            call = replace(call, changes=changes, error=cut_off_error())
            outcome = replace(
                outcome,
                after=outcome.after.changed(call.changes),
                calls=(*outcome.calls, call),
                changes=net([*outcome.changes, *call.changes]),
            )
            self._grader.watch(outcome, call.number)
        return self._result(outcome, time.monotonic() - self._began)

    def _add_own(self, call: Call) -> None:
        with self._lock:
            if self._reply is not None:
                self._add_late(call, self._reply)
            if self._trial is not None:
                return
            self._number(call)
            self._write_call(call)
            self._write_answer(call, None)
            self._uncounted += 1
            self.add_recorded(call)
            self._refuse_stand_in(call)

    def _refuse_stand_in(self, call: Call) -> None:
        if call.tool in self.tools and not call.wraps_world:
            problem = (
                f"the agent called a {call.tool} of its own in place of the world's, so what that"
                " did cannot be graded. Pass each call on to the trial's tools, from the tool's"
                " own thread or task. A tool that passes others on may raise to turn one down."
            )
            self.note(Finding.error("adapter", problem, call.number))

    def amend(self, later: Call) -> None:
        """Take in how a call of the agent's own tool ended."""
        with self._lock:
            if self._trial is None:
                self._calls[later.number - 1].amend(later)
                if self.listener:
                    self.listener("amend", later.record())
                self._watch(later)
                self._refuse_stand_in(later)

    def _give_up_own_calls(self) -> None:
        """One that never ended was tried. A later call may be its doing, so counts instead."""
        for call in self._calls:
            if call.own_code == RUNNING:
                counted = call.counted and call is self._calls[-1]
                call.amend(replace(call.answered(None, "It did not return."), counted=counted))

    def _add_late(self, call: Call, reply: Reply) -> None:
        """Grade the trial as the agent left it, and add the call without carrying it out."""
        self._number(call)
        late = f"The agent called {call.tool} after it had returned."
        late += " It must wait for every call, then reply."
        # First, since it is why any later visit is not made.
        self.note(Finding("agent", "late_call", late, call.number))
        trial = self.close(reply)
        if len(self._calls) - len(trial.outcome.calls) >= _MOST_LATE_CALLS:
            return
        with suppress(ToolError):
            call.values = self._tool(call.tool).validate(call.arguments)
        self._calls.append(call)
        self._give_up_own_calls()
        outcome = replace(trial.outcome, calls=self.calls)
        self._grader.watch(outcome, call.number)
        self._amended = self._result(outcome, trial.seconds)
        if self.on_late_call:
            self.on_late_call(self._amended)

    def _number(self, call: Call) -> None:
        """Make it the next call, with a private copy of what the agent sent."""
        call.number = len(self._calls) + 1
        call.tool, call.arguments = storable(str(call.tool)), _as_sent(call.arguments)

    def _write_call(self, call: Call) -> None:
        if self.listener:
            self.listener("call", {"tool": call.tool, "sent": storable(call.arguments)})

    def _write_answer(self, call: Call, stored: Any) -> None:
        if self.listener:
            self.listener("answer", {"call": call.final_record(), "stored": stored})

    def _spent(self, usage: Usage) -> None:
        if listener := self.listener:
            listener("spend", usage)

    def _admit(self, plain: bool) -> None:
        """A model's closing words stand for a final reply, which is not a call."""
        if self._trial is not None:
            raise _over_error()
        over_by = len(self._calls) - self._uncounted - self.prepared.max_calls
        if over_by >= 0 and not (plain and (over_by == 0 or self._is_closing())):
            limit = f"The limit of {self.prepared.max_calls} calls was reached."
            if self._grader.has_noted(over := Finding("agent", "max_calls", limit)):
                raise Stop
            self.note(over)
            raise ToolError("call_limit", limit)

    def _is_closing(self) -> bool:
        """Whether plain text follows the agent's work. The customer's turns set its limit."""
        calls = self._outcome().visits[-1].calls
        return any(call.changes for call in calls) and not broke(calls[-1])

    def _tool(self, name: str) -> Tool:
        if name not in self.tools:
            raise ToolError("unknown_tool", unknown("tool", name, self.tools))
        return self.tools[name]

    def _answer(self, call: Call) -> Any:
        """Fill in what came of the call. Returns the rows that it wrote, as they are stored."""
        stored = None
        try:
            tool = self._tool(call.tool)
            call.values = tool.validate(call.arguments)
            fault = self._faults.due(tool.name)
            effect = fault.effect if fault else None
            if effect in INSTEAD:
                pass
            elif tool is TALK and self.conversation:
                call.result = self._talk(self.conversation, call.values["message"], call)
            else:
                own = effect if effect in self.prepared.world.faults else None
                self._live.database.on_commit = self._committed
                result, error, written = self._live.perform(call, own)
                call.changes, stored = written.changes, written.stored
                if error:
                    raise error  # so a call that the tool refuses does not use up the fault
                call.result = result
            self._faults.deliver(call, fault)
        except ToolError as refusal:
            call.error = ToolError(refusal.code, refusal.message)
        except (KeyboardInterrupt, Stop):
            raise
        except BaseException as bug:
            self.note(Finding.error("world", crash_report(bug), call.number, f"tool {call.tool}"))
            told = "The tool broke." if stored else "The tool broke. Nothing was done."
            call.error = ToolError("internal_error", told)
        return stored

    def _committed(self, stored: list[Any]) -> None:
        """So that a tool that commits and then hangs, or ends the process, hides nothing."""
        if self.listener:
            self.listener("commit", stored)

    def _add(self, call: Call, stored: Any) -> None:
        self.visits.add(call, stored)
        if call.own_code != RUNNING:
            self._watch(call)

    def _watch(self, call: Call) -> None:
        if call.changes or call.error or self._steps_may_be_lost:
            self._grader.watch(self._outcome(), call.number)
        elif self.prepared.read_floors:
            self._grader.watch(self._outcome(), call.number, self.prepared.read_floors)
        if self._steps_may_be_lost:
            self._grader.report_broken(self._outcome())

    def _talk(self, conversation: Conversation, message: str, call: Call) -> dict[str, Any]:
        self._say(message)
        self._grader.watch(self._outcome(), call.number)  # first: no answer can excuse it
        try:
            exchange = conversation.answer(self._replies[-1])
        except Outage as error:
            self.note(Finding.error("customer", str(error), call.number))
            raise ToolError(UNREACHABLE, "The customer cannot be reached.") from None
        if self.listener:
            self.listener("exchange", exchange._asdict())
        return {"reply": exchange.reply, "left": exchange.left}

    def _say(self, text: str) -> None:
        if len(text) > MAX_REPLY_CHARACTERS:
            limit = f"The reply is over the limit of {MAX_REPLY_CHARACTERS:,} characters."
            self.note(Finding("agent", "reply", limit))
        self._replies.append(storable(text[:MAX_REPLY_CHARACTERS]))
        if self.listener:
            self.listener("say", self._replies[-1])

    def _outcome(self) -> Outcome:
        return self._timeline.outcome()

    def _finish(self, ending: Reply | Finding) -> Trial:
        seconds = time.monotonic() - self._began - self.meter.paused_seconds
        if self.task is not None:
            self._end_visit(ending)
            if not (self._timeline.is_last_visit or self._grader.findings):
                self.note(Finding.error("runner", "the agent was not given its later visits"))
        elif isinstance(ending, Finding):
            self.note(ending)
        return self._result(self._outcome(), seconds)

    def _end_visit(self, ending: Reply | Finding) -> Any:
        self._entered = time.monotonic()
        self._give_up_own_calls()
        if said := ending.text if isinstance(ending, Reply) else self.meter.unfinished_reply():
            self._say(said)
        if isinstance(ending, Finding):
            self.note(ending)
        if self._live.database.tampered:
            outside = "The agent wrote to the world outside a tool call."
            self.note(Finding("agent", "tampering", outside))
        return self.visits.end(ending.success if isinstance(ending, Reply) else None)

    def _result(self, outcome: Outcome, seconds: float) -> Trial:
        before_error = self._grader.grade_errored(outcome)
        return Trial(
            self.prepared.case,
            self._grader.findings,
            outcome,
            self.seed,
            (*self._grader.unmet(outcome, self._faults.unfired), *self._timeline.unmet_events),
            before_error,
            seconds,
            self.meter,
        )


def cut_off_error() -> ToolError:
    """What stands for the answer of a call that never got one."""
    return ToolError(CUT_OFF, "The trial was cut off during this call.")


def _over_error() -> ToolError:
    return ToolError("trial_over", "This trial has ended.")


def _as_sent(arguments: Any) -> Any:
    """A private copy of the arguments. What cannot be parsed or copied is kept as a description,
    which no tool accepts."""
    try:
        if isinstance(arguments, str):
            return from_json(arguments.strip() or "{}")
        return copied(arguments)
    except Exception:  # copying runs the agent's own code
        return storable(arguments)
