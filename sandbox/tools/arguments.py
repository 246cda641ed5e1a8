"""A tool's parameters: their schema, and the validation of what an agent or a case gives them."""

from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import is_dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from math import isfinite
from numbers import Integral, Real
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import from_json, to_json

from sandbox.core.shapes import Shape
from sandbox.core.values import Reader, is_bare_number, reader, storable
from sandbox.errors import InputError, Location, ToolError, unknown, within

MAX_ARGUMENT_BYTES = 1_000_000
_MOST_DEPTH = 32  # a value may hold itself
_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Arguments:
    """`fields` gives each parameter's type and default, which is `...` if it is required."""

    def __init__(self, tool: str, fields: Mapping[str, tuple[Any, Any]]) -> None:
        self._tool = tool
        self.types = {name: kind for name, (kind, _) in fields.items()}
        # With a prefix, since a name may be one of pydantic's.
        prefixed: dict[str, Any] = {f"p_{name}": field for name, field in fields.items()}
        config = _CONFIG | ConfigDict(alias_generator=lambda field: field.removeprefix("p_"))
        self._model = create_model(tool, __config__=config, **prefixed)
        self._readers: dict[str, Reader] = {}

    @cached_property
    def _schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = self._model.model_json_schema(schema_generator=_Untitled)
        del schema["title"]
        return schema

    def schema(self) -> dict[str, Any]:
        return deepcopy(self._schema)

    def validate(self, arguments: Any) -> dict[str, Any]:
        """The arguments as the tool takes them. They pass through JSON, as a model's do."""
        for name, value in arguments.items() if isinstance(arguments, dict) else ():
            if type(value) not in (str, int, float, bool) and name in self.types:
                arguments[name] = _with_plain_numbers(value, Shape.of(self.types[name]))
        sent, text = sent_object(arguments)
        try:
            found = self._model.__pydantic_validator__.validate_json(text, strict=True).__dict__
            return {name: _checked(sent.get(name), found[f"p_{name}"], name) for name in self.types}
        except ValidationError as error:
            problems = " ".join(self._problem(problem) for problem in error.errors()[:10])
        except InputError as error:
            problems = str(error)
        except (ValueError, RecursionError) as error:
            raise _unreadable(error) from None
        raise ToolError("invalid_arguments", problems)

    def read(self, parameter: str, written: Any) -> Any:
        """An argument that is written in a case, as the parameter's type."""
        self.require(parameter)
        with within(parameter):
            if parameter not in self._readers:
                self._readers[parameter] = reader(self._model.model_fields[f"p_{parameter}"])
            value = self._readers[parameter](written)
            return _checked(written, value)

    def require(self, parameter: str) -> None:
        if parameter not in self.types:
            raise InputError(unknown(f"{self._tool} argument", parameter, self.types), parameter)

    def _problem(self, problem: Any) -> str:
        place = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
            return unknown("argument", place, self.types)
        return f"{place}: {_message(problem)}"


def sent_object(arguments: Any) -> tuple[dict[str, Any], bytes]:
    """An agent's arguments, and their text. Raises ToolError unless they are one JSON object.

    One that would be stored otherwise than the tool gets it, as bytes would be in base64, is
    replaced in `arguments` by what the tool gets. So the stored call can be made again."""
    if not isinstance(arguments, dict):
        raise ToolError("invalid_arguments", "The arguments must be one JSON object.")
    try:
        text = to_json(sent := _with_integers(arguments))
        for name, value in sent.items():
            if type(value) not in (str, int, float, bool):
                as_read = from_json(to_json(value))
                if as_read != storable(value):
                    arguments[name] = as_read
    except (ValueError, RecursionError) as error:
        raise _unreadable(error) from None
    if len(text) > MAX_ARGUMENT_BYTES:
        raise _unreadable(f"they are over the limit of {MAX_ARGUMENT_BYTES:,} bytes")
    return sent, text


def _unreadable(why: object) -> ToolError:
    return ToolError("invalid_arguments", f"The arguments cannot be read: {why}.")


def _message(problem: Any) -> str:
    return f"{problem['msg'].removeprefix('Value error, ').rstrip('.')}."


def _with_plain_numbers(value: Any, shape: Shape | None, depth: int = 0) -> Any:
    """A Python agent may compute with NumPy's numbers, or decimals, which JSON spells as text."""
    if shape is None or depth > _MOST_DEPTH or type(value) in (str, int, float, bool):
        return value
    if type(value) is dict and shape.has_keys:
        shapes = {key: _shape_at(shape, key) for key in value}
        return {key: _with_plain_numbers(value[key], shapes[key], depth + 1) for key in value}
    if type(value) is list:
        return [_with_plain_numbers(item, shape.item, depth + 1) for item in value]
    if isinstance(value, Decimal) and value.is_finite():
        if shape.allows(Decimal) or not (shape.allows(int) or shape.allows(float)):
            return value
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, Real) and not isinstance(value, int | float):
        return int(value) if isinstance(value, Integral) else float(value)
    return value


def _shape_at(shape: Shape, key: Any) -> Shape | None:
    with suppress(InputError):
        return Shape.of(shape.member(key).kind)
    return None


def _with_integers(value: Any) -> Any:
    """JSON Schema counts 5.0 as an integer, and some providers send every number that way."""
    if type(value) is float:
        if not isfinite(value):
            raise ValueError(f"JSON has no {value}")
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if type(value) is dict:
        return {key: _with_integers(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [_with_integers(item) for item in value]
    return value


def _checked(sent: Any, value: Any, *at: str | int) -> Any:
    """The value, unless pydantic let through something that the agent cannot have meant."""
    if type(value) in (str, int) or sent is None:
        return value
    if isinstance(value, date) and is_bare_number(sent):  # it was taken for seconds since 1970
        raise InputError(f"should be a date such as 2026-01-31, not {sent!r:.80}.", *at)
    if isinstance(value, float) and not isfinite(value):
        raise InputError("should be a finite number.", *at)
    if isinstance(sent, list) and isinstance(value, list | tuple) and len(sent) == len(value):
        items = [_checked(one, value[index], *at, index) for index, one in enumerate(sent)]
        return type(value)(items) if type(value) in (list, tuple) else value
    if isinstance(sent, dict) and isinstance(value, dict):
        if len(value) < len(sent) and all(type(key) is str for key in value):
            dropped = next(key for key in sent if key not in value)
            raise InputError(f"unknown key {dropped!r}.", *at)
        for key in value:
            value[key] = _checked(sent.get(key), value[key], *at, str(key))
    elif isinstance(sent, dict) and (isinstance(value, BaseModel) or is_dataclass(value)):
        return _checked_object(sent, value, at)
    return value


def _checked_object(sent: dict[str, Any], value: Any, at: Location) -> Any:
    model = type(value)
    if hasattr(model, "__table__"):  # SQLModel builds a table's row without validating it
        try:
            value = model.model_validate(sent)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(_message(problem), *at, *problem["loc"]) from None
    shape = Shape.of(model)
    for key, part in sent.items():
        with within(*at):
            name = shape.member(key).name
        held = getattr(value, name, None)
        if (checked := _checked(part, held, *at, key)) is not held:
            object.__setattr__(value, name, checked)  # it may be frozen
    return value
