"""Tables and rows that the user already has: a .sql file, a SQLite file, or their migrations."""

import re
import shutil
import sqlite3
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SAWarning

from sandbox.backends.sqlite.sql_text import VIRTUAL_TABLE
from sandbox.backends.sqlite.unsupported import USE_POSTGRES, reported_error, require_own_type
from sandbox.core.backend import Migrate
from sandbox.core.column_types import is_decimal
from sandbox.errors import InputError, trying_to

_WITHOUT_ROWID = re.compile(r"\bWITHOUT\s+ROWID\b[^)]*$", re.IGNORECASE)
_SHADOWS = (
    *("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat"),
    *("node", "parent", "rowid"),
)


class SqliteSource:
    """A file is copied before it is opened, so it is never written to."""

    def __init__(self, source: Path | Migrate) -> None:
        self._source = source
        self._made: sqlite3.Connection | None = None
        self._lock = threading.RLock()
        self.is_script = isinstance(source, Path) and source.suffix.lower() == ".sql"

    def copy_to(self, other: sqlite3.Connection, rewrite: Callable[[str], str]) -> None:
        if self.is_script:  # again, so that its rows get the time from this connection's clock
            self._run_script(other, rewrite)
            other.execute("PRAGMA foreign_keys=OFF")
            return
        with self._opened() as made:
            made.backup(other)

    def definitions(self) -> list[str]:
        with self._opened() as made:
            own = "SELECT sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'"
            return sorted(sql for (sql,) in made.execute(own))

    def reflect(self) -> sa.MetaData:
        metadata = sa.MetaData()
        sa.event.listen(metadata, "column_reflect", self._choose_type)
        with self._opened() as made, warnings.catch_warnings():
            warnings.simplefilter("ignore", SAWarning)  # of indexes, which are not made from this
            defined = dict(made.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
            # A virtual table, such as a search index, keeps its data in tables named after it.
            virtual = [name for name, sql in defined.items() if VIRTUAL_TABLE.match(sql)]
            internal = {*virtual, *(f"{name}_{part}" for name in virtual for part in _SHADOWS)}
            engine = sa.create_engine("sqlite://", creator=lambda: made, poolclass=sa.StaticPool)
            metadata.reflect(engine, only=lambda name, _: name not in internal, resolve_fks=False)
        for name, table in metadata.tables.items():
            table.dialect_options["sqlite"]["with_rowid"] = not _WITHOUT_ROWID.search(defined[name])
        return metadata

    def _choose_type(self, _: sa.Inspector, table: sa.Table, column: Any) -> None:
        with self._opened() as made:
            asked = "SELECT type FROM pragma_table_xinfo(?) WHERE name = ?"
            (declared,) = made.execute(asked, (table.name, column["name"])).fetchone()
        if self.is_script:
            require_own_type(table.name, column["name"], declared)
        if isinstance(column["type"], sa.DateTime):
            column["type"] = sa.DateTime(timezone=True)  # its text may have a zone, or else is UTC
            column["info"] = {"zoneless": True}  # on a server
        elif is_decimal(column["type"]) and not declared.upper().startswith(("NUMERIC", "DECIMAL")):
            column["type"] = sa.types.NullType()  # a word that SQLite does not know, such as UUID

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if self._made is None:
                made = sqlite3.connect(":memory:", check_same_thread=False)
                weakref.finalize(self, made.close)
                if self.is_script:
                    self._run_script(made)
                else:
                    self._read_file(made)
                self._made = made
            yield self._made

    def _run_script(self, into: sqlite3.Connection, rewrite: Callable[[str], str] = str) -> None:
        assert isinstance(self._source, Path)
        with trying_to(f"read {self._source}"):
            script = self._source.read_bytes()
        if b"\0" in script:
            raise InputError("is not UTF-8 text: it holds a NUL", source=str(self._source))
        line, isolation, into.isolation_level = 1, into.isolation_level, None
        try:
            for statement in _statements(script.decode("utf-8-sig")):
                line += statement.removesuffix(statement.lstrip()).count("\n")
                into.execute(rewrite(statement)).fetchall()
                line += statement.lstrip().count("\n")
        except UnicodeDecodeError:
            raise InputError("is not UTF-8 text", source=str(self._source)) from None
        except sqlite3.Error as error:
            problem = f"SQLite cannot run this: {error}. Is it for PostgreSQL? {USE_POSTGRES}"
            problem = str(reported_error() or problem)
            raise InputError(problem, source=f"{self._source}:{line}") from None
        into.commit()
        into.isolation_level = isolation

    def _read_file(self, into: sqlite3.Connection) -> None:
        with TemporaryDirectory() as folder:
            path = Path(folder, "world.db")
            if isinstance(source := self._source, Path):
                for suffix in "", "-wal", "-journal":  # the others hold its latest transactions
                    if not suffix or Path(f"{source}{suffix}").exists():
                        with trying_to(f"read {source}{suffix}"):
                            shutil.copyfile(f"{source}{suffix}", f"{path}{suffix}")
            else:
                source({"DATABASE_URL": f"sqlite:///{path}", "DATABASE_PATH": str(path)})
                if not path.exists():
                    raise InputError("the migrations made no database at DATABASE_URL")
            try:
                with closing(sqlite3.connect(path)) as file:
                    file.backup(into)
                    image = bytearray(into.serialize())
            except sqlite3.Error as error:
                raise InputError(f"{source} is neither .sql nor SQLite: {error}") from None
        image[18:20] = b"\1\1"  # the header's mark of write-ahead logging, which memory lacks
        into.deserialize(image)


def _statements(script: str) -> Iterator[str]:
    start = 0
    for end in (found.end() for found in re.finditer(";", script)):
        if sqlite3.complete_statement(script[start:end]):
            yield script[start:end]
            start = end
    yield script[start:]
