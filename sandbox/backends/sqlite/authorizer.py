"""What a tool's SQL may do: nothing that would go unseen, or outlive the trial."""

import sqlite3
from collections.abc import Collection

_WRITING = sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE
_PERMITTED = {
    *(sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE),
    *_WRITING,
    *(sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_SAVEPOINT, sqlite3.SQLITE_TRANSACTION),
}
_READING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "foreign_key_list", "foreign_key_check"),
    *("index_list", "index_info", "index_xinfo", "integrity_check", "quick_check"),
}
# Applications set these on connecting. None changes what a statement does here.
_IGNORED_PRAGMAS = {
    *("journal_mode", "synchronous", "busy_timeout", "cache_size", "temp_store", "mmap_size"),
    "read_uncommitted",
}
_READABLE_SETTINGS = {
    *_IGNORED_PRAGMAS,
    "foreign_keys",
    "data_version",
    "page_size",
    "user_version",
}


class Authorizer:
    """SQLite asks this about each part of a statement, when it first prepares it."""

    def __init__(self, ungraded: Collection[str]) -> None:
        self._ungraded = ungraded  # tables that only a trigger may write to
        self.reason = ""  # for the last refusal

    def __call__(
        self, action: int, name: str | None, value: str | None, _: str | None, trigger: str | None
    ) -> int:
        name = (name or "").lower()
        if action == sqlite3.SQLITE_PRAGMA:
            return self._pragma(name, value)
        if action not in _PERMITTED:
            return self._refuse("a tool cannot change the schema or attach a database")
        if action in _WRITING and name in self._ungraded and trigger is None:
            return self._refuse(f"{name} is not among the world's tables, so a write is not graded")
        return sqlite3.SQLITE_OK

    def _pragma(self, name: str, value: str | None) -> int:
        if name in _READING_PRAGMAS or (value is None and name in _READABLE_SETTINGS):
            return sqlite3.SQLITE_OK
        on_already = name == "foreign_keys" and str(value).lower() in ("on", "1", "true", "yes")
        if on_already or name in _IGNORED_PRAGMAS:
            return sqlite3.SQLITE_IGNORE
        return self._refuse(f"a tool cannot use PRAGMA {name}")

    def _refuse(self, reason: str) -> int:
        self.reason = reason
        return sqlite3.SQLITE_DENY
