"""YAML documents that remember their lines and leave each scalar's type open."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from sandbox.errors import InputError
from sandbox.files.document import MAX_BYTES, MAX_DEPTH, Document, Plain, not_utf8, read_bytes

MAX_REPEATED_VALUES = 1_000_000  # what aliases may add to a file

_NULLS = frozenset(["", "~", "null", "Null", "NULL"])
# What text brings with it from a chat or a web page.
_PASTED = re.compile(
    rb"^(\xef\xbb\xbf)?((?P<fence>```|~~~)|[ -]*([\w.-]+:)?\xc2\xa0)", re.MULTILINE
)
_MISREAD = re.compile(r"(-|[\w.-]+:)?\u00a0")  # the start of a scalar that was meant as structure
_FENCE = "is a Markdown code fence. Keep only what lies between the fences."
_NO_BREAK = "has a no-break space where YAML needs a plain one. Type it again."


class _Mapping(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str | int, int]


class _Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: dict[str | int, int]


def read_documents(path: Path, max_bytes: int = MAX_BYTES) -> list[Document]:
    """The documents of a file that are not empty; `---` separates them."""
    data = read_bytes(path, max_bytes)
    try:
        return list(_Builder(path).documents(yaml.parse(data, Loader=yaml.CBaseLoader)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = f"not valid YAML: {error.problem}{_pasted(data, line) or _advice(error)}"
        raise InputError(problem, source=f"{path}:{line}") from None
    except yaml.reader.ReaderError as error:
        raise not_utf8(path, data, error.position, error.reason) from None


def _pasted(data: bytes, error_line: int) -> str:
    found = _PASTED.search(data)
    if not found or (line := data.count(b"\n", 0, found.start()) + 1) > error_line:
        return ""
    return f". Line {line} {_FENCE if found['fence'] else _NO_BREAK}"


def _advice(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or ""
    if "nesting depth" in problem:  # the parser reads ahead, and can meet its own limit first
        return f". There is a limit of {MAX_DEPTH} levels."
    if "mapping values" in problem:
        return ". Put quotes around text that holds ': '."
    if "cannot start any token" in problem or "tab" in problem:
        return ". Indent with spaces, not tabs, and put quotes around text that starts with a sign."
    if error.context and error.context_mark:
        return f" ({error.context} that starts on line {error.context_mark.line + 1})"
    return ""


class _Builder:
    """Builds values from parser events, which lets it stop at a limit before paying for more."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, size, height
        self.values = self.repeated = 0

    def documents(self, events: Iterator[Any]) -> Iterator[Document]:
        for event in events:
            if type(event) is yaml.DocumentStartEvent:
                first = next(events)
                if (value := self.value(first, events, 0)) is not None:
                    yield Document(self.path, value, first.start_mark.line + 1)

    def refuse(self, event: Any, problem: str) -> InputError:
        return InputError(problem, source=f"{self.path}:{event.start_mark.line + 1}")

    def value(self, event: Any, events: Iterator[Any], depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self.alias(event, depth)
        self.reach(event, depth)
        first = self.values
        self.values += 1
        value: Any
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self.refuse(event, f"the tag {event.tag} is not supported. Quote the text.")
        if kind is yaml.ScalarEvent:
            value = event.value
            if event.implicit[0]:
                value = None if value in _NULLS else Plain(value)
        elif kind is yaml.SequenceStartEvent:
            value = self.sequence(events, depth + 1)
        else:
            value = self.mapping(events, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - first, _height(value)
        return value

    def reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.refuse(event, f"is nested deeper than the limit of {MAX_DEPTH} levels")

    def alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self.anchors:
            raise self.refuse(event, f"*{event.anchor} names no earlier &{event.anchor}")
        value, size, height = self.anchors[event.anchor]
        self.reach(event, depth + height)
        self.values += size
        self.repeated += size
        if self.repeated > MAX_REPEATED_VALUES:
            raise self.refuse(
                event, f"aliases repeat over {MAX_REPEATED_VALUES:,} values, the limit"
            )
        return value

    def sequence(self, events: Iterator[Any], depth: int) -> _Sequence:
        items = _Sequence()
        items.lines = {}
        while type(event := next(events)) is not yaml.SequenceEndEvent:
            items.lines[len(items)] = event.start_mark.line + 1
            items.append(self.value(event, events, depth))
        return items

    def mapping(self, events: Iterator[Any], depth: int) -> _Mapping:
        items = _Mapping()
        items.lines = {}
        while type(event := next(events)) is not yaml.MappingEndEvent:
            if (key := getattr(event, "value", None)) is None:
                raise self.refuse(event, "a key must be text. Quote text that starts with { or [.")
            if event.implicit[0] and _MISREAD.match(key):
                raise self.refuse(event, f"this line {_NO_BREAK}")
            if key in items.lines:
                raise self.refuse(
                    event, f"the key {key!r} is repeated from line {items.lines[key]}"
                )
            items.lines[key] = event.start_mark.line + 1
            start = next(events)
            value = self.value(start, events, depth)
            below = start.start_mark.line > event.start_mark.line
            if below and isinstance(value, Plain) and _MISREAD.match(value):
                raise self.refuse(start, f"this line {_NO_BREAK}")
            if key != "<<":
                items[key] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise self.refuse(event, "<< merges a mapping, or a list of them")
                items.update({name: item for name, item in merged.items() if name not in items})
        return items


def _height(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_height, value.values() if isinstance(value, dict) else value), default=0)
