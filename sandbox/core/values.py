"""Values on their way in (typed strictly) and on their way out (as JSON)."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from datetime import date
from math import isfinite
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from sandbox.core.durations import read_duration
from sandbox.errors import InputError, Location, dotted
from sandbox.files.document import Plain, settle_types
from sandbox.files.forms import plainly

Reader = Callable[[Any], Any]
_DRIVERS_OWN = "ipaddress", "psycopg.types.range", "psycopg.types.multirange"  # kept as text
_TEXT = frozenset([str])
_ATOMS = frozenset([str, int, bool, type(None)])


def type_of(field: FieldInfo) -> Any:
    """With its constraints."""
    return Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation


def reader(field: FieldInfo) -> Reader:
    """A function that reads a written value as this field's type, or raises InputError."""
    validate = TypeAdapter(type_of(field)).validator.validate_python

    def read(written: Any) -> Any:
        if isinstance(written, dict | list):
            with suppress(ValidationError):  # where a number or text would do, 1 is a number
                return validate(settle_types(written), strict=True)
        try:
            value = validate(written)
            if type(value) is not str and _left_open(value):
                value = validate(settle_types(value))
        except ValidationError as error:
            if (value := _read_unquoted(validate, written)) is None:
                value = _read_otherwise(validate, written, error)
        if type(value) is str and type(other := _read_unquoted(validate, written)) is bool:
            value = other  # as for `bool | str`
        # pydantic takes a bare number for seconds since 1970.
        if isinstance(value, date) and is_bare_number(written):
            raise InputError(_no_date(written))
        if type(written) is bool and type(value) is not bool:
            raise InputError(f"should not be {written}, a yes-or-no value")
        return value

    return read


def _read_unquoted(validate: Callable[..., Any], written: Any) -> Any:
    """As a number or as true or false, if its type takes one as it is."""
    if type(written) is Plain and type(settled := settle_types(written)) is not str:
        with suppress(ValidationError):
            return validate(settled, strict=True)
    return None


def _read_otherwise(validate: Reader, written: Any, error: ValidationError) -> Any:
    """A time may be 9:30, and a length of time may be in words. Anything else is refused."""
    if error.errors()[0]["type"] == "time_parsing":
        with suppress(ValidationError):
            return validate(f"0{written}")
    if error.errors()[0]["type"] == "time_delta_parsing":
        try:
            return validate(read_duration(written))
        except ValueError as other:
            raise InputError(str(other)) from None
    unread = error.errors()[0]["type"].endswith("_parsing") or is_bare_number(written)
    dated = unread and "date" in error.title
    raise InputError(_no_date(written) if dated else plainly(error).message) from None


def is_bare_number(written: Any) -> bool:
    return str(written).lstrip("+-").replace(".", "", 1).isdigit()


def _no_date(written: Any) -> str:
    return f"should be a date such as 2026-01-31 or 2026-01-31 14:30, not {written!r:.80}"


def _left_open(value: Any) -> bool:
    """Whether the type, being `Any` somewhere, left an unquoted scalar unread."""
    if isinstance(value, dict | list):
        return any(isinstance(leaf, Plain) for leaf in leaves(value))
    return isinstance(value, Plain)


def jsonable(value: Any) -> Any:
    """The value as JSON types, with a table row's fields in their declared order."""
    kind = type(value)
    if kind in _ATOMS:
        return value
    if kind is float:
        return value if isfinite(value) else json.dumps(value)  # JSON has no NaN
    if kind is list or kind is tuple:
        return [jsonable(item) for item in value]
    if kind is dict and _TEXT.issuperset(map(type, value)):
        return {key: v if type(v) in _ATOMS else jsonable(v) for key, v in value.items()}
    if hasattr(kind, "__table__") and hasattr(kind, "__pydantic_fields__"):
        fields = kind.__pydantic_fields__
        for name in fields.keys() - value.__dict__.keys():
            getattr(value, name)  # the ORM loads what the database filled in
        dumped = kind.__pydantic_serializer__.to_python(value, mode="json", warnings=False)
        return {name: dumped[name] for name in fields if name in dumped} | dumped
    if isinstance(value, set | frozenset):
        return sorted(map(jsonable, value), key=repr)  # a set's order differs between processes
    if kind.__module__ in _DRIVERS_OWN:
        return str(value)
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="strings")


def storable(value: Any, depth: int = 0) -> Any:
    """Anything at all as JSON types: what JSON cannot hold is described instead."""
    kind = type(value)
    if (kind is str and value.isascii()) or (kind is int and value.bit_length() <= 64):
        return value
    if isinstance(value, str):
        return str.encode(value, errors="replace").decode()
    if depth > 40:
        return "(nested too deeply)"
    if isinstance(value, dict):
        return {storable(str(key)): storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item, depth + 1) for item in value]
    if isinstance(value, int) and value.bit_length() > 4096:
        return "(a number too long to show)"
    try:
        return jsonable(value)
    except (ValueError, TypeError, RecursionError):
        return f"<{type(value).__name__}>"


def same(one: Any, other: Any) -> bool:
    """Equality as in JSON, where true is not 1 and false is not 0."""
    if one != other:
        return bool(one != one and other != other)  # a NaN that is still NaN has not changed
    if isinstance(one, dict):
        return all(map(same, one.values(), map(other.get, one)))
    if isinstance(one, list):
        return all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def leaves(value: Any) -> Iterator[Any]:
    """Every scalar inside a JSON value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def objects_in(value: Any) -> Iterator[dict[str, Any]]:
    """Every object inside a JSON value, each before those that it holds."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects_in(item)


def leaves_under(result: Any, field: str) -> Iterator[Any]:
    """Every scalar under a key of this name, at any depth."""
    for one in objects_in(result):
        if field in one:
            yield from leaves(one[field])


def show(value: Any, limit: int = 120) -> str:
    """A value on one line, for a finding."""
    return shortened(json.dumps(storable(value), ensure_ascii=False), limit)


def shortened(text: str, limit: int = 120) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def show_apart(one: Any, other: Any) -> tuple[str, str]:
    """Two values that differ, each shown so that the difference can be seen."""
    if not (isinstance(one, str) and isinstance(other, str)):
        return show(one), show(other)
    unlike = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    start = next(unlike, min(len(one), len(other)))
    if max(len(one), len(other)) > 100 and start > 60:
        one, other = f"…{one[start - 30 :]}", f"…{other[start - 30 :]}"
    return visible(show(one)), visible(show(other))


def visible(text: str) -> str:
    return "".join(one if one.isprintable() else json.dumps(one)[1:-1] for one in text)


def first_difference(old: Any, new: Any, path: Location = ()) -> tuple[Location, Any, Any]:
    """The innermost place at which two JSON values first differ, and what each holds there."""
    steps: Iterable[Any] = ()
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        steps = old
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        steps = range(len(old))
    for step in steps:
        if not same(old[step], new[step]):
            return first_difference(old[step], new[step], (*path, step))
    return path, old, new


def show_inner_change(column: str, old: Any, new: Any) -> tuple[str, str, str]:
    """For long values that begin alike: where they first differ, and what each holds there."""
    path, old, new = first_difference(old, new, (column,))
    if isinstance(old, list) and isinstance(new, list) and show(old) == show(new):
        return dotted(path), f"{len(old)} items", f"{len(new)} items"
    return dotted(path), *show_apart(old, new)


def show_fields(fields: dict[str, Any]) -> str:
    return ", ".join(f"{name}={show(value)}" for name, value in fields.items())


def copied(values: Any) -> Any:
    """A deep copy, which is quick for a call's usual arguments."""
    if type(values) is dict:
        return {k: v if type(v) in _ATOMS else deepcopy(v) for k, v in values.items()}
    return deepcopy(values)
