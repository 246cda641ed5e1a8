"""YAML documents that remember their lines and leave each scalar's type open."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sandbox.errors import InputError, Location

MAX_BYTES = 10_000_000
MAX_DEPTH = 32
MAX_REPEATED_VALUES = 1_000_000  # what aliases may add to a file

_NULLS = frozenset(["", "~", "null", "Null", "NULL"])
_NUMBER = re.compile(
    r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,2}|[eE]-[0-9]{3}|[eE]\+[12][0-9]{2})?"
)
# What text brings with it from a chat or a web page.
_PASTED = re.compile(
    rb"^(\xef\xbb\xbf)?((?P<fence>```|~~~)|[ -]*([\w.-]+:)?\xc2\xa0)", re.MULTILINE
)
_MISREAD = re.compile(r"(-|[\w.-]+:)?\u00a0")  # the start of a scalar that was meant as structure
_FENCE = "is a Markdown code fence. Keep only what lies between the fences."
_NO_BREAK = "has a no-break space where YAML needs a plain one. Type it again."


class Plain(str):
    """An unquoted scalar. `0123`, `NO` and `10.10` stay text until a column's type reads them."""

    __slots__ = ()


class _Mapping(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str | int, int]


class _Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: dict[str | int, int]


def settle_types(value: Any) -> Any:
    """Read unquoted scalars as JSON would, for places where no type is declared."""
    if isinstance(value, Plain):
        if number := _NUMBER.fullmatch(value):
            return float(value) if number[2] or number[3] else int(value)
        return {"true": True, "false": False}.get(value.lower(), str(value))
    if isinstance(value, dict):
        return {key: settle_types(item) for key, item in value.items()}
    if isinstance(value, list):
        return [settle_types(item) for item in value]
    return value


@dataclass(frozen=True)
class Document:
    """A value from a file, or a part of one."""

    path: Path
    value: Any
    line: int = 1
    locate: Callable[[Location], int] | None = None  # for a value that does not hold its lines

    def part(self, step: str | int) -> "Document":
        return Document(self.path, self.value[step], self.line_of((step,)))

    def under(self, key: str) -> "Document":
        """As if the file had this key above all that it holds."""
        return Document(self.path, {key: self.value}, locate=lambda at: self.line_of(at[1:]))

    def line_of(self, location: Location) -> int:
        if self.locate:
            return self.locate(location)
        line, value = self.line, self.value
        for step in location:
            if step in getattr(value, "lines", ()):
                line, value = value.lines[step], value[step]
        return line

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give any InputError from the block its file and line."""
        try:
            yield
        except InputError as error:
            error.source = error.source or f"{self.path}:{self.line_of(error.location)}"
            raise


def read_bytes(path: Path, max_bytes: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", source=str(path)) from None
    if len(data) > max_bytes:
        raise InputError(f"is larger than the limit of {max_bytes // 10**6} MB", source=str(path))
    return data


def not_utf8(path: Path, data: bytes, offset: int, reason: str) -> InputError:
    line = data.count(b"\n", 0, offset) + 1
    return InputError(f"{reason}. Save the file as UTF-8 text.", source=f"{path}:{line}")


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
