"""The server that a run uses, and the databases that the run creates on it."""

import atexit
import hmac
import multiprocessing
import os
import re
import secrets
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import count
from typing import Any
from urllib.parse import unquote, urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Identifier

from sandbox.backends.postgres import throwaway
from sandbox.core.background import BackgroundWork
from sandbox.core.secrets import concealed, keep_secret, masked
from sandbox.errors import InputError
from sandbox.processes import once_a_process

Connection = psycopg.Connection[Any]

URL_VARIABLE = "SANDBOX_POSTGRES_URL"
OLDEST_VERSION = 14
# A name says which run and process created the database. It ends in a checksum of the rest, so
# that no database of the user's can be taken for one of these.
_NAME = re.compile(r"(?P<stem>(?P<owner>sandbox_(?P<run>\w{12})_\w{8})_\d+)_(?P<sum>\w{12})")
_servers: dict[str | None, "Server"] = {}
_finding = threading.Lock()


def server() -> "Server":
    """The one in SANDBOX_POSTGRES_URL, or else this run's throwaway one."""
    url = os.environ.get(URL_VARIABLE) or None
    with _finding:
        if url not in _servers:
            _servers[url] = _given(url) if url else _throwaway()
        return _servers[url]


class Server:
    """Creates and drops databases. Any process of the run may use it, forked or not."""

    def __init__(self, url: str, run: str, is_throwaway: bool) -> None:
        self.is_throwaway = is_throwaway
        self._url, self._run = url, run
        # Variables such as PGHOSTADDR and PGSSLMODE are meant for the user's own server.
        local = {"hostaddr": "127.0.0.1", "sslmode": "disable", "gssencmode": "disable"}
        self._parameters: dict[str, Any] = {"connect_timeout": 20, **conninfo_to_dict(url)}
        self._parameters |= {"client_encoding": "UTF8"} | (local if is_throwaway else {})
        self._numbers = count(1)
        self._owner = once_a_process(self._register_process)
        self._sessions: list[Connection] = []
        self._owner()
        if not is_throwaway:
            atexit.register(self._drop_at_exit, os.getpid())

    def url(self, database: str) -> str:
        parts = urlsplit(self._url)
        query = [pair for pair in parts.query.split("&") if not unquote(pair).startswith("dbname=")]
        return f"postgresql://{parts.netloc}/{database}?{'&'.join(query)}".removesuffix("?")

    def parameters(self, database: str | None, **settings: str) -> dict[str, Any]:
        """For `psycopg.connect`. The settings outlast RESET ALL."""
        options = [str(self._parameters.get("options", ""))]
        options += [f"-c {name}={value}" for name, value in settings.items()]
        name = {"dbname": database} if database else {}
        return self._parameters | name | {"options": " ".join(options)}

    def connect(
        self, database: str | None = None, adapters: Any = None, /, **settings: str
    ) -> Connection:
        """A connection of our own, which the server's timeouts leave alone."""
        no_timeouts = {"statement_timeout": "0", "idle_session_timeout": "0"}
        with reported("cannot connect to PostgreSQL"):
            parameters = self.parameters(database, **no_timeouts | settings)
            return psycopg.connect(**parameters, autocommit=True, context=adapters)

    def create(self, template: "OwnDatabase | None" = None) -> "OwnDatabase":
        stem = f"{self._owner()}_{next(self._numbers)}"
        name = f"{stem}_{_checksum(stem)}"
        source = template.name if template else "template0 ENCODING 'UTF8'"
        with self.connect() as admin, reported("cannot create a database"):
            # Copying files needs checkpoints, which are cheap only without fsync.
            quick = self.is_throwaway and admin.info.server_version >= 15_00_00
            strategy = "STRATEGY FILE_COPY" if quick else ""
            admin.execute(f"CREATE DATABASE {name} TEMPLATE {source} {strategy}")
            database = OwnDatabase(self, name)
            admin.execute(f"ALTER DATABASE {name} SET TimeZone = 'UTC'")
            admin.execute(f"ALTER DATABASE {name} SET synchronous_commit = off")
            if template:
                _copy_settings(admin, template.name, name)
        return database

    def _register_process(self) -> str:
        """Open the session that shows other runs that this process is alive."""
        owner = f"sandbox_{self._run}_{secrets.token_hex(4)}"
        with reported("cannot connect to PostgreSQL"):
            parameters = self.parameters(None)
            parameters["application_name"] = owner
            session = psycopg.connect(**parameters, autocommit=True)
        if problem := _why_unusable(session):
            session.close()
            raise InputError(problem)
        session.execute("SET idle_session_timeout = 0")
        self._sessions.append(session)
        self._drop_abandoned()
        return owner

    def _drop_abandoned(self, run: str | None = None) -> None:
        """Drop the databases of processes that are gone, and all those of this run."""
        with self.connect() as admin:
            # In this order, since a process registers before it creates anything.
            names = admin.execute("SELECT datname FROM pg_database").fetchall()
            alive = admin.execute("SELECT application_name FROM pg_stat_activity").fetchall()
            for (name,) in names:
                found = _NAME.fullmatch(name)
                if not found or found["sum"] != _checksum(found["stem"]):
                    continue
                if found["run"] == run or (found["owner"],) not in alive:
                    _drop(admin, name)

    def _drop_at_exit(self, process: int) -> None:
        if process == os.getpid():
            self._sessions[-1].close()
            with suppress(InputError):  # the server has gone, so the next run must do it
                self._drop_abandoned(None if multiprocessing.parent_process() else self._run)


class OwnDatabase:
    """A database that this run created. It is dropped when its creator has no more use for it."""

    def __init__(self, server: Server, name: str) -> None:
        self.server, self.name, self.url = server, name, server.url(name)
        self.drop = weakref.finalize(self, _drop_unused, server, name, os.getpid())
        self.drop.atexit = False

    def connect(self, adapters: Any = None, /, **settings: str) -> Connection:
        return self.server.connect(self.name, adapters, **settings)

    def copy(self) -> "OwnDatabase":
        return self.server.create(self)

    def disconnect_all(self) -> None:
        """A database cannot be copied while anything is connected to it."""
        with self.server.connect() as admin:
            ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
            admin.execute(ending, [self.name])


@contextmanager
def reported(what: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise InputError(f"{what}: {explain(error)}") from None


def explain(error: psycopg.Error) -> str:
    """The server's message on one line, without the statement."""
    parts = error.diag.message_primary or str(error), error.diag.message_detail
    return masked(" ".join(". ".join(filter(None, parts)).split()))


def _given(url: str) -> Server:
    concealed(url)
    url, is_valid = re.subn(r"^postgres(ql)?(\+\w+)?://", "postgresql://", url)
    try:
        conninfo_to_dict(url)
        urlsplit(url)
    except (psycopg.ProgrammingError, ValueError):  # whose message may quote the password
        is_valid = False
    if not is_valid:
        raise InputError(f"{URL_VARIABLE} should be like postgresql://USER:PASSWORD@HOST:PORT/NAME")
    return Server(url, _shared_token("run")[:12], is_throwaway=False)


def _throwaway() -> Server:
    run, password = _shared_token("run")[:12], _shared_token("password")
    port = throwaway.port_of(run)
    if port is None:
        if multiprocessing.parent_process():  # its siblings must not rely on a server of its own
            run, password = secrets.token_hex(6), secrets.token_hex(16)
        port = throwaway.start(run, password)
    keep_secret(password)
    return Server(f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres", run, True)


def _shared_token(purpose: str) -> str:
    """Random, but the same in the workers that this process spawns. The environment would also
    hand it to agents."""
    key = multiprocessing.current_process().authkey
    return hmac.new(key, purpose.encode(), sha256).hexdigest()[:32]


def _why_unusable(session: Connection) -> str | None:
    if (version := session.info.server_version // 10_000) < OLDEST_VERSION:
        return f"this is PostgreSQL {version}, and {OLDEST_VERSION} or newer is needed"
    if session.info.parameter_status("is_superuser") != "on":
        return (
            f"the role {session.info.user} in {URL_VARIABLE} is not a superuser. Only a superuser"
            " can watch for changes to the schema, and undo a trial without firing its triggers."
            f" Use one, or unset {URL_VARIABLE} to get a throwaway server."
        )
    return None


def _copy_settings(admin: Connection, source: str, target: str) -> None:
    """CREATE DATABASE leaves out what a migration set with ALTER DATABASE, such as search_path."""
    settings = admin.execute(
        "SELECT unnest(setconfig) FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase"
        " WHERE datname = %s AND setrole = 0",
        [source],
    )
    for (setting,) in settings.fetchall():
        name, _, value = setting.partition("=")
        with admin.transaction():
            admin.execute("SELECT set_config(%s, %s, true)", [name, value])
            copy = SQL("ALTER DATABASE {} SET {} FROM CURRENT")
            admin.execute(copy.format(Identifier(target), Identifier(*name.split("."))))


def _checksum(stem: str) -> str:
    return sha256(stem.encode()).hexdigest()[:12]


def _drop(admin: Connection, name: str) -> None:
    with reported(f"cannot drop the database {name}"):
        admin.execute(SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(Identifier(name)))


def _drop_unused(server: Server, name: str, process: int) -> None:
    """If not now, then at the run's end. Garbage collection may run this in any tool's call."""
    if process == os.getpid():
        with BackgroundWork(None).watching(), suppress(InputError), server.connect() as admin:
            _drop(admin, name)
