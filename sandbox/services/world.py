"""From the `world` of a suite.yaml to a World."""

import multiprocessing
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast

from sqlalchemy import make_url

from sandbox.core.context import Context
from sandbox.core.http import Request
from sandbox.core.secrets import concealed
from sandbox.engine.world import World
from sandbox.errors import InputError, within
from sandbox.files.document import settle_types
from sandbox.files.json_text import read_json
from sandbox.files.yaml_text import read_documents
from sandbox.scratch import scratch_folder
from sandbox.services.actions import with_routes
from sandbox.services.backend import Running, ServedBackend, ServedDatabase
from sandbox.services.clock import ServiceClock
from sandbox.services.http_tools import MAX_ANSWER_BYTES, HttpTools, exchange
from sandbox.services.openapi import read_operations
from sandbox.services.operations import Operation, fits_in_a_header
from sandbox.services.process import START_SECONDS, Process, ServiceError, expanded, start_service
from sandbox.services.settings import ServiceSettings
from sandbox.services.slow_jobs import SlowJobs

_CALL_SECONDS = 30.0
_SETUP_SECONDS = 900.0
_NOTICE = (
    "The service runs for real, on a private copy of its database. Anything else that it reaches,"
    " such as email, payments or another database, is real: point those at fakes under `env`."
)


def service_world(settings: ServiceSettings, folder: Path, timeout: float) -> World:
    """Raises InputError if the service cannot be set up, started or described."""
    if multiprocessing.current_process().name == "MainProcess":
        _warn_once(folder)
    # Before the trial's own limit on a call, which could not show the service's log.
    seconds = min(_CALL_SECONDS, max(timeout, 10) - 2 - min(settings.settle, 5))
    service = _Service(settings, folder)
    source = folder / settings.schema_file if settings.schema_file else service.make_tables
    world = World(
        settings.name or folder.resolve().name,
        tables=source,
        tools=[],
        floors=settings.floors,
        database=settings.database,
        afterwards=_collect_last_writes,
        invariants=settings.invariants,
        may_change=settings.may_change,
        descriptions=settings.descriptions,
        request=settings.request,
    )
    unwatched = {".".join([one.table, *one.fields]) for one in world.allowances if not one.where}
    longest = None if "settle" in settings.model_fields_set else seconds
    jobs = SlowJobs(settings.settle, unwatched, longest)
    with within("schema" if settings.schema_file else "setup" if settings.setup else "service"):
        backend = ServedBackend(
            settings.database,
            source,
            service.start,
            settings.restart,
            unwatched,
            jobs,
        )
        world = replace(world, tables=backend)
        if not world.schema.tables:
            raise InputError("made no tables. It must use the database in DATABASE_URL.")
    world.described  # noqa: B018 (so that a mistake is shown at its line)
    tools = _tools(service, world, seconds, jobs)
    return replace(world, tools=[tools], actions=[tools.actions] if settings.actions else ())


@cache
def _warn_once(folder: Path) -> None:
    print(_NOTICE, file=sys.stderr)


def _collect_last_writes(context: Context) -> None:
    """A world's `afterwards` is graded with all that has been written since the last call."""


class _Service:
    """The user's commands."""

    def __init__(self, settings: ServiceSettings, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        self.headers = {name: expanded(text, os.environ) for name, text in settings.headers.items()}
        for name, value in self.headers.items():
            if not fits_in_a_header(name + value):
                raise InputError("a header can hold only printable ASCII", "headers", name)
            concealed(f"{name}: {value}")
        scratch_folder()  # before any fork, so that they all share it

    def start(self, url: str, clock: ServiceClock | None = None) -> Running:
        settings = self.settings
        env = clock.environment(settings.env) if clock else settings.env
        process = start_service(
            settings.service, self.folder, _variables(url), env, settings.on_stdio
        )
        kind, _, path = settings.tools[0].partition(":")
        running = Running(process)
        if kind == "mcp":
            from sandbox.services.mcp_tools import McpClient

            running = Running(process, McpClient(process, path, self.headers))
        try:
            if clock:
                clock.require_obeyed(process)
        except ServiceError:
            running.stop()
            raise
        return running

    def make_tables(self, given: dict[str, str]) -> None:
        """Run `setup`, and then the service once, so that what it makes on starting is there."""
        with _as_bad_input():
            if line := self.settings.setup:
                variables = _variables(given["DATABASE_URL"])
                process = Process(line, self.folder, variables, self.settings.env)
                try:
                    if process.wait(_SETUP_SECONDS) != 0:
                        late = f"did not finish within {_SETUP_SECONDS:g} s"
                        raise process.error(f"it {late if process.alive else 'failed'}")
                finally:
                    process.stop()
            self.start(given["DATABASE_URL"]).stop()


def _variables(url: str) -> dict[str, str]:
    """The whole address, and its parts for a program that wants those."""
    if url.startswith("sqlite:"):
        return {"DATABASE_URL": url, "DATABASE_PATH": url.removeprefix("sqlite:///")}
    parts = make_url(url)
    named = {"HOST": parts.host, "PORT": parts.port or 5432, "DATABASE": parts.database}
    named |= {"USER": parts.username, "PASSWORD": parts.password}
    if parts.host == "127.0.0.1" and "sslmode" not in parts.query:  # Go's driver insists otherwise
        named["SSLMODE"] = "disable"
    return {"DATABASE_URL": url} | {f"PG{n}": str(value) for n, value in named.items() if value}


def _tools(service: _Service, world: World, seconds: float, jobs: SlowJobs) -> Any:
    kind, _, place = service.settings.tools[0].partition(":")
    actions = service.settings.actions
    if kind == "mcp":
        from sandbox.services.mcp_tools import McpTools

        with within("tools"), _running(world) as database:
            listed = database.service().client.tools()
        with within("actions"):
            return McpTools(listed, actions, seconds, jobs)
    if kind == "openapi":
        with within("tools"):
            operations = _described(place.strip(), service, world)
    else:
        routes = [route.split(" ") for route in service.settings.tools if route != "http"]
        operations = [Operation.undescribed(method, path, template=True) for method, path in routes]
    with within("actions"):
        operations = with_routes(actions, operations)
    return HttpTools(operations, actions, service.headers, seconds, jobs)


def _described(place: str, service: _Service, world: World) -> list[Operation]:
    path = service.folder / place
    if place.startswith("/") and not path.is_file():
        with _running(world) as database:
            request = Request("GET", place, list(service.headers.items()))
            response = exchange(database, request, START_SECONDS)
        if response.status != 200:
            raise InputError(
                f"the service answered {response.status} to GET {place}. If it has no OpenAPI"
                ' description, list its routes, as in ["GET /orders/{id}", "POST /refunds"].'
            )
        path = scratch_folder() / f"{os.getpid()}.{'json' if response.body[:1] == b'{' else 'yaml'}"
        path.write_bytes(response.body)
    try:
        if path.suffix.lower() == ".json":
            documents = [read_json(path, MAX_ANSWER_BYTES)]
        else:
            documents = read_documents(path, MAX_ANSWER_BYTES)
        return read_operations(settle_types(documents[0].value) if documents else None)
    except InputError as error:
        raise InputError(
            str(error).replace(str(path), place) if error.source else f"{place}: {error}"
        ) from None


@contextmanager
def _running(world: World) -> Iterator[ServedDatabase]:
    """The service, for as long as it takes to ask it what its tools are."""
    backend = cast(ServedBackend, world.backend)
    snapshot = backend.snapshot(world.schema, world.now, [])
    with closing(backend), _as_bad_input():
        database = snapshot.open()
        try:
            yield cast(ServedDatabase, database)
        finally:
            snapshot.release(database)


@contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except ServiceError as error:
        raise InputError(str(error)) from None
