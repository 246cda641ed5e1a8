"""Which real files a statement may write to, among those that a SQLite connection has open."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir
from weakref import WeakKeyDictionary

from sandbox.core.background import current_work
from sandbox.tools.sql_writes import statements

IN_MEMORY = re.compile(r"|(file:)?:memory:(\?.*)?|file:.*[?&](mode=memory|vfs=memdb).*")
_NAME = r"""["`[]?((?<=["`[])[^"`\]]+|\w+)["`\]]?"""
_TARGET = re.compile(
    r"(?:\bcreate\s+(\w+\s+)?)?\b(?:into|update(?:\s+or\s+\w+)?|delete\s+from|table|index|view)\s+"
    rf"(?:if\s+(?:not\s+)?exists\s+)?(?:{_NAME}\s*\.\s*)?{_NAME}"
)
_ATTACHED = re.compile(rf"(?i)\battach\s+(?:database\s+)?'([^']*)'\s+as\s+{_NAME}")
_scratch: WeakKeyDictionary[object, set[Path]] = WeakKeyDictionary()  # by the call that made them


def is_scratch(path: str, is_open: bool = False) -> bool:
    """In memory, or a temporary file that this call fills, as for an export."""
    if IN_MEMORY.fullmatch(path):
        return True
    if not (work := current_work()):
        return False
    file, temporary = Path(path).resolve(), Path(gettempdir()).resolve()
    if file.exists():  # `tempfile` and ATTACH leave it empty
        is_new = not file.stat().st_size and (is_open or file.parent == temporary)
    else:
        is_new = file.parent != temporary
    if is_new and temporary in file.parents[:2]:
        _scratch.setdefault(work, set()).add(file)
    return file in _scratch.get(work, ())


def file_writes(
    connection: sqlite3.Connection, main: str | None, sql: str
) -> Iterator[tuple[str, str]]:
    """Each statement that would act on a real file, after that file. `main` is the one that the
    connection was opened on, if that is known, and is empty if it is scratch."""
    files, homes = _files_and_tables(connection)
    if main is None:
        main = "" if is_scratch(files.get("main", ""), is_open=True) else files["main"]
    coming = {name.lower(): path for path, name in _ATTACHED.findall(sql)}  # in a script
    attached = (files | coming | {"main": "", "temp": ""}).items()
    real = {name: path for name, path in attached if not is_scratch(path, is_open=True)}
    real["main"] = main
    unread = next((name for name in coming if name in real), "main")  # it may hold any table
    for statement in statements(sql):
        name = "main"
        if found := _TARGET.search(statement):
            kind, name, table = found.groups("")
            if found[0].startswith("create"):
                name = name or ("temp" if kind.startswith("temp") else "main")
                if not real.get(name):
                    homes[table] = name
            name = name or homes.get(table, unread)
        if real.get(name):
            yield real[name], statement


def _files_and_tables(connection: sqlite3.Connection) -> tuple[dict[str, str], dict[str, str]]:
    """The path of each database that it has open, and the database of each table."""
    files, homes = dict[str, str](), dict[str, str]()
    # If the user's authorizer refuses, each table is taken to be in the main file.
    with suppress(sqlite3.DatabaseError):
        own = sqlite3.Cursor(connection)  # which is not watched, and has no `row_factory`
        for _, name, path in own.execute("PRAGMA database_list").fetchall():
            files[os.fsdecode(name).lower()] = os.fsdecode(path)
        for name in "temp", *files:  # the order in which SQLite looks for a table
            for (table,) in own.execute(f'SELECT lower(name) FROM "{name}".sqlite_master'):
                homes.setdefault(os.fsdecode(table), name)
    return files, homes
