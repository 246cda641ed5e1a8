"""JSON documents. A line is looked for only when there is an error to report."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sandbox.errors import InputError, Location
from sandbox.files.document import MAX_BYTES, MAX_DEPTH, Document, Plain, not_utf8, read_bytes

_GAP = re.compile(r"[\s,:]*")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"(\s*:)?|[{}\[\]]|NaN|Infinity')
_DECODER = json.JSONDecoder(parse_int=str)
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_json(text: str) -> Any:
    """JSON with no repeated key, NaN or deep nesting; anything else raises JSONDecodeError.
    Numbers stay as they are written, for a column's type to read."""
    try:
        value = _STRICT.decode(text)
        deep = type(value) in _NESTED and _too_deep([value])
        if not deep and not re.search(r"\\u[dD][89a-fA-F]", text):
            return value
    except (_Refused, RecursionError):
        _find_fault(text)
        raise
    _find_fault(text)
    return value


def read_json(path: Path, max_bytes: int = MAX_BYTES) -> Document:
    data = read_bytes(path, max_bytes)
    try:
        text = data.decode(json.detect_encoding(data))
        return Document(path, parse_json(text), locate=partial(_line, text))
    except UnicodeDecodeError as error:
        raise not_utf8(path, data, error.start, error.reason) from None
    except json.JSONDecodeError as error:
        problem = f"not valid JSON: {error.msg.removesuffix(' at')}, at column {error.colno}"
        raise InputError(problem, source=f"{path}:{error.lineno}") from None


class _Refused(ValueError):
    """The decoder's hooks are not told where they are, so `_find_fault` looks for the place."""


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise _Refused("a key is repeated")
    return found


def _constant(name: str) -> Any:
    raise _Refused


_STRICT = json.JSONDecoder(
    object_pairs_hook=unique_keys, parse_int=Plain, parse_float=Plain, parse_constant=_constant
)


def _too_deep(level: list[Any]) -> bool:
    for _ in range(MAX_DEPTH + 1):
        groups = (one.values() if type(one) is dict else one for one in level)
        if not (level := [item for group in groups for item in group if type(item) in _NESTED]):
            return False
    return True


_NESTED = (dict, list)


def _find_fault(text: str) -> None:
    keys: list[set[str]] = []  # of each object or array that is open
    for token in _TOKEN.finditer(text):
        word, problem = token[0], None
        if word in "{[":
            keys.append(set())
            if len(keys) > MAX_DEPTH:
                problem = f"it is nested deeper than the limit of {MAX_DEPTH} levels"
        elif word in "}]":
            keys.pop()
        elif word[0] != '"':
            problem = f"{word} is not a number"
        elif _SURROGATE.search(string := _DECODER.raw_decode(text, token.start())[0]):
            problem = "a \\u escape is half of a pair"
        elif token[1]:
            problem = f"the key {string!r} is repeated" if string in keys[-1] else None
            keys[-1].add(string)
        if problem:
            raise json.JSONDecodeError(problem, text, token.start())


def _line(text: str, location: Location) -> int:
    at = _skip(text, 0)
    for step in location:
        at = next((start for name, start in _members(text, at) if name == step), at)
    return text.count("\n", 0, at) + 1


def _members(text: str, at: int) -> Iterator[tuple[str | int, int]]:
    """Where each value of the object or array at this offset starts."""
    if (opening := text[at]) not in "{[":
        return
    at, index = _skip(text, at + 1), 0
    while text[at] not in "}]":
        name: str | int = index
        if opening == "{":
            name, end = _DECODER.raw_decode(text, at)
            at = _skip(text, end)
        yield name, at
        at, index = _skip(text, _DECODER.raw_decode(text, at)[1]), index + 1


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at
