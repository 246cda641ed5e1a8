"""The reply of a URL agent that streams it, as server-sent events or as lines of JSON."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from sandbox.agents.reports import Report

_EVENTS = "text/event-stream"
STREAMS = _EVENTS, "application/x-ndjson", "application/ndjson", "application/jsonl"
_TEXT_KEYS = (
    *("content", "text", "delta", "token", "chunk", "textDelta"),
    *("response", "answer", "reply", "message", "output", "data", "refusal"),
)
_NOT_SAID = re.compile(r"(?i)tool|function|reason|think|ping|status|error|human|user|system")
_LABELS = "type", "event", "role"


def streamed_reply(kind: str, body: str) -> str | None:
    """The text, and after it any events that are reports. None if it cannot be read."""
    events = [(name, data, _value(data)) for name, data in _events(kind, body)]
    reports = [data.replace("\n", " ") for _, data, value in events if _is_report(value)]
    said = _joined([(name, value) for name, _, value in events if not _is_report(value)])
    return None if said is None and not reports else "\n".join([said or "", *reports])


def _is_report(value: Any) -> bool:
    if not isinstance(value, dict) or value.keys() <= {"reply"}:  # which may be one piece of it
        return False
    return bool(value.get("outage")) or value.keys() <= Report.model_fields.keys()


def _events(kind: str, body: str) -> Iterator[tuple[str, str]]:
    """Each event's name, if it has one, and its data."""
    lines = re.split(r"\r\n|[\r\n]", body.removeprefix("\ufeff"))
    if kind != _EVENTS:
        yield from (("", line) for line in lines if line.strip())
        return
    name, data = "", list[str]()
    for line in [*lines, ""]:
        field, _, value = line.partition(":")
        if field == "event":
            name = value.strip()
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif not line:
            if data and data != ["[DONE]"]:
                yield name, "\n".join(data)
            name, data = "", []


def _joined(events: list[tuple[str, Any]]) -> str | None:
    """What the events say, or None if they hold text only in places that are not known.

    Pieces join if they are in the same place of the same kind of event, so a last event that
    repeats the whole reply stands on a line of its own."""
    texts: dict[tuple[str, ...], list[str]] = {}
    for name, value in events:
        if not _NOT_SAID.search(name):
            for place, text in _texts(value, (name,)):
                texts.setdefault(place, []).append(text)
    if events and not texts:
        return None
    return "\n".join(dict.fromkeys(filter(None, map("".join, texts.values()))))


def _value(data: str) -> Any:
    """A token such as `5` or `"` is text, although it may look like JSON."""
    try:
        value = from_json(data)
    except ValueError:
        return data
    return value if isinstance(value, dict | str) else data


def _texts(value: Any, place: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, str) and (len(place) == 1 or place[-1] in _TEXT_KEYS):
        yield place, value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, place)
    elif isinstance(value, dict) and not _NOT_SAID.search(str(list(map(value.get, _LABELS)))):
        for key, part in value.items():
            if not _NOT_SAID.search(key):
                yield from _texts(part, (*place, str(value.get("type", "")), key))
