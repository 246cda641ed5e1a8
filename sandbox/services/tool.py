"""What the tools of a service share, whether they are HTTP operations or MCP tools."""

from abc import ABC, abstractmethod
from copy import deepcopy
from functools import cached_property
from typing import Any, cast

from pydantic_core import from_json

from sandbox.core.tool import CallScope
from sandbox.errors import InputError, ToolError
from sandbox.files.document import settle_types
from sandbox.services.backend import ServedDatabase
from sandbox.services.json_schema import Schema, defaults, python_type, typed
from sandbox.services.slow_jobs import SlowJobs
from sandbox.tools.arguments import Arguments, sent_object


class ServiceTool(ABC):
    """The service is sent the arguments as they are, and judges them itself. Its `schema` only
    says how to read them for rules, and how to read what a case writes."""

    def __init__(self, name: str, description: str, schema: Schema, jobs: SlowJobs) -> None:
        self.name, self._description, self.schema, self._jobs = name, description, schema, jobs

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return {name: python_type(part) for name, part in self._properties.items()}

    @property
    def _properties(self) -> dict[str, Any]:
        return dict(self.schema.get("properties", {}))

    @cached_property
    def _arguments(self) -> Arguments:
        return Arguments(self.name, {name: (kind, None) for name, kind in self.parameters.items()})

    def spec(self) -> dict[str, Any]:
        schema = deepcopy(self.schema)
        return {"name": self.name, "description": self._description, "parameters": schema}

    def validate(self, arguments: Any) -> dict[str, Any]:
        values = {}
        for name, sent in _plain(arguments).items():
            try:
                values[name] = self._arguments.read(name, sent)
            except InputError:
                values[name] = sent
        return {**defaults(self.schema), **typed(values, self.schema)}

    def require_parameter(self, parameter: str) -> None:
        if self.schema.get("additionalProperties") is not True:
            self._arguments.require(parameter)

    def read(self, parameter: str, written: Any) -> Any:
        self.require_parameter(parameter)
        if parameter not in self.parameters:
            return settle_types(written)
        return self._arguments.read(parameter, written)

    def run(self, scope: CallScope, values: dict[str, Any]) -> Any:
        database, sent = cast(ServedDatabase, scope.database), _plain(scope.sent)
        if scope.actor:  # so what the service did as time passed is not charged to the agent
            database.wrote_in_the_wait = False
        try:
            result = self.send(database, sent)
        except ToolError as refusal:
            self._jobs.wait(database, [self.name, refusal.code], in_any_state=True)
            raise
        call = [self.name, None if self.only_reads else sent]
        wrote = self._jobs.wait(database, call, self.only_reads)
        if not self.only_reads:
            database.should_have_connected = True
            self._jobs.note(database, self.name, call, wrote)
        return result

    @property
    def only_reads(self) -> bool:
        """Whether the service says so. If one such call starts no job, none is waited for."""
        return False

    @abstractmethod
    def send(self, database: ServedDatabase, arguments: dict[str, Any]) -> Any:
        """The service's answer as JSON values. Raises ToolError or ServiceError."""


def _plain(arguments: Any) -> dict[str, Any]:
    plain: dict[str, Any] = from_json(sent_object(arguments)[1])
    return plain
