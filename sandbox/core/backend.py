"""What a kind of database must provide for worlds to live in it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import sqlalchemy as sa

from sandbox.core.records import Change
from sandbox.core.schema import Schema, SeedRows
from sandbox.core.state import State
from sandbox.core.table import ColumnRules
from sandbox.errors import ToolError

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

# Runs the user's migrations. It is given DATABASE_URL and, for SQLite, DATABASE_PATH.
Migrate = Callable[[dict[str, str]], object]
# What makes the tables: a .sql or SQLite file, or migrations. With None, the back end creates
# the schema's own `sa.Table`s.
Source = Path | Migrate | None


class Written(NamedTuple):
    """What one call committed."""

    changes: list[Change]
    # The same rows as JSON values, for `Database.restore`. None if the call did nothing but read.
    stored: Any = None
    problem: Exception | None = None  # why the call cannot be graded, such as an unreadable row
    whole: bool = True  # false if it may also have written to a table that is not the world's


class Database(Protocol):
    """One trial's private copy of a snapshot."""

    # Until the call ends, this is told the rows of each commit. `restore` takes the lists joined.
    on_commit: Callable[[list[Any]], None] | None

    @property
    def engine(self) -> sa.Engine: ...

    @property
    def async_engine(self) -> "AsyncEngine":
        """The same database, for async tools. Each call has an event loop of its own, so this
        must keep no connection from one call to the next."""

    @property
    def closed_engine(self) -> sa.Engine:
        """For a session whose call has ended. It refuses to connect."""

    @property
    def state(self) -> State:
        """The committed rows, as of the end of the last call."""

    @property
    def tampered(self) -> bool:
        """Whether something tried to write outside a call."""

    def set_clock(self, now: datetime) -> None:
        """The time that SQL reads from here on."""

    def begin_call(self) -> None: ...

    def end_call(self) -> Written:
        """Drop what is uncommitted, close what was left open, and report what stays."""

    def committed(self) -> list[Change]:
        """What a call that is still running has committed. It does not wait for that call."""

    def restore(self, stored: Any) -> Written:
        """Put in the rows that a recorded call wrote. No trigger fires."""

    def refusal(self, error: BaseException) -> ToolError | None:
        """What to tell the agent, if this error is the database refusing its data."""


class Snapshot(Protocol):
    """A starting state, from which any number of trials get databases."""

    @property
    def state(self) -> State: ...

    @property
    def now(self) -> datetime: ...

    def with_rows(self, rows: SeedRows, now: datetime) -> "Snapshot":
        """This state at a case's own time, with its rows: `rows.tables` to insert, and
        `rows.overrides` to update by primary key. Raises InputError at a row that is refused."""

    def open(self) -> Database: ...

    def release(self, database: Database) -> None:
        """Take back a database whose trial has ended."""


@runtime_checkable
class ServiceSnapshot(Protocol):
    """A snapshot for a service, which reads the real clock unless a case sets the time."""

    def on_our_clock(self) -> Snapshot:
        """The same, but its databases obey `set_clock`. Raises InputError if they cannot."""

    def note_a_case_that_writes(self) -> None:
        """That case would fail if the service used another database than ours."""


@runtime_checkable
class ServiceDatabase(Protocol):
    """The database of a service, whose jobs may write after it has answered."""

    def end_agents_trial(self) -> None:
        """Have the next `end_call` search the service for slow jobs."""


class SharedDatabase(Database, Protocol):
    """A database that another process can connect to. `committed` has all that it has written
    since the last call ended, and the next `end_call` reports that."""

    @property
    def url(self) -> str: ...

    def was_opened(self) -> bool:
        """Whether another process has connected. True where that cannot be told."""

    def close(self) -> None: ...


class SharedSnapshot(Snapshot, Protocol):
    """A snapshot for a service, which stays connected to its database from trial to trial."""

    def open_shared(self, folder: Path) -> SharedDatabase:
        """Any file goes in `folder`."""

    def reset(self, database: SharedDatabase) -> bool:
        """Put a database that any snapshot opened in this state. False if that cannot be done."""


@runtime_checkable
class Backend(ColumnRules, Protocol):
    """A kind of database. It is built from a `Source`, and does no work until it is asked."""

    def reflect(self) -> sa.MetaData:
        """The tables that the source makes, without views. Only asked if there is a source."""

    def definitions(self) -> list[str]:
        """The SQL of all that the source makes, with triggers and views, for the lock. It is the
        same on any machine. Only asked if there is a source."""

    def snapshot(self, schema: Schema, now: datetime, seeds: Sequence[SeedRows]) -> Snapshot:
        """Create the tables, or start from all that the source makes, with its rows. Then add
        the seeds. Raises InputError at a row that is refused."""
