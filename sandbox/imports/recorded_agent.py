"""An agent that says and calls what a trace recorded."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile, zip_longest
from typing import Any

from sandbox.core.agent import Reply, Tools
from sandbox.core.call_rules import Called, NeverCalled
from sandbox.core.phrases import normalised
from sandbox.core.records import Call, Exchange
from sandbox.core.tool import Tool
from sandbox.core.wording import sentence
from sandbox.engine.current_trial import current_trial
from sandbox.engine.customer import TALK
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.recorded_calls import make_again
from sandbox.engine.reference_calls import read_arguments
from sandbox.errors import InputError, Outage, ToolError
from sandbox.imports.messages import Conversation, Said, as_text, tool_meant
from sandbox.imports.recorded_results import Departure, RecordedResults
from sandbox.output.story import DIFFERENCE

Step = Said | Call
_ANSWER_TOOLS = "final_result", "final_answer"  # by which Pydantic AI and smolagents reply
_GREETING = re.compile(r"(?i)(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: there)?\W*")


@dataclass(frozen=True)
class RecordedAgent:
    """In each trial of a case, it follows another of that case's traces."""

    traces: Mapping[str, Sequence[Conversation]]
    ignored: Collection[str]

    def __call__(self, task: str, tools: Tools) -> Reply:
        gateway = current_trial()
        assert isinstance(gateway, Gateway)
        trace = self.traces[gateway.prepared.case.id][gateway.number]
        _Playback(gateway, trace, self.ignored).play()
        return Reply()


class _Playback:
    """One trace, through all the visits of its case.

    It ends with an Outage where the trace cannot be followed. As after any fault that is not the
    agent's, what was done wrong until then stands, and the trial cannot pass."""

    def __init__(self, gateway: Gateway, trace: Conversation, ignored: Collection[str]) -> None:
        self._gateway, self._own_tools = gateway, {*ignored, *_own_tools(gateway.prepared)}
        self._steps = _joined(trace.steps)
        self._results = RecordedResults(gateway.prepared.start, ignored)
        self._visits = list(gateway.prepared.case.then)  # that are yet to begin
        self._events = 0  # that have been seen

    def play(self) -> None:
        steps, gateway = self._steps, self._gateway
        if all(isinstance(step, Said) and step.role != "assistant" for step in steps):
            raise Outage("it records nothing that the agent said or did", owner="trace")
        has_begun = False
        try:
            for _ in range(_opening(steps, gateway.task or "")):
                step = steps.pop(0)
                assert isinstance(step, Said)
                if step.role == "assistant":
                    gateway.say(step.text)
                self._write(role=step.role, content=step.text)
            while steps:
                step = steps.pop(0)
                if isinstance(step, Call):
                    self._call(step)
                elif step.role == "assistant":
                    self._say(step.text)
                elif step.role == "user" and has_begun and self._begins_visit(step, steps):
                    if not gateway.next_visit(Reply()):
                        return
                    self._visits.pop(0)
                    self._write(role="user", content=gateway.task)
                    if step.text != gateway.task:
                        self._write(role="user", content=step.text)
                else:
                    self._write(role=step.role, content=step.text)
                has_begun |= isinstance(step, Call) or step.role == "assistant"
        finally:
            for step in steps:  # so that the story has the whole trace
                self._write_unplayed(step)
        if gateway.next_visit(Reply()):
            raise Outage("it ends before the case's next visit", owner="trace")

    def _begins_visit(self, turn: Said, later: Sequence[Step]) -> bool:
        """Otherwise the user is answering the agent."""
        if not self._visits:
            return False
        task = self._visits[0].task
        if any(_is_task(step, task) for step in (turn, *later)):
            return _is_task(turn, task)
        return not self._gateway.conversation or sum(map(_is_users, later)) < len(self._visits)

    def _say(self, text: str) -> None:
        gateway, later = self._gateway, self._steps
        answer = later[0] if later and isinstance(later[0], Said) and _is_users(later[0]) else None
        if gateway.conversation and answer and not self._begins_visit(answer, later[1:]):
            later.pop(0)
            result = {"reply": answer.text}
            self._call(Call(0, TALK.name, {"message": text}, result=result, plain=True))
        else:
            gateway.say(text := self._results.renaming.forward(text))
            self._write(role="assistant", content=text)

    def _call(self, recorded: Call) -> None:
        gateway = self._gateway
        tool = tool_meant(recorded.tool, gateway.tools)
        recorded = replace(recorded, tool=tool)
        is_last = not any(isinstance(step, Call) for step in self._steps)
        if tool not in gateway.tools and tool in _ANSWER_TOOLS and is_last:
            self._say(as_text(recorded.arguments))
            return
        if tool not in gateway.tools and tool in self._own_tools:
            error = recorded.error.message if recorded.error else None
            gateway.meter.own_call(tool, recorded.arguments, recorded.result, error)
            return
        if tool not in gateway.tools and not recorded.error:
            self._write_unplayed(recorded)
            hint = f"If it changes nothing that matters, add --ignore {tool}"
            raise Outage(f"it calls {tool}, which the world lacks. {hint}", owner="trace")
        if recorded.arguments is None:
            raise Outage(f"the arguments of its call of {tool} were not recorded", owner="trace")
        if tool == TALK.name and gateway.conversation and not recorded.error:
            got = (
                recorded.result if isinstance(recorded.result, dict) else {"reply": recorded.result}
            )
            said = Exchange("", as_text(got.get("reply")), bool(got.get("left")))
            gateway.conversation.recall([said._asdict()])
        sent = self._results.arguments(recorded)
        if not recorded.error:
            sent = _as_accepted(gateway.tools[tool], sent)
        if not (made := make_again(gateway, replace(recorded, error=None), tool, sent)):
            return  # the trial has run out of calls, and so failed
        self._results.note_writes([*gateway.events[self._events :], made])
        self._events = len(gateway.events)
        if tool == TALK.name and not (made.error or recorded.error):
            # A person never answers in the words of the case's script.
            reply = as_text(got.get("reply"))
            if reply != made.result["reply"]:
                self._differs(made, Departure(f"in the trace, the customer said {reply!r}", False))
        elif departure := self._results.compare(recorded, made):
            self._differs(made, departure)

    def _differs(self, call: Call, departure: Departure) -> None:
        text = f"at call {call.number} ({call.tool}), {departure.text.rstrip('.')}"
        self._write(role=DIFFERENCE, content=sentence(text), stopped=departure.contradicts)
        if departure.contradicts:
            raise Outage(f"{text}. What the agent did next cannot be graded", owner="trace")

    def _write_unplayed(self, step: Step) -> None:
        if isinstance(step, Said):
            self._write(role=step.role, content=step.text)
        else:
            function = {"name": step.tool, "arguments": as_text(step.arguments)}
            self._write(role="assistant", tool_calls=[{"type": "function", "function": function}])

    def _write(self, **message: Any) -> None:
        self._gateway.meter.messages.append(message | {"after_call": len(self._gateway.calls)})


def _own_tools(prepared: PreparedCase) -> set[str]:
    """Those that the case's rules list as the agent's."""
    case = prepared.case
    path = [rule for visit in case.visits for part in visit.expect.parts for rule in part.path]
    rules = *prepared.world.floors, *case.floors, *path
    return {name for rule in rules if isinstance(rule, Called | NeverCalled) for name in rule.own}


def _as_accepted(tool: Tool, sent: Any) -> Any:
    """The real system took these arguments, so it may have read "11" as a number."""
    try:
        tool.validate(sent)
    except ToolError:
        with suppress(InputError):
            return read_arguments(tool, sent, []) if isinstance(sent, dict) else sent
    return sent


def _is_users(step: Step) -> bool:
    return isinstance(step, Said) and step.role == "user"


def _is_task(step: Step, task: str) -> bool:
    return isinstance(step, Said) and _is_users(step) and normalised(step.text) == normalised(task)


def _opening(steps: Sequence[Step], task: str) -> int:
    """How many steps come before the request, such as greetings. None of them asks about it."""
    talk = list(takewhile(lambda step: isinstance(step, Said), steps))
    turns = {
        n: step.text for n, step in enumerate(talk) if isinstance(step, Said) and _is_users(step)
    }
    requests = [n for n in turns if _is_task(talk[n], task)]
    requests += [n for n, text in turns.items() if not _GREETING.fullmatch(text.strip())]
    return requests[0] if requests else 0


def _joined(steps: Sequence[Step]) -> list[Step]:
    """Messages of the user's that follow each other are one turn. What a sub-agent says inside a
    tool is left out, as is a call that is written as text, since neither reaches a user."""
    joined: list[Step] = []
    for step, following in zip_longest(steps, steps[1:]):
        goes_on = isinstance(following, Call)
        if isinstance(step, Said) and (step.agent or (goes_on and step.written_calls())):
            continue
        last = joined[-1] if joined else None
        if isinstance(last, Said) and isinstance(step, Said) and last.role == step.role == "user":
            joined[-1] = Said("user", f"{last.text}\n\n{step.text}")
        else:
            joined.append(step)
    return joined
