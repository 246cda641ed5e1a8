"""OpenTelemetry GenAI spans, joined into conversations."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sandbox.core.records import Call
from sandbox.errors import InputError, within
from sandbox.imports.messages import NO_RESULT, Conversation, Said, parsed, settle
from sandbox.imports.otlp import INPUT, OUTPUT, Span

_CONVERSATION = "gen_ai.conversation.id"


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
    told = [span for span in spans if {INPUT, OUTPUT} & span.attributes.keys()]
    of_models = [s for s in told if s.attributes.get("gen_ai.operation.name") != "invoke_agent"]
    conversation, history = Conversation(), list[Any]()
    endings: list[tuple[float, Said]] = []  # when an agent began, and its last word
    for span in of_models or told:
        for key in INPUT, OUTPUT:
            with within(key):
                messages = _messages(span, key)
                new = _unseen(messages, history) if key == INPUT else messages[:1]  # a choice each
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


def usage_of(spans: list[Span]) -> dict[str, Any]:
    """The models and tokens. An agent's span holds the sum of its requests' tokens."""
    held = [span.attributes for span in spans]
    requests = [one for one in held if one.get("gen_ai.operation.name") != "invoke_agent"]

    def tokens(among: list[dict[str, Any]], name: str, older: str) -> int:
        counts = (
            one.get(f"gen_ai.usage.{name}", one.get(f"gen_ai.usage.{older}")) for one in among
        )
        return sum(int(count) for count in map(str, counts) if re.fullmatch(r"\d{1,12}", count))

    def models(among: list[dict[str, Any]]) -> set[str]:
        named = (
            one.get("gen_ai.response.model") or one.get("gen_ai.request.model") for one in among
        )
        return {str(name) for name in named if name}

    return {"models": sorted(models(requests) or models(held))} | {
        name: tokens(requests, name, older) or tokens(held, name, older)
        for name, older in (
            ("input_tokens", "prompt_tokens"),
            ("output_tokens", "completion_tokens"),
        )
    }


def _messages(span: Span, key: str) -> list[Any]:
    messages = parsed(span.attributes.get(key, []))
    if not isinstance(messages, list) or not all(isinstance(one, dict) for one in messages):
        raise InputError("is not a JSON list of messages. Was it cut short by a length limit?")
    return messages


def _gist(message: dict[str, Any]) -> Any:
    """What stays the same when a model's answer comes back as part of the history."""
    parts = message.get("parts")
    if not (isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
        calls = message.get("tool_calls")  # the words beside them are not always repeated
        return message.get("role"), message.get("tool_call_id"), calls or message.get("content")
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
