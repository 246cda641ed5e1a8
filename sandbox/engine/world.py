"""A world: tables, tools, floors, and what happens by itself afterwards."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandbox.backends.sources import DATABASES, backend_for, describe_tables
from sandbox.core.agent import RESERVED_NAMES
from sandbox.core.backend import Backend
from sandbox.core.case import Allowance, Case
from sandbox.core.checks import Check, require_check
from sandbox.core.context import Context
from sandbox.core.descriptions import Descriptions
from sandbox.core.model_rows import is_model_row
from sandbox.core.row_formats import check_format
from sandbox.core.schema import Schema, SeedRows
from sandbox.core.tool import Routes, Tool, Toolbox
from sandbox.engine.customer import TALK
from sandbox.engine.fixtures import read_fixtures
from sandbox.errors import InputError, unknown, within
from sandbox.files.forms import listed, plain_errors
from sandbox.tools.providers import load_tools, renamed

if TYPE_CHECKING:
    from faker import Faker


@dataclass(frozen=True, eq=False, repr=False)
class World:
    """A value: `dataclasses.replace(world, floors=...)` makes a variant."""

    name: str
    # Classes, a declarative base or a MetaData; a .sql or SQLite file; or a function that migrates.
    tables: Any
    tools: Any  # functions, or a mapping of names to them
    floors: Sequence[Check] = ()
    _: KW_ONLY
    database: str = "sqlite"  # or "postgresql"
    actions: Any = ()  # like tools, but only a case's events call them
    refusals: Sequence[type[Exception]] = ()  # raised by a tool, they mean "no"
    fixtures: Sequence[Any] = ()  # files, folders, rows, or `{table: rows}`
    background: Callable[["Faker", datetime], Any] | None = None  # rows made from the run's seed
    now: datetime = datetime(2026, 1, 15, 9, tzinfo=UTC)
    afterwards: Callable[[Context], None] | None = None  # runs once the agent has stopped
    invariants: Sequence[Check] = ()  # one that breaks is the world's bug, not the agent's
    may_change: Sequence[Any] = ()  # allowances that hold in every case
    faults: Sequence[str] = ()  # effects that its own tools act on, through `ctx.fault`
    templates: Sequence[Callable[..., Case]] = ()  # functions that case files may call by name
    # By table, a format such as "refund {id}: {cents:USD}, {status}". These two only word things.
    descriptions: Mapping[str, str] = field(default_factory=dict)  # how a row reads
    request: Mapping[str, str] = field(default_factory=dict)  # the customer's own words in a row

    def __post_init__(self) -> None:
        several = isinstance(self.tables, Iterable) and not isinstance(self.tables, str | type)
        object.__setattr__(self, "tables", list(self.tables) if several else [self.tables])
        for name in "tools", "actions":
            if isinstance(named := getattr(self, name), Mapping):
                object.__setattr__(self, name, [renamed(*item) for item in named.items()])
        with within(f"world {self.name}"):
            if self.now.tzinfo is None:
                raise InputError("`now` needs a time zone")
            if self.database not in DATABASES:
                raise InputError(unknown("database", self.database, DATABASES))
            for refusal in self.refusals:
                if not (isinstance(refusal, type) and issubclass(refusal, Exception)):
                    raise InputError(f"should be classes of exception, not {refusal!r}", "refusals")
            for check in (*self.floors, *self.invariants):
                require_check(check)
            self.tools_and_actions, self.allowances  # noqa: B018 (so that mistakes show here)

    def __repr__(self) -> str:
        return f"<World {self.name}>"

    @cached_property
    def backend(self) -> Backend:
        return backend_for(self.database, self.tables)

    @cached_property
    def schema(self) -> Schema:
        return Schema(describe_tables(self.tables, self.backend))

    @cached_property
    def described(self) -> Descriptions:
        """Raises InputError at a mistake in `descriptions` or `request`."""
        for option, formats in ("descriptions", self.descriptions), ("request", self.request):
            if not isinstance(formats, Mapping):
                raise InputError(f"should give a format by table, not {formats!r:.80}", option)
            for name, written in formats.items():
                with within(option, str(name)):
                    check_format(written, self.schema[str(name)])
        return Descriptions(formats=dict(self.descriptions))

    @cached_property
    def toolbox(self) -> Toolbox:
        toolbox = self._adding(Toolbox(), self.tools)
        toolbox.routes = next((one for one in self.tools if isinstance(one, Routes)), None)
        return toolbox

    @cached_property
    def tools_and_actions(self) -> Toolbox:
        both = self._adding(Toolbox(self.toolbox), self.actions)
        both.routes = self.toolbox.routes
        return both

    def _adding(self, toolbox: Toolbox, entries: Any) -> Toolbox:
        for tool in load_tools(entries, tuple(self.refusals)):
            if tool.name in toolbox or tool.name in (*RESERVED_NAMES, TALK.name):
                raise InputError(f"the name {tool.name!r} is taken. Rename that tool.")
            toolbox[tool.name] = tool
        return toolbox

    @cached_property
    def allowances(self) -> list[Allowance]:
        with within("may_change"), plain_errors():
            return [Allowance.model_validate(written) for written in listed(self.may_change)]

    @property
    def listed_fixtures(self) -> list[Any]:
        return listed(self.fixtures)

    @cached_property
    def fixture_paths(self) -> list[Path]:
        return [Path(item) for item in self.listed_fixtures if isinstance(item, str | PathLike)]

    def tool(self, name: str) -> Tool:
        if name == TALK.name:  # which a case with a customer adds
            return TALK
        if name not in self.toolbox and name in self.tools_and_actions:
            raise InputError(f"{name} is an action, which no agent can call")
        if self.toolbox.routes and name not in self.toolbox.keys():  # noqa: SIM118
            self.toolbox.routes.require_nameable(name)
        if name not in self.toolbox:
            raise InputError(unknown("tool", name, self.toolbox))
        return self.toolbox[name]

    def seeds(self, seed: int) -> list[SeedRows]:
        """The rows that every case starts with."""
        seeds = read_fixtures(self.fixture_paths, self.schema)
        fixtures = [item for item in self.listed_fixtures if not isinstance(item, str | PathLike)]
        written = [item for item in fixtures if not is_model_row(item)]
        written.append([item for item in fixtures if is_model_row(item)])
        if self.background:
            from faker import Faker

            fake = Faker()
            fake.seed_instance(seed)
            written.append(self.background(fake, self.now))
        return seeds + [SeedRows(self.schema.read_rows(rows)) for rows in written]
