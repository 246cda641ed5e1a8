"""The reply of a URL agent that streams it, as server-sent events or as lines of JSON."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from sandbox.agents.reports import Report
from sandbox.core.values import leaves, objects_in
from sandbox.core.wording import words_of

_EVENTS = "text/event-stream"
_LINES = "ndjson", "jsonl", "jsonlines"
STREAMS = _EVENTS, *(f"application/{x}{name}" for x in ("", "x-") for name in _LINES)
_TEXT_KEYS = (
    *("content", "text", "delta", "token", "chunk", "textDelta", "content_delta"),
    *("response", "answer", "reply", "message", "output", "data", "refusal"),
    *("result", "final_output", "final_answer"),
)
# These two are for the words of a key or a label.
_NOT_SAID = re.compile(
    r"^(?:human|user|system)\b|\b(?:ping|status|error)\b"
    r"|\b(?:tool|function|reason|think|thought|observation|source|citation|suggest)"
)
_ENDS_A_MESSAGE = re.compile(r"\b(?:tool|function|(?:start|end|stop|finish)\b)")
_LABEL = re.compile(r"(?:.*_)?(?:type|event|role|kind)")

Place = tuple[str, ...]


def streamed_reply(kind: str, body: str) -> str | None:
    """The text, and after it any events that are reports. None if it cannot be read."""
    reply, reports = _Reply(), []
    for name, data in _events(kind, body):
        if _is_report(value := _value(data)):
            reports.append(data.replace("\n", " "))
        else:
            reply.add(name, value)
    has_the_last_word = any('"reply"' in one or '"outage"' in one for one in reports)
    if reply.error and not has_the_last_word:
        reports.append(to_json({"outage": f"its stream ended with {reply.error}"}).decode())
    elif reply.ends_unread and not has_the_last_word:
        return None
    return "\n".join([str(reply), *reports]) if reply.pieces or reports else None


class _Reply:
    """Pieces join if they are in the same place of the same kind of event, so a last event that
    repeats the whole reply stands on a line of its own."""

    def __init__(self) -> None:
        self.pieces: dict[Place, list[str]] = {}
        self._ended: set[Place] = set()  # whose next piece begins another message
        # What has come since the last text: an error, or prose in a place that is not known.
        self.error, self.ends_unread = "", False

    def add(self, name: str, value: Any) -> None:
        found = [] if _is_not_said(name) else list(_strings(value, (name,)))
        texts = [(at, text) for at, text in found if len(at) == 1 or at[-1] in _TEXT_KEYS]
        for place, text in texts:
            pieces = self.pieces.setdefault(place, [])
            if text and pieces:
                is_another = place in self._ended or _are_two_messages(pieces[-1], text)
                text = f"\n{text}" if is_another else text
            if text:
                pieces.append(text)
                self._ended.discard(place)
        if any(text for _, text in texts):
            self.error, self.ends_unread = "", False
        elif _is_error(name, value):
            self.error = " ".join(["an error", *(str(one) for one in leaves(value) if one)])
        else:
            self.ends_unread |= any(len(text.split()) > 2 for _, text in found)
            if _ENDS_A_MESSAGE.search(_words(name, *_marks(value))):
                self._ended = set(self.pieces)

    def __str__(self) -> str:
        return "\n".join(dict.fromkeys(filter(None, map("".join, self.pieces.values()))))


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


def _value(data: str) -> Any:
    """A token such as `5` or `"` is text, although it may look like JSON."""
    try:
        value = from_json(data)
    except ValueError:
        return data
    has_objects = isinstance(value, list) and any(isinstance(one, dict) for one in value)
    return value if has_objects or isinstance(value, dict | str) else data


def _strings(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    """All that is not marked as something other than the agent's words."""
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, place)
    elif isinstance(value, dict) and not any(map(_is_not_said, _labels(value))):
        for key, part in value.items():
            if not _is_not_said(key):
                yield from _strings(part, (*place, str(value.get("type", "")), key))


def _marks(value: Any) -> Iterator[str]:
    """Its labels, and the keys that hold something, at any depth."""
    for one in objects_in(value):
        yield from (*_labels(one), *(key for key, part in one.items() if part))


def _labels(value: dict[str, Any]) -> list[str]:
    labels = [one for key, one in value.items() if isinstance(one, str) and _LABEL.fullmatch(key)]
    return [*labels, "thought"] if value.get("thought") is True else labels


def _is_error(name: str, value: Any) -> bool:
    """Of the whole stream, and not of one tool."""
    fields = value if isinstance(value, dict) else {}
    words = _words(name, *_labels(fields), "error" if fields.get("error") else "").split()
    return "error" in words and "tool" not in words


def _are_two_messages(first: str, second: str) -> bool:
    """Pieces of one message do not meet as "is refunded" and "Anything else" do."""
    return " " in first and " " in second and first[-1].islower() and second[:2].istitle()


@lru_cache(maxsize=1024)
def _is_not_said(name: str) -> bool:
    return bool(_NOT_SAID.search(_words(name)))


def _words(*names: str) -> str:
    return " ".join(words_of(*names))
