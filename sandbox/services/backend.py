"""A back end whose every database has the user's service running on it."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from datetime import datetime
from functools import partial
from hashlib import blake2b
from secrets import token_bytes
from typing import Any, NamedTuple, Protocol, cast

import sqlalchemy as sa

from sandbox.backends.sources import backend_for
from sandbox.core.backend import (
    Database,
    SharedDatabase,
    SharedSnapshot,
    Snapshot,
    Source,
    Written,
)
from sandbox.core.schema import Schema, SeedRows
from sandbox.errors import InputError
from sandbox.scratch import scratch_folder
from sandbox.services.clock import ServiceClock, find_library
from sandbox.services.connection_check import ConnectionCheck
from sandbox.services.process import Process, ServiceError

_ENDING_SECONDS = 3.0


class Running(NamedTuple):
    """A service's process, and the connection through which its tools are called, if any."""

    process: Process
    client: Any = None

    def stop(self) -> None:
        self.process.stop()
        if self.client:
            self.client.close()


# From a database's address, and the clock if it is not the real one. Raises ServiceError.
Start = Callable[[str, ServiceClock | None], Running]


class MadeCall(NamedTuple):
    """One that may write, and succeeded."""

    tool: str
    digest: bytes  # of the tool and its arguments
    history: bytes
    accepted: bool  # for later, and it has written nothing yet


class Jobs(Protocol):
    """What knows of the service's background jobs."""

    def wait_after_time_passed(self, database: "ServedDatabase") -> bool: ...

    def late_job(self, database: "ServedDatabase") -> str | None: ...


class ServedDatabase:
    """A database and its service. A write between calls is the service's, and is graded."""

    tampered = False

    def __init__(
        self,
        shared: SharedDatabase,
        jobs: Jobs,
        connection: ConnectionCheck,
        ends_when_idle: Callable[[], bool],
    ) -> None:
        self.shared, self._jobs, self._connection = shared, jobs, connection
        self.ends_when_idle = ends_when_idle
        self.should_have_connected = False  # a call that may write has succeeded in this trial
        self.clock: ServiceClock | None = None  # or else the service reads the real one
        self.wrote_in_the_wait = False  # and no event has taken those rows yet
        self.running: Running | None = None
        self.problem: ServiceError | None = None  # which every call of this trial meets
        self.history = b""  # stands for the trial's start, and what it has written since
        self.accepted = False  # the call under way was answered with "the work is still to come"
        self.calls: list[MadeCall] = []  # of this trial
        self.ends_agents_trial = self.has_late_job = False
        self._used = False  # by a tool, since the call began

    def __getattr__(self, name: str) -> Any:
        return getattr(self.shared, name)

    @property
    def on_commit(self) -> Any:
        return self.shared.on_commit

    @on_commit.setter
    def on_commit(self, listener: Any) -> None:
        self.shared.on_commit = listener

    def set_clock(self, now: datetime) -> None:
        if self.clock and now != self.clock.now:
            self.clock.set(now)
            self.add_to_history(now.isoformat().encode())
            self.wrote_in_the_wait = self._jobs.wait_after_time_passed(self)

    def restore(self, stored: Any) -> Written:
        self.wrote_in_the_wait = False
        self.add_to_history(repr(stored).encode())
        return self.shared.restore(stored)

    def add_to_history(self, step: bytes) -> None:
        self.history = blake2b(self.history + step).digest()

    def begin_call(self) -> None:
        self.accepted = self._used = False
        self.shared.begin_call()

    def end_agents_trial(self) -> None:
        self.ends_agents_trial = True

    def end_call(self) -> Written:
        """Even a trial that made no call is errored if its service was not running."""
        agent_has_stopped = not self._used
        if agent_has_stopped and (late := self._jobs.late_job(self)):
            self.has_late_job, self.problem = True, ServiceError(late)
        if self.wrote_in_the_wait:
            self.problem = ServiceError(_WRITES_IN_THE_WAIT)
        if self.running and not self.running.process.alive:
            self.give_up("the service has stopped")
        written = self.shared.end_call()
        if not self.problem:
            self._connection.look(self.shared, written)
            if agent_has_stopped and self.should_have_connected:
                self.problem = self._connection.problem()
        return written._replace(problem=self.problem) if self.problem else written

    def service(self) -> Running:
        """Raises ServiceError unless it is running."""
        if self.problem:
            raise self.problem
        assert self.running
        self._used = True
        return self.running

    def give_up(self, why: str) -> ServiceError:
        """End a service that crashed or hung, so that it can write no more."""
        assert self.running
        self.problem = self.running.process.error(why)
        self.stop_service()
        return self.problem

    def stop_service(self) -> None:
        running, self.running = self.running, None
        if running:
            running.stop()

    def close(self) -> None:
        self.stop_service()
        self.shared.close()
        if self.clock:
            self.clock.close()


class ServedBackend:
    """`unwatched` names the tables that the service may write to at any time."""

    def __init__(
        self,
        database: str,
        source: Source,
        start: Start,
        restart: bool,
        unwatched: Collection[str],
        jobs: Jobs,
    ) -> None:
        self.source, self._start = source, start
        self._backend = backend_for(database, [source], shared=True)
        self._restart, self._unwatched = restart, unwatched
        self._jobs = jobs
        # By process, and by whether they are on our clock.
        self._idle: dict[tuple[int, bool], list[ServedDatabase]] = defaultdict(list)
        self._clock_problem: str | None = None  # empty once it is known that there is none
        self._lock, self.connection = threading.Lock(), ConnectionCheck()
        self._lasting: ServiceError | None = None  # why no later trial could be trusted either

    def reflect(self) -> sa.MetaData:
        return self._backend.reflect()

    def definitions(self) -> list[str]:
        return self._backend.definitions()

    def check_value(self, column: sa.Column[Any], value: Any) -> None:
        self._backend.check_value(column, value)

    def as_stored(self, column: sa.Column[Any], value: Any) -> Any:
        return self._backend.as_stored(column, value)

    def snapshot(self, schema: Schema, now: datetime, seeds: Sequence[SeedRows]) -> Snapshot:
        return _ServedSnapshot(self, self._backend.snapshot(schema, now, seeds))

    def take(self, snapshot: SharedSnapshot, on_our_clock: bool) -> ServedDatabase:
        """A database in this state, with its service started. A failure is kept for the calls."""
        database = self._reused(snapshot, on_our_clock) or self._new(snapshot, on_our_clock)
        database.problem, database.wrote_in_the_wait = self._lasting, False
        if not (database.running or database.problem):
            try:
                url = (database.clock or database.shared).url
                database.running = self._start(url, database.clock)
            except ServiceError as error:
                database.problem = error
            if not snapshot.reset(database.shared):  # what it wrote on starting is no trial's work
                database.problem = ServiceError(_CHANGES_THE_SCHEMA)
        return database

    def give_back(self, database: ServedDatabase) -> None:
        if database.has_late_job:
            self._lasting = database.problem
        database.calls = []
        database.ends_agents_trial = database.should_have_connected = False
        if self._restart:
            database.stop_service()
        self._idle[os.getpid(), bool(database.clock)].append(database)

    def require_settable_clock(self, snapshot: SharedSnapshot) -> None:
        """Tried once, on a real process. Raises InputError."""
        find_library()
        if self._clock_problem is None:
            database = self.take(snapshot, on_our_clock=True)
            self._clock_problem = str(database.problem or "")
            self.give_back(database)
        if self._clock_problem:
            raise InputError(self._clock_problem)

    def close(self) -> None:
        """Stop the idle services, and drop their databases."""
        while database := self._pop_idle(False) or self._pop_idle(True):
            database.close()

    def _new(self, snapshot: SharedSnapshot, on_our_clock: bool) -> ServedDatabase:
        shared = snapshot.open_shared(scratch_folder())
        ends_when_idle = partial(self._ends_when_idle, snapshot)
        database = ServedDatabase(shared, self._jobs, self.connection, ends_when_idle)
        if on_our_clock:
            database.clock = ServiceClock(database.shared)
            database.clock.set(snapshot.now)
        return database

    def _ends_when_idle(self, snapshot: SharedSnapshot) -> bool:
        """Whether Ctrl-C ends a copy of the service that has had no call."""
        with closing(self._new(snapshot, on_our_clock=False)) as database:
            try:
                database.running = self._start(database.shared.url, None)
            except ServiceError:  # some services can be started only once at a time
                return False
            database.running.process.interrupt()
            return database.running.process.wait(_ENDING_SECONDS) is not None

    def _pop_idle(self, on_our_clock: bool) -> ServedDatabase | None:
        with self._lock:
            idle = self._idle[os.getpid(), on_our_clock]
            return idle.pop(0) if idle else None

    def _reused(self, snapshot: SharedSnapshot, on_our_clock: bool) -> ServedDatabase | None:
        if (database := self._pop_idle(on_our_clock)) is None:
            return None
        late = [one for one in database.shared.committed() if one.table not in self._unwatched]
        if late and database.running:
            self._lasting = ServiceError(f"{WRITES_LATE}\n{late[0]}")
        if database.clock:  # first, or a scheduled job would meet the new rows at the old time
            database.clock.set(snapshot.now)
        if snapshot.reset(database.shared):
            return database
        database.close()
        return None


_CHANGES_THE_SCHEMA = (
    "the service changes the schema when it starts. Leave `schema` out, so that it makes its own"
    " tables, or run its migrations under `setup`."
)
_WRITES_IN_THE_WAIT = (
    "the service wrote by itself when its clock moved, which must not be charged to the agent. Put"
    " an event before that visit, even one that only reads, and those writes count with it."
)
WRITES_LATE = (
    "the service wrote later than `settle` allows, so a background job could go ungraded. Raise"
    " `settle` to the longest that a job takes, or list a table that it writes to by itself"
    " under `may_change`."
)


class _ServedSnapshot:
    def __init__(
        self, backend: ServedBackend, snapshot: Snapshot, on_our_clock: bool = False
    ) -> None:
        self._backend, self._snapshot = backend, cast(SharedSnapshot, snapshot)
        self._on_our_clock = on_our_clock
        self.state, self.now, self._name = snapshot.state, snapshot.now, token_bytes()

    def with_rows(self, rows: SeedRows, now: datetime) -> Snapshot:
        return _ServedSnapshot(
            self._backend, self._snapshot.with_rows(rows, now), self._on_our_clock
        )

    def on_our_clock(self) -> Snapshot:
        self._backend.require_settable_clock(self._snapshot)
        return _ServedSnapshot(self._backend, self._snapshot, on_our_clock=True)

    def note_a_case_that_writes(self) -> None:
        self._backend.connection.a_case_writes = True

    def open(self) -> Database:
        database = self._backend.take(self._snapshot, self._on_our_clock)
        database.history = self._name
        return cast(Database, database)

    def release(self, database: Database) -> None:
        self._backend.give_back(cast(ServedDatabase, database))
