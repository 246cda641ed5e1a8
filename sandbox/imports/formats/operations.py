"""The requests and tool runs that tracing tools record, joined into conversations.

Each request to a model repeats the history, and a tool's span repeats the call that the model made.
"""

import math
from bisect import bisect_right
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Literal

from sandbox.core.records import Call
from sandbox.errors import InputError, within
from sandbox.imports.formats.dialects import tool_arguments, tool_message
from sandbox.imports.formats.export import Export, Trace
from sandbox.imports.formats.unread import canonical, refuse_unread
from sandbox.imports.messages import (
    Conversation,
    Said,
    as_text,
    first_of,
    is_unanswered,
    parsed,
    settle,
)

_MOST_COMPARED = 100  # calls that a tool's span is compared with one by one
_MOST_HELPERS, _MOST_HELPER_MESSAGES = 10, 20  # so that a long history is not read twice
_DEEPEST = 200  # spans above a span


@dataclass
class Operation:
    """A span, an observation or a run, in terms that all formats share."""

    line: int
    trace: str
    id: str
    parent: str
    start: float
    source: Any  # as recorded, to be searched for calls that were not read
    kind: Literal["model", "agent", "tool", "other"] | None = None  # None: not about an agent
    session: str = ""
    inputs: list[Any] = field(default_factory=list)  # messages
    outputs: list[Any] = field(default_factory=list)
    offered: Any = None  # tools
    model: Any = None
    tokens: tuple[Any, Any] = (0, 0)  # in and out
    tool: str = ""
    call_id: str = ""
    arguments: Any = None
    result: Any = None
    error: str | None = None
    answered: bool = True

    def ran(self, tool: Any, sent: Any, output: Any, call_id: Any = None) -> None:
        """Make it the run of a tool."""
        if not (isinstance(tool, str) and tool):
            raise InputError("a tool's span does not name the tool", self.id)
        answer = tool_message(output)
        self.kind, self.tool, self.arguments = "tool", tool, tool_arguments(sent)
        self.call_id = as_text(call_id or answer.get("tool_call_id"))
        self.result = answer.get("content")
        if answer.get("status") == "error":
            self.error = as_text(self.result) or "it failed"


def nanoseconds(written: Any) -> float:
    if isinstance(written, int | float) or str(written or 0).isdigit():
        return int(written or 0)
    time = datetime.fromisoformat(written)
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1e9


def token_count(written: Any) -> int:
    digits = str(written).removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 13 else 0


def traces_of(export: Export, operations: list[Operation]) -> list[Trace]:
    """One for each session, and for each trace that is in none."""
    sessions = {one.trace: one.session for one in operations if one.session}
    in_order = enumerate(sorted(operations, key=lambda one: one.start))
    once = {(one.trace, one.id or n): one for n, one in in_order}  # exporters retry
    groups: dict[str, list[Operation]] = {}
    for one in sorted(once.values(), key=lambda one: one.start):
        groups.setdefault(one.session or sessions.get(one.trace, one.trace), []).append(one)
    export.spans_left_out = len(operations) - sum(bool(one.kind) for one in once.values())
    traces = []
    for id, group in groups.items():
        with export.blamed(group[0].line), within(id):
            conversation = conversation_of(group)
        if any(one.kind for one in group):
            case = next(filter(None, map(_case_named, group)), id)
            traces.append(Trace(group[0].line, case, conversation, usage=_usage(group)))
    return traces


def _case_named(operation: Operation) -> str:
    """Each tool has a place for the user's own metadata. OpenTelemetry's is the attributes."""
    held = operation.source
    extra = held.get("extra")  # LangSmith's
    metadata = parsed((extra if isinstance(extra, dict) else held).get("metadata"))
    named = metadata.get("case") if isinstance(metadata, dict) else None
    named = first_of(held, "case", "metadata.case") if named is None else named
    return str(named).strip() if type(named) in (str, int) else ""


def conversation_of(operations: list[Operation]) -> Conversation:
    """From operations that are in order of their start."""
    # Google ADK adds a span that sums up parallel calls, each of which has its own.
    operations = [one for one in operations if one.tool != "(merged tools)"]
    by_id = {(one.trace, one.id): one for one in operations if one.id}

    def above(one: Operation) -> Operation | None:
        return by_id.get((one.trace, one.parent))

    def sub_agent(one: Operation | None) -> str:
        """An agent that runs inside a tool has the tool's name."""
        for _ in range(_DEEPEST):
            if not (one := one and above(one)) or one.kind == "tool":
                break
        return one.tool if one else ""

    story = _Story()
    told = [one for one in operations if one.inputs or one.outputs]
    models = _innermost([one for one in told if one.kind == "model"])
    told = models or [one for one in told if one.kind == "agent"]
    for index, one in enumerate(told):
        # An agent's answer comes after the tools that it ran, and a model's before them.
        end = told[index + 1].start if index + 1 < len(told) else math.inf
        with within(one.id):
            if models and _is_a_helper(one, told[index + 1 : index + _MOST_HELPERS]):
                story.add(replace(one, inputs=[]), one.start, "helper")
            else:
                story.add(one, one.start if models else end, sub_agent(one))
    runs = [one for one in operations if one.kind == "tool"]
    # Two libraries may each record the same run, one inside the other.
    runs = [one for one in runs if not ((outer := above(one)) and _is_same_run(outer, one))]
    conversation = story.finish(runs)
    for one in operations:
        conversation.offer(one.offered)
    refuse_unread(conversation, (((one.id,), one.source) for one in operations))
    return conversation


def _is_a_helper(request: Operation, later: list[Operation]) -> bool:
    """Such as a router or a guardrail. It has a prompt of its own and no tools, and the request
    with tools that follows in its trace does not have its answer as something that was said."""
    if request.offered or len(request.inputs) > _MOST_HELPER_MESSAGES:
        return False
    own = _read(request)
    if own.calls or not own.said("system"):
        return False
    for one in later:
        if one.trace == request.trace and ((main := _read(one)).calls or one.offered):
            is_heard = set(own.said("assistant")[-1:]) <= set(main.said("assistant"))
            return main.said("system") != own.said("system") and not is_heard
    return False


def _read(request: Operation) -> Conversation:
    conversation = Conversation(strays=[])
    conversation.read([*request.inputs, *request.outputs])
    return conversation


def _is_same_run(outer: Operation, inner: Operation) -> bool:
    return outer.tool == inner.tool and inner.arguments in (None, outer.arguments)


def _innermost(models: list[Operation]) -> list[Operation]:
    """Without those that only wrap another request."""
    wrappers = {(one.trace, one.parent) for one in models if one.parent and one.outputs}
    return [one for one in models if (one.trace, one.id) not in wrappers]


def _usage(operations: list[Operation]) -> dict[str, Any]:
    """An agent's span holds the sum of its requests' tokens."""
    requests = _innermost([one for one in operations if one.kind == "model"])

    def tokens(among: list[Operation], side: int) -> int:
        return sum(token_count(one.tokens[side]) for one in among)

    def models(among: list[Operation]) -> list[str]:
        return sorted({str(one.model) for one in among if one.model})

    return {
        "models": models(requests) or models(operations),
        "input_tokens": tokens(requests, 0) or tokens(operations, 0),
        "output_tokens": tokens(requests, 1) or tokens(operations, 1),
    }


@dataclass
class _Step:
    """A text or a call, and what is needed to place it."""

    what: Said | Call
    time: float
    position: int
    id: str = ""
    ran_at: float | None = None


class _Story:
    """Each text and call once, however often the operations repeat it."""

    def __init__(self) -> None:
        self._steps: list[_Step] = []
        self._texts: dict[tuple[str, str], list[int]] = {}  # positions, by role and text
        self._calls: dict[tuple[str, str, str | None], list[_Step]] = {}  # see `_key`
        self._by_id: dict[str, Call] = {}
        self._strays: list[tuple[str, Any, bool | None]] = []
        self._trace = ""

    def add(self, operation: Operation, end: float, agent: str) -> None:
        inputs, outputs = operation.inputs, operation.outputs
        if operation.kind == "agent" and any(one.get("role") == "user" for one in outputs[:2]):
            inputs, outputs = outputs[:-1], outputs[-1:]  # it gives back the whole conversation
        part = Conversation(strays=[])
        part.read(inputs)
        sent = len(part.steps)
        part.read(outputs)
        for id, content, failed in part.strays or ():  # the provider kept the history
            if id not in self._by_id:
                self._strays.append((id, content, failed))
            elif is_unanswered(self._by_id[id]):
                settle(self._by_id[id], content, failed)
        self._add_history(part, part.steps[:sent], operation, agent)
        earlier = len(self._steps)
        for what in part.steps[sent:]:
            id = part.ids[what.number] if isinstance(what, Call) else ""
            twins = self._calls.get(_key(what, id), []) if isinstance(what, Call) and id else []
            if not (twins and twins[-1].position < earlier and is_unanswered(_call(twins[-1]))):
                self._append(what, end, id, agent)

    def _add_history(
        self, part: Conversation, history: list[Said | Call], operation: Operation, agent: str
    ) -> None:
        """A history may have been trimmed, so its calls are the latest of those like them."""
        keys = {c.number: self._known_as(c, part.ids[c.number]) for c in history if type(c) is Call}
        known = {key: len(self._calls.get(key, ())) for key in keys.values()}
        next_of = {key: max(known[key] - n, 0) for key, n in Counter(keys.values()).items()}
        opens = all(isinstance(what, Said) and what.role != "assistant" for what in history)
        at = len(self._steps) if opens and operation.trace != self._trace else -1
        self._trace = operation.trace
        for what in history:
            if isinstance(what, Said):
                places = self._texts.get((what.role, what.text), [])
                later = bisect_right(places, at)
                if places and what.role == "system":
                    continue
                if later < len(places) or (places and what.role == "assistant"):
                    at = places[min(later, len(places) - 1)]
                else:
                    what.resent = True
                    at = self._append(what, operation.start, "", agent).position
            elif next_of[key := keys[what.number]] < known[key]:
                step = self._calls[key][next_of[key]]
                next_of[key] += 1
                at, step.id = step.position, step.id or part.ids[what.number]
                if is_unanswered(call := _call(step)):
                    call.result, call.error = what.result, what.error
            else:
                at = self._append(what, operation.start, part.ids[what.number]).position

    def _known_as(self, call: Call, id: str) -> tuple[str, str, str | None]:
        """A call may have an id in one place and none in another."""
        tool, arguments, _ = key = _key(call, id or None)
        return key if not id or key in self._calls else (tool, arguments, "")

    def _append(self, what: Said | Call, time: float, id: str, agent: str = "") -> _Step:
        self._steps.append(step := _Step(what, time, len(self._steps), id))
        if isinstance(what, Said):
            what.agent = agent
            self._texts.setdefault((what.role, what.text), []).append(step.position)
        else:
            self._by_id[id] = what
            for key in _key(what, id), _key(what, None):
                self._calls.setdefault(key, []).append(step)
        return step

    def finish(self, runs: list[Operation]) -> Conversation:
        self._add_runs(runs)
        for id, content, failed in self._strays:
            if id not in self._by_id:
                raise InputError(f"the result with the call id {id!r} answers no call")
            if is_unanswered(call := self._by_id[id]) or not (call.error or call.result):
                settle(call, content, failed)
        steps = sorted(self._steps, key=lambda step: step.time)
        calls, latest = [step for step in steps if isinstance(step.what, Call)], 0.0
        for step in calls:  # one with no span stays behind the call before it
            step.ran_at = latest = latest if step.ran_at is None else step.ran_at
        in_order = iter(sorted(calls, key=lambda step: step.ran_at or 0))
        conversation = Conversation()
        for step in steps:
            if isinstance(step.what, Said):
                conversation.steps.append(step.what)
            else:
                step = next(in_order)
                conversation.add(_call(step), step.id)
        return conversation

    def _add_runs(self, runs: list[Operation]) -> None:
        """A tool's span knows whether the call failed, and may be the only record of it."""
        waiting: dict[str, OrderedDict[int, _Step]] = {}
        queues: dict[tuple[str, str, str], deque[_Step]] = {}
        for step in self._steps:
            if isinstance(call := step.what, Call):
                waiting.setdefault(call.tool, OrderedDict())[step.position] = step
                for by, value in ("id", step.id), ("arguments", canonical(call.arguments)):
                    queues.setdefault((call.tool, by, value), deque()).append(step)

        def take(run: Operation, by: str) -> _Step | None:
            same = waiting.get(run.tool, OrderedDict())
            if by == "likeness":
                near = islice(same.values(), _MOST_COMPARED)
                step = next((one for one in near if _agree(_call(one), run)), None)
                return step and same.pop(step.position)
            value = run.call_id if by == "id" else canonical(run.arguments)
            queue = queues.get((run.tool, by, value)) if value else None
            while queue:
                if step := same.pop(queue.popleft().position, None):
                    return step
            return None

        matched: list[_Step | None] = [None] * len(runs)
        for by in "id", "arguments", "likeness":
            matched = [step or take(run, by) for step, run in zip(matched, runs, strict=True)]
        for found, run in zip(matched, runs, strict=True):
            step = found or self._append(
                Conversation().call("", run.tool, run.arguments), run.start, run.call_id
            )
            step.ran_at, step.id, call = run.start, step.id or run.call_id, _call(step)
            if call.arguments is None:
                call.arguments = run.arguments
            elif isinstance(call.arguments, dict) and isinstance(run.arguments, dict):
                # What ran counts, if a person or a hook changed what the model asked for.
                shared = call.arguments.keys() & run.arguments.keys()
                call.arguments = call.arguments | {key: run.arguments[key] for key in shared}
            if run.error:
                settle(call, call.result or run.error, failed=True)
            elif run.answered and is_unanswered(call):
                settle(call, run.result)


def _key(call: Call, id: str | None) -> tuple[str, str, str | None]:
    """With None for the id, it is the key of all calls with this tool and these arguments."""
    return call.tool, canonical(call.arguments), id


def _call(step: _Step) -> Call:
    assert isinstance(step.what, Call)
    return step.what


def _agree(call: Call, run: Operation) -> bool:
    """A tool's span may lack arguments, or have defaults that the model left out."""
    if not (isinstance(call.arguments, dict) and isinstance(run.arguments, dict)):
        return True
    return all(run.arguments.get(key, value) == value for key, value in call.arguments.items())
