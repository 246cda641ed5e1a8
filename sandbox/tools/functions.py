"""A plain function as a tool."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, get_type_hints

from pydantic import PydanticUserError
from sqlmodel import Session

from sandbox.core.context import Context
from sandbox.core.tool import CallScope
from sandbox.core.values import jsonable
from sandbox.errors import InputError
from sandbox.tools.arguments import Arguments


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

    def _build(self) -> None:
        hints = get_type_hints(self.function, include_extras=True)
        self._context: str | None = None
        fields: dict[str, tuple[Any, Any]] = {}
        for name, parameter in inspect.signature(self.function).parameters.items():
            if hints.get(name, Context if name == "ctx" else None) is Context:
                self._context = name
            elif name not in hints or parameter.kind not in _NAMED:
                raise InputError(f"the parameter {name} of {self.name} needs a name and a type")
            else:
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[name] = hints[name], default
        self._arguments = Arguments(self.name, fields)
        self.parameters = self._arguments.types

    def spec(self) -> dict[str, Any]:
        description, schema = inspect.getdoc(self.function) or "", self._arguments.schema()
        return {"name": self.name, "description": description, "parameters": schema}

    def validate(self, arguments: Any) -> dict[str, Any]:
        return self._arguments.validate(arguments)

    def read(self, parameter: str, written: Any) -> Any:
        return self._arguments.read(parameter, written)

    def require_parameter(self, parameter: str) -> None:
        self._arguments.require(parameter)

    def run(self, scope: CallScope, values: dict[str, Any]) -> Any:
        if (name := self._context) is None:
            return jsonable(self.function(**values))
        return in_session(scope, lambda context: self.function(**values, **{name: context}))


_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
