"""A plain function as a tool: its schema, and the validation of its arguments."""

import inspect
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import ConfigDict, PydanticUserError, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json
from sqlmodel import Session

from sandbox.core.context import Context
from sandbox.core.tool import CallScope
from sandbox.core.values import Reader, jsonable, reader
from sandbox.errors import InputError, ToolError, unknown, within

MAX_ARGUMENT_BYTES = 1_000_000
_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def in_session(scope: CallScope, work: Callable[[Context], Any]) -> Any:
    """Do the work with a new session, and commit what it has not, unless it raises."""
    db = Session(scope.database.engine)
    try:
        result = work(Context(db, scope.now, scope.ids, scope.fault))
        if isinstance(result, Iterator):  # it may have more to do
            result = list(result)
        scope.database.on_commit = None  # the call's answer is about to say it all
        db.expire_on_commit = False  # so the result need not be read again
        db.commit()
        return jsonable(result)
    finally:
        db.close()
        db.bind = scope.database.closed_engine


class FunctionTool:
    """A Python function, whose signature gives the schema."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name: str = getattr(function, "__name__", "")
        if not self.name.isidentifier() or inspect.iscoroutinefunction(function):
            raise InputError(f"a tool must be a named function that is not async: {function!r}")
        try:
            self._build()
        except (NameError, PydanticUserError) as error:
            raise InputError(f"the tool {self.name} has a type that JSON lacks: {error}") from error
        self._readers: dict[str, Reader] = {}

    def _build(self) -> None:
        hints = get_type_hints(self.function, include_extras=True)
        self._context: str | None = None
        self.parameters: dict[str, Any] = {}
        fields: dict[str, Any] = {}  # with a prefix, since a name may be one of pydantic's
        for name, parameter in inspect.signature(self.function).parameters.items():
            if hints.get(name, Context if name == "ctx" else None) is Context:
                self._context = name
            elif name not in hints or parameter.kind not in _NAMED:
                raise InputError(f"the parameter {name} of {self.name} needs a name and a type")
            else:
                self.parameters[name] = hints[name]
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[f"p_{name}"] = hints[name], default
        config = _CONFIG | ConfigDict(alias_generator=lambda field: field.removeprefix("p_"))
        self._model = create_model(self.name, __config__=config, **fields)

    @cached_property
    def _schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = self._model.model_json_schema(schema_generator=_Untitled)
        del schema["title"]
        return schema

    def spec(self) -> dict[str, Any]:
        description = inspect.getdoc(self.function) or ""
        return {"name": self.name, "description": description, "parameters": deepcopy(self._schema)}

    def validate(self, arguments: Any) -> dict[str, Any]:
        """The arguments as the function takes them. They pass through JSON, as a model's do."""
        if not isinstance(arguments, dict):
            raise ToolError("invalid_arguments", "The arguments must be one JSON object.")
        try:
            text = to_json(_whole(arguments))
            if len(text) > MAX_ARGUMENT_BYTES:
                raise ValueError(f"they are over the limit of {MAX_ARGUMENT_BYTES:,} bytes")
            found = self._model.__pydantic_validator__.validate_json(text, strict=True).__dict__
        except ValidationError as error:
            problems = " ".join(self._problem(problem) for problem in error.errors()[:10])
            raise ToolError("invalid_arguments", problems) from None
        except (ValueError, RecursionError) as error:
            raise ToolError(
                "invalid_arguments", f"The arguments cannot be read: {error}."
            ) from None
        return {name: found[f"p_{name}"] for name in self.parameters}

    def _problem(self, problem: Any) -> str:
        place = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
            return unknown("argument", place, self.parameters)
        return f"{place}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."

    def read(self, parameter: str, written: Any) -> Any:
        """An argument that is written in a case, as the parameter's type."""
        self.require_parameter(parameter)
        with within(parameter):
            if parameter not in self._readers:
                field = self._model.model_fields[f"p_{parameter}"]
                self._readers[parameter] = reader(field)
            return self._readers[parameter](written)

    def require_parameter(self, parameter: str) -> None:
        if parameter not in self.parameters:
            raise InputError(
                unknown(f"{self.name} argument", parameter, self.parameters), parameter
            )

    def run(self, scope: CallScope, values: dict[str, Any]) -> Any:
        if (name := self._context) is None:
            return jsonable(self.function(**values))
        return in_session(scope, lambda context: self.function(**values, **{name: context}))


_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def _whole(value: Any) -> Any:
    """JSON Schema counts 5.0 as an integer, and some providers send every number that way."""
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if type(value) is dict:
        return {key: _whole(item) for key, item in value.items()}
    if type(value) is list:
        return [_whole(item) for item in value]
    return value
