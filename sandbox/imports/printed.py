"""A tool's result that Python's `str` made into text, as several frameworks record it."""

import ast
import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Any

from sandbox.core.values import jsonable

_LONGEST = 1_000_000
_BEGINNING = re.compile(r"[{\[]|[A-Z]\w*\(\w+=|\w+=")
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# Outside strings: an enum's member, and the space between two fields of a pydantic model.
_NOT_PYTHON = re.compile(
    rf"{_STRING}|<[\w.]+: (?P<member>{_STRING}|-?\d+)>|(?P<space>(?<!,) (?=\w+=))"
)
_TIMES: dict[str, Any] = {one.__name__: one for one in (datetime, date, time, timedelta, timezone)}


def from_printed(text: str) -> Any:
    """As JSON values, or else the text itself. Nothing in it is run."""
    if len(text) > _LONGEST or not _BEGINNING.match(text):
        return text
    code = _NOT_PYTHON.sub(lambda one: one["member"] or (", " if one["space"] else one[0]), text)
    code = f"fields({code})" if re.match(r"\w+=", code) else code
    try:
        return jsonable(_value(ast.parse(code, mode="eval").body))
    except (ValueError, TypeError, SyntaxError, OverflowError, RecursionError, MemoryError):
        return text


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {_value(key): _value(value) for key, value in pairs if key}
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_value(item) for item in items]
        case ast.Attribute(_, "utc" | "UTC") | ast.Name("UTC"):
            return UTC
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), given, named):
            fields = {str(one.arg): _value(one.value) for one in named}
            return _object(name, [_value(one) for one in given], fields)
    return ast.literal_eval(node)


def _object(name: str, given: list[Any], fields: dict[str, Any]) -> Any:
    if name in _TIMES:
        return _TIMES[name](*given, **fields)
    if name == "TzInfo" and given in ([UTC], [0]):  # pydantic's
        return UTC
    if name in ("Decimal", "UUID") and len(given) == 1:
        return given[0]
    if given:
        raise ValueError("only named fields can be read")
    return fields
