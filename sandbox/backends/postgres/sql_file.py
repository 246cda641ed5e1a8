"""Running a .sql file, such as pg_dump writes, in one database and nowhere else."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import psycopg
from psycopg import errors

from sandbox.backends.postgres.clock import clock_setting, statement_on_our_clock
from sandbox.backends.postgres.server import Connection, OwnDatabase, explain
from sandbox.backends.postgres.sql_text import ABOUT_ROLES, FLAGS, SERVER_WIDE, statements
from sandbox.errors import InputError, trying_to

# A dump names roles and settings that only its own server has.
_MAY_NOT_APPLY = re.compile(
    r"(GRANT|REVOKE|SET\s+\w+_timeout|ALTER\s+DEFAULT\s+PRIVILEGES|ALTER\b.*\bOWNER\s+TO)\b", FLAGS
)


def run_file(path: Path, database: OwnDatabase, now: datetime | None = None) -> None:
    """psql is not used: a client may lack it, and its commands can leave the database."""
    text = _read(path)
    with database.connect(**clock_setting(now) if now else {}) as connection:
        for start, sql, rows in statements(text):
            try:
                timed = statement_on_our_clock(sql) if now else sql
                _run(timed, rows, connection, database.server.is_throwaway)
            except (psycopg.Error, InputError) as error:
                problem = explain(error) if isinstance(error, psycopg.Error) else error.message
                if now:  # it has run once already, in real time
                    problem += f" (with the world's `now` at {now:%Y-%m-%d %H:%M %Z})"
                line = text.count("\n", 0, start) + 1
                raise InputError(problem, source=f"{path}:{line}") from None


def _read(path: Path) -> str:
    with trying_to(f"read {path}"):
        data = path.read_bytes()
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    problem = "is not SQL text in UTF-8. With pg_dump, use --format=plain --encoding=UTF8."
    raise InputError(problem, source=str(path))


def _run(sql: str, rows: str | None, connection: Connection, is_throwaway: bool) -> None:
    if sql.startswith(("\\restrict", "\\unrestrict")):
        return
    if sql.startswith("\\"):
        raise InputError(f"{sql.split()[0]} is a command of psql, and only SQL is run here")
    if SERVER_WIDE.match(sql) or (ABOUT_ROLES.match(sql) and not is_throwaway):
        raise InputError(
            "this statement reaches outside the world's own database. Take it out."
            " With pg_dump, leave out --create."
        )
    if rows is not None:
        with connection.cursor().copy(sql) as copy:
            copy.write(rows)
    elif _MAY_NOT_APPLY.match(sql):
        with suppress(errors.UndefinedObject), connection.transaction():
            connection.execute(sql, prepare=False)
    elif ABOUT_ROLES.match(sql):  # a role is still there from the last time that the file ran
        with suppress(errors.DuplicateObject), connection.transaction():
            connection.execute(sql, prepare=False)
    else:
        connection.execute(sql, prepare=False)
