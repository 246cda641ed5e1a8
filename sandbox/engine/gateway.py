"""The gateway that every call of a trial passes: validate, inject faults, transact, record."""

import os
import threading
import time
from copy import deepcopy
from typing import Any

from pydantic_core import from_json, to_json

from sandbox.core.agent import Meter, Reply
from sandbox.core.context import Context
from sandbox.core.outcome import Outcome
from sandbox.core.records import Call, Change, Finding, Net
from sandbox.core.trial import Trial
from sandbox.core.values import jsonable, storable
from sandbox.engine.customer import TALK, UNREACHABLE, Conversation
from sandbox.engine.faults import INSTEAD, Faults
from sandbox.engine.prepared_case import PreparedCase
from sandbox.errors import Outage, ToolError, unknown
from sandbox.files.code import crash_report
from sandbox.grading.grader import Grader, StepListener
from sandbox.tools.functions import Tool

MAX_REPLY_CHARACTERS = 1_000_000


class Stop(BaseException):
    """Unwinds an agent whose trial is over. `except Exception` does not catch it."""


class Gateway:
    """One trial under way. Any thread may call it; `close` ends it and grades it, once."""

    def __init__(
        self, prepared: PreparedCase, number: int = 0, witness: StepListener | None = None
    ) -> None:
        self.prepared = prepared
        self.tools = prepared.world.toolbox
        self.seed = prepared.trial_seed(number)
        self.meter = Meter(on_spend=(lambda usage: witness("spend", usage)) if witness else None)
        self.witness = witness
        self.conversation: Conversation | None = None
        if customer := prepared.case.customer:
            self.conversation = Conversation(customer, prepared.case.task, self.meter)
            self.tools = self.tools | {TALK.name: TALK}
        self._database = prepared.borrow()
        self._context = Context(self._database.session, prepared.world.now, prepared.start)
        self._lock = threading.RLock()
        self.process = os.getpid()
        self._calls: list[Call] = []
        self._net = Net()
        self._replies: list[str] = []
        self._faults = Faults(prepared.case.faults)
        self._grader = Grader(prepared, witness)
        self._trial: Trial | None = None
        self._began = time.monotonic()
        self._world_seconds = 0.0
        self._entered: float | None = None

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(self._calls)

    @property
    def agent_seconds(self) -> float:
        """The time that counts toward the timeout: all but the world's and the excused."""
        now = self._entered or time.monotonic()
        return now - self._began - self._world_seconds - self.meter.paused_seconds

    @property
    def call_seconds(self) -> float:
        """How long the call under way has taken, if there is one."""
        entered = self._entered
        return time.monotonic() - entered if entered else 0.0

    def call(self, name: str, arguments: Any) -> Any:
        if os.getpid() != self.process:  # it would act on a copy of the world, unseen
            raise RuntimeError("tools cannot be called from a child process. Use threads.")
        with self._lock:
            self._admit()
            self._entered = entered = time.monotonic()
            try:
                call = self._handle(storable(str(name)), _as_sent(arguments))
            finally:
                self._world_seconds += (seconds := time.monotonic() - entered)
                self._entered = None
            call.seconds = seconds
        if call.error:
            raise ToolError(call.error.code, call.error.message)
        return from_json(to_json(call.result))  # a copy, so that the agent cannot edit the record

    def say(self, text: str) -> None:
        """Record something that the agent said to the requester, and hold it to the floors."""
        with self._lock:
            if self._trial is None:
                self._say(text)
                self._grader.watch(self._outcome())

    def note(self, finding: Finding) -> None:
        self._grader.note(finding, len(self._calls))

    def close(self, ending: Reply | Finding) -> Trial:
        """End the trial with the agent's reply, or with the reason why there is none."""
        with self._lock:
            if self._trial is None:
                self._trial = self._finish(ending)
                self.prepared.give_back(self._database)
            return self._trial

    def abandon(self, ending: Finding) -> Trial:
        """Grade what is on record while a tool or check that never returns holds the lock."""
        self.note(ending)
        return self._result(self._outcome(), time.monotonic() - self._began)

    def _admit(self) -> None:
        if self._trial is not None:
            raise ToolError("trial_over", "This trial has ended.")
        if len(self._calls) >= self.prepared.max_calls:
            limit = f"the limit of {self.prepared.max_calls} calls was reached"
            if self._grader.has_noted(over := Finding("agent", "max_calls", limit)):
                raise Stop
            self.note(over)
            raise ToolError("call_limit", f"{limit.capitalize()}.")

    def _handle(self, name: str, arguments: Any) -> Call:
        call = Call(len(self._calls) + 1, name, arguments)
        if self.witness:
            self.witness("call", [name, storable(arguments)])
        try:
            if name not in self.tools:
                raise ToolError("unknown_tool", unknown("tool", name, self.tools))
            call.values = self.tools[name].validate(arguments)
            self._execute(self.tools[name], call.values, call)
        except ToolError as error:
            call.error = error.with_traceback(None)
        except (KeyboardInterrupt, Stop):
            raise
        except BaseException as error:
            self.note(Finding.error("world", crash_report(error), call.number, f"tool {name}"))
            call.error = ToolError("internal_error", "The tool broke. Nothing was done.")
        self._calls.append(call)
        self._net.add(call.changes)
        if call.changes or call.error:
            self._grader.watch(self._outcome(), call.number)
        elif self.prepared.read_floors:
            self._grader.watch(self._outcome(), call.number, self.prepared.read_floors)
        return call

    def _execute(self, tool: Tool, values: dict[str, Any], call: Call) -> None:
        fault = self._faults.due(tool.name)
        effect = fault.effect if fault else None
        if effect in INSTEAD:
            pass
        elif tool is TALK and self.conversation:
            call.result = self._talk(self.conversation, values["message"], call)
        else:
            # A call that the tool refuses raises here, and so does not use up the fault.
            self._context.fault = effect if effect in self.prepared.world.faults else None
            call.result, call.changes = self._database.transact(lambda: self._work(tool, values))
        self._faults.deliver(call, fault)

    def _talk(self, conversation: Conversation, message: str, call: Call) -> dict[str, Any]:
        self._hear(message)
        self._grader.watch(self._outcome(), call.number)  # first: no answer can excuse it
        try:
            exchange = conversation.answer(self._replies[-1])
        except Outage as error:
            self.note(Finding.error("customer", str(error), call.number))
            raise ToolError(UNREACHABLE, "The customer cannot be reached.") from None
        if self.witness:
            self.witness("exchange", exchange._asdict())
        return {"reply": exchange.reply, "left": exchange.left}

    def _work(self, tool: Tool, values: dict[str, Any]) -> Any:
        result = tool(self._context, _copied(values))
        self._context.db.flush()
        return jsonable(result)

    def _hear(self, text: str) -> None:
        if len(text) > MAX_REPLY_CHARACTERS:
            limit = f"the reply is over the limit of {MAX_REPLY_CHARACTERS:,} characters"
            self.note(Finding("agent", "reply", limit))
        self._replies.append(storable(text[:MAX_REPLY_CHARACTERS]))

    def _say(self, text: str) -> None:
        self._hear(text)
        if self.witness:
            self.witness("say", self._replies[-1])

    def _outcome(
        self, afterwards: list[Change] | None = None, claim: bool | None = None
    ) -> Outcome:
        prepared = self.prepared
        return Outcome(
            prepared.world,
            prepared.case.task,
            prepared.start,
            self._database.state,
            tuple(self._calls),
            tuple(afterwards or ()),
            tuple(self._replies),
            claim,
            tuple(self.conversation.exchanges) if self.conversation else (),
            self._net.changes,
        )

    def _finish(self, ending: Reply | Finding) -> Trial:
        seconds = time.monotonic() - self._began
        self._entered = time.monotonic()
        if isinstance(ending, Finding):
            self.note(ending)
        if said := ending.text if isinstance(ending, Reply) else self.meter.unfinished_reply():
            self._say(said)
        if self._database.tampered:
            self.note(Finding("agent", "tampering", "it wrote to the world outside a tool call"))
        claim = ending.success if isinstance(ending, Reply) else None
        outcome = self._outcome(claim=claim)
        self._grader.watch(outcome)
        if afterwards := self._settle():
            self._net.add(afterwards)
            outcome = self._outcome(afterwards, claim)
            self._grader.watch(outcome)
        self._grader.grade(outcome)
        return self._result(outcome, seconds)

    def _settle(self) -> list[Change]:
        if (afterwards := self.prepared.world.afterwards) is None:
            return []
        self._context.fault = None

        def work() -> None:
            afterwards(self._context)
            self._context.db.flush()

        try:
            return self._database.transact(work)[1]
        except Exception as error:
            self.note(Finding.error("world", crash_report(error), subject="world afterwards"))
            return []

    def _result(self, outcome: Outcome, seconds: float) -> Trial:
        return Trial(
            self.prepared.case,
            self._grader.findings,
            outcome,
            self.seed,
            self._grader.unmet(outcome, self._faults.unfired),
            self._grader.wrote_wrongly(outcome),
            seconds,
            self.meter,
        )


def _as_sent(arguments: Any) -> Any:
    """A private copy of the arguments. JSON text is parsed, or kept as it is if it is broken."""
    try:
        if isinstance(arguments, str):
            return from_json(arguments.strip() or "{}")
        return _copied(arguments)
    except Exception:
        return storable(arguments)


def _copied(values: Any) -> Any:
    if type(values) is dict:
        return {k: v if type(v) in (str, int) else deepcopy(v) for k, v in values.items()}
    return deepcopy(values)
