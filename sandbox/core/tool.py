"""What the gateway and the call rules need of a tool, wherever it is carried out."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from sandbox.core.backend import Database
from sandbox.core.context import NewIds
from sandbox.core.schema import Schema


class CallScope(NamedTuple):
    """The part of a trial that one call acts in."""

    database: Database
    now: datetime
    ids: NewIds
    fault: str | None = None  # the world's own, if the case injects one into this call


class Tool(Hashable, Protocol):
    """Something that an agent can call."""

    @property
    def name(self) -> str: ...

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The Python type of each, in order."""

    def spec(self) -> dict[str, Any]:
        """What an agent is shown: `name`, `description` and `parameters` (a JSON Schema)."""

    def validate(self, arguments: Any) -> dict[str, Any]:
        """An agent's arguments as typed values. Raises ToolError."""

    def require_parameter(self, parameter: str) -> None:
        """Raises InputError if there is none of this name."""

    def read(self, parameter: str, written: Any) -> Any:
        """An argument that is written in a case, as a typed value. Raises InputError."""

    def run(self, scope: CallScope, values: dict[str, Any]) -> Any:
        """Carry out a call, and return its result as JSON values. A refusal is a ToolError."""


class WorldView(Protocol):
    """The part of a `World` that outcomes and call rules read."""

    @property
    def now(self) -> datetime: ...

    @property
    def schema(self) -> Schema: ...

    @property
    def toolbox(self) -> Mapping[str, Tool]: ...

    @property
    def allowances(self) -> Sequence[Any]: ...

    def tool(self, name: str) -> Tool:
        """Raises InputError if there is none of this name."""
