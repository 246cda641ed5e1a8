"""A plain function as a tool."""

import inspect
import re
from collections.abc import Callable, Coroutine, Iterator
from types import SimpleNamespace
from typing import Any, get_args, get_type_hints

import sqlmodel
from pydantic import PydanticUserError
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session

from sandbox.core.context import Context
from sandbox.core.tool import CallScope
from sandbox.errors import InputError, ToolError
from sandbox.tools.arguments import Arguments
from sandbox.tools.other_databases import WriteElsewhere, refusing_other_databases
from sandbox.tools.results import as_json
from sandbox.tools.sessions import in_async_session, in_session, wait_for

Refusals = tuple[type[Exception], ...]
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_SUPPLIED = (Context, Session, AsyncSession)


class FunctionTool:
    """A Python function, whose signature gives the schema."""

    def __init__(self, function: Callable[..., Any], refusals: Refusals = ()) -> None:
        self.function, self._refusals = function, refusals
        self._late_writes: list[WriteElsewhere] = []
        self.name: str = getattr(function, "__name__", "")
        if not (callable(function) and re.fullmatch(r"[\w.-]+", self.name)):
            raise InputError(
                f"a tool must be a named function, not {self.name or function!r}. Give it a name of"
                ' letters, digits, _ and -, as in tools={"bank-transfer": function}.'
            )
        try:
            self._build()
        except (NameError, PydanticUserError) as error:
            raise InputError(f"the tool {self.name} has a type that JSON lacks: {error}") from error

    def _build(self) -> None:
        parameters = inspect.signature(self.function).parameters
        hints = _hints(self.function)
        self._supplied: dict[str, Any] = {}  # the class of each parameter that is no argument
        fields: dict[str, tuple[Any, Any]] = {}
        for name, parameter in parameters.items():
            if kind := _supplied(hints.get(name, Context if name == "ctx" else None)):
                self._supplied[name] = kind
            elif name not in hints or parameter.kind not in _NAMED:
                raise InputError(f"the parameter {name} of {self.name} needs a name and a type")
            else:
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[name] = hints[name], default
        self._arguments = Arguments(self.name, fields)
        self.parameters = self._arguments.types
        kinds = self._supplied.values()
        self._session = next((k for k in kinds if issubclass(k, Session)), sqlmodel.Session)
        self._async_session = next((k for k in kinds if issubclass(k, AsyncSession)), None)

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
        with refusing_other_databases(scope.database, self._late_writes):
            return self._run(scope, values)

    def _run(self, scope: CallScope, values: dict[str, Any]) -> Any:
        if not self._supplied:
            return as_json(self._call(values))

        def work(context: Context) -> Any:
            def arguments(async_db: AsyncSession | None = None) -> dict[str, Any]:
                ours = {Context: context, self._session: context.db, self._async_session: async_db}
                return values | {name: ours[kind] for name, kind in self._supplied.items()}

            if (kind := self._async_session) is None:
                return self._call(arguments())
            return wait_for(
                in_async_session(scope, lambda db: self._call_async(arguments(db)), kind)
            )

        return in_session(scope, work, self._session)

    def _call(self, arguments: dict[str, Any]) -> Any:
        try:
            result = self.function(**arguments)
            if isinstance(result, Coroutine):
                return wait_for(result)
            # A generator may have more to do.
            return list(result) if isinstance(result, Iterator) else result
        except self._refusals as error:
            raise _refusal(error) from error

    async def _call_async(self, arguments: dict[str, Any]) -> Any:
        try:
            return await self.function(**arguments)
        except self._refusals as error:
            raise _refusal(error) from error


def _refusal(error: Exception) -> ToolError:
    """`InsufficientFunds("...")` has the code `insufficient_funds`."""
    if isinstance(error, ToolError):
        return error
    code = re.sub("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", type(error).__name__)
    return ToolError(code.lower(), str(error))


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    """Of its parameters alone. A module may import `Session` or a result's type only for mypy."""
    written = {
        name: parameter.annotation
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.annotation is not parameter.empty
    }
    home = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
    names = {kind.__name__: kind for kind in _SUPPLIED} | home
    return get_type_hints(SimpleNamespace(__annotations__=written), names, include_extras=True)


def _supplied(hint: Any) -> Any:
    """The class in a hint such as `Annotated[Session, Depends(get_db)]` or `Session | None`."""
    if isinstance(hint, type):
        return hint if issubclass(hint, _SUPPLIED) else None
    return next(filter(None, map(_supplied, get_args(hint))), None)
