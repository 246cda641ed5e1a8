"""OpenTelemetry GenAI spans, as OTLP JSON or one span a value, joined into conversations."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sandbox.engine.records import Call
from sandbox.errors import InputError, within
from sandbox.review.imports.messages import NO_RESULT, Conversation, Said, parsed, settle

_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
_CONVERSATION = "gen_ai.conversation.id"


@dataclass(frozen=True)
class Span:
    line: int
    trace: str
    id: str
    start: float
    attributes: dict[str, Any]
    error: str | None


def is_spans(value: Any) -> bool:
    return isinstance(value, dict) and (
        "resourceSpans" in value
        or ("attributes" in value and not {"traceId", "trace_id", "context"}.isdisjoint(value))
    )


def read_spans(line: int, value: dict[str, Any]) -> list[Span]:
    try:
        if "resourceSpans" not in value:
            return [_span(line, value)]
        scopes = [scope for part in value["resourceSpans"] for scope in part.get("scopeSpans", ())]
        return [_span(line, span) for scope in scopes for span in scope.get("spans", ())]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"is not an OpenTelemetry span ({type(error).__name__}: {error})"
        ) from None


def _span(line: int, span: dict[str, Any]) -> Span:
    attributes = _attributes(span.get("attributes"))
    for event in span.get("events") or ():  # content may be recorded on an event instead
        held = _attributes(event.get("attributes"))
        attributes = {key: held[key] for key in held if key.startswith("gen_ai.")} | attributes
    ids = span.get("context") or span
    start = str(span.get("startTimeUnixNano") or span.get("start_time") or 0)
    status = span.get("status") or {}
    code = str(status.get("code", status.get("status_code")))
    failed = code in ("2", "ERROR", "STATUS_CODE_ERROR") or "error.type" in attributes
    why = status.get("message") or status.get("description") or attributes.get("error.type")
    return Span(
        line,
        str(ids.get("traceId") or ids["trace_id"]).removeprefix("0x"),
        str(ids.get("spanId") or ids.get("span_id") or ""),
        int(start) if start.isdigit() else datetime.fromisoformat(start).timestamp() * 1e9,
        attributes,
        str(why or "it failed") if failed else None,
    )


def _attributes(written: Any) -> dict[str, Any]:
    if isinstance(written, dict):
        return written
    return {pair["key"]: _any_value(pair.get("value") or {}) for pair in written or ()}


def _any_value(value: dict[str, Any]) -> Any:
    if not value:
        return None
    kind, held = next(iter(value.items()))
    if kind == "arrayValue":
        return [_any_value(item) for item in held.get("values", ())]
    if kind == "kvlistValue":
        return _attributes(held.get("values"))
    return int(held) if kind == "intValue" else held


def grouped(spans: list[Span]) -> dict[str, list[Span]]:
    """The GenAI spans of each conversation, or of each trace that names none, oldest first."""
    named = {span.trace: id for span in spans if (id := span.attributes.get(_CONVERSATION))}
    once = {(span.trace, span.id or n): span for n, span in enumerate(spans)}  # exporters retry
    groups: dict[str, list[Span]] = {}
    for span in sorted(once.values(), key=lambda span: span.start):
        if any(key.startswith("gen_ai.") for key in span.attributes):
            id = span.attributes.get(_CONVERSATION) or named.get(span.trace, span.trace)
            groups.setdefault(str(id), []).append(span)
    return groups


def conversation_of(spans: list[Span]) -> Conversation:
    """Each request to a model repeats the history, and a tool's span repeats its call."""
    told = [span for span in spans if {_INPUT, _OUTPUT} & span.attributes.keys()]
    of_models = [s for s in told if s.attributes.get("gen_ai.operation.name") != "invoke_agent"]
    conversation, history = Conversation(), list[Any]()
    endings: list[tuple[float, Said]] = []  # when an agent began, and its last word
    for span in of_models or told:
        for key in _INPUT, _OUTPUT:
            with within(key):
                messages = _messages(span, key)
                new = _unseen(messages, history) if key == _INPUT else messages[:1]  # a choice each
                conversation.read(new)
                history += map(_gist, new)
        last = conversation.steps[-1] if conversation.steps else None
        if not of_models and isinstance(last, Said) and last.role == "assistant":
            endings.append((span.start, last))
    for span in spans:
        conversation.offer(parsed(span.attributes.get("gen_ai.tool.definitions")))
    instructions = (span.attributes.get("gen_ai.system_instructions") for span in spans)
    if system := next(filter(None, instructions), None):
        opening = Conversation()
        opening.read([{"role": "system", "parts": parsed(system)}])
        conversation.steps[:0] = opening.steps
    _add_executions(conversation, spans, endings)
    return conversation


def _messages(span: Span, key: str) -> list[Any]:
    messages = parsed(span.attributes.get(key, []))
    if not isinstance(messages, list) or not all(isinstance(one, dict) for one in messages):
        raise InputError("is not a JSON list of messages. Was it cut short by a length limit?")
    return messages


def _gist(message: dict[str, Any]) -> Any:
    """What stays the same when a model's answer comes back as part of the history."""
    parts = message.get("parts")
    if not (isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
        return message.get("role"), message.get("content"), message.get("tool_calls")
    return [
        (part.get("type"), part.get("id"), part.get("content"), parsed(part.get("arguments")))
        for part in parts
        if part.get("type") != "reasoning"
    ]


def _unseen(messages: list[Any], history: list[Any]) -> list[Any]:
    """Those after the last that the history has too, in order. It may have been trimmed."""
    at = known = 0
    for index, message in enumerate(messages):
        # After something new, such as a summary, only the model's own words are surely old.
        if message.get("role") == "assistant" or all(
            one.get("role") == "system" for one in messages[known:index]
        ):
            with suppress(ValueError):
                at, known = history.index(_gist(message), at) + 1, index + 1
    return messages[known:]


def _add_executions(
    conversation: Conversation, spans: list[Span], endings: list[tuple[float, Said]]
) -> None:
    """A tool's span knows whether the call failed, and may be the only record of it."""
    unmatched: dict[str, list[Call]] = {}
    for call in conversation.calls:
        unmatched.setdefault(call.tool, []).append(call)
    order: dict[int, float] = {}
    for span, name, arguments in _executions(spans):
        same = unmatched.get(name, [])
        id = str(span.attributes.get("gen_ai.tool.call.id") or "")
        by_id = [call for call in same if id and conversation.ids[call.number] == id]
        fitting = by_id or [call for call in same if arguments in (None, call.arguments)]
        call = fitting[0] if fitting else conversation.call(id, name, arguments)
        if fitting:
            same.remove(call)
        elif begun := [said for start, said in endings if start <= span.start]:
            steps = conversation.steps
            steps.insert(next(n for n, step in enumerate(steps) if step is begun[-1]), steps.pop())
        if call.arguments is None:
            call.arguments = arguments
        if span.error:
            settle(call, call.result or span.error, failed=True)
        elif call.error and call.error.code == NO_RESULT:
            settle(call, span.attributes.get("gen_ai.tool.call.result"))
        order[call.number] = span.start
    _sort_calls(conversation, order)


def _executions(spans: list[Span]) -> Iterator[tuple[Span, str, Any]]:
    for span in spans:
        held = span.attributes
        if held.get("gen_ai.operation.name") == "execute_tool" or "gen_ai.tool.name" in held:
            name = held.get("gen_ai.tool.name")
            if not isinstance(name, str):
                raise InputError("an execute_tool span has no gen_ai.tool.name")
            yield span, name, parsed(held.get("gen_ai.tool.call.arguments"))


def _sort_calls(conversation: Conversation, started: dict[int, float]) -> None:
    """Put the calls in the order that they ran."""
    calls, steps = conversation.calls, conversation.steps
    times, latest = {}, 0.0
    for call in calls:  # one with no span stays behind the call before it
        times[call.number] = latest = started.get(call.number, latest)
    calls.sort(key=lambda call: times[call.number])
    for number, call in enumerate(calls, 1):
        call.number = number
    ordered = iter(calls)
    steps[:] = [step if isinstance(step, Said) else next(ordered) for step in steps]
