"""Databases disagree on where nulls sort and on the order of text, so no answer would be safe.

In a call that writes, each statement that sorts is tried under each convention. It is refused if
the results differ.
"""

import re
import sqlite3
import unicodedata
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import chain
from typing import Any

from sandbox.backends.sqlite.columns import Columns
from sandbox.backends.sqlite.expressions import find_kinds
from sandbox.backends.sqlite.sql_text import Token, as_sql, parse, split, until, walk, word_at
from sandbox.backends.sqlite.unsupported import Unsupported, reported_error

MAY_SORT = re.compile(r"\b(ORDER\s+BY|MIN|MAX|BETWEEN)\b|[<>]", re.IGNORECASE)
_NOT_REPEATABLE = {"RANDOM", "LAST_INSERT_ROWID", "CHANGES", "TOTAL_CHANGES"}
# The first is SQLite's own. It is spelled out too, or an index could break ties in another way.
_CONVENTIONS = ("C", False), ("C", True), ("sandbox_dictionary", True)
_CAUSES = (
    "databases disagree on where nulls sort. Write NULLS FIRST or NULLS LAST",
    'databases disagree on the order of this text. Sort by its lower(), or write COLLATE "C"',
)


def add_text_collations(connection: sqlite3.Connection) -> None:
    connection.create_collation("C", partial(_compare, str))
    connection.create_collation("sandbox_dictionary", partial(_compare, _dictionary_key))


def variants(sql: str, columns: Columns, writes: bool) -> list[str]:
    """The statement under each convention, or nothing if they cannot differ."""
    made = []
    for collation, nulls_last in _CONVENTIONS:
        find_kinds(tokens := split(parse(sql), ";")[0], columns)
        _spell_out(tokens, collation, nulls_last)
        returns = any(token.word == "RETURNING" for token in tokens)
        made.append(as_sql(tokens) + ("" if not writes else ", *" if returns else " RETURNING *"))
    repeatable = not any(token.word in _NOT_REPEATABLE for token in walk(tokens))
    return made if repeatable and len(set(made)) > 1 else []


def require_one_order(
    connection: sqlite3.Connection, sql: str, tried: list[str], parameters: Any
) -> None:
    results = {one: _result(connection, one, parameters) for one in dict.fromkeys(tried)}
    own = results[tried[0]]
    for variant, cause in zip(tried[1:], _CAUSES, strict=True):
        if (other := results[variant]) == own:
            continue
        again = _result(connection, tried[0], parameters)  # a column's default may be random
        values = zip(own, again, other, strict=False)
        if len(other) != len(own) or any(a == b != c for a, b, c in values):
            shown = " ".join(sql.split()[-16:])
            raise Unsupported(f"this call writes, and sorts in `{shown}`, but {cause}")


def _result(connection: sqlite3.Connection, sql: str, parameters: Any) -> list[Any]:
    """All the values that a statement gives. What it writes is undone."""
    cursor = sqlite3.Cursor(connection)
    cursor.execute("SAVEPOINT sandbox_order")
    try:
        return list(chain.from_iterable(cursor.execute(sql, parameters)))
    except sqlite3.DatabaseError as error:
        if not connection.in_transaction:  # a trigger has rolled back the tool's earlier work
            raise
        return [type(reported_error() or error)]
    finally:
        if connection.in_transaction:
            cursor.execute("ROLLBACK TO sandbox_order").execute("RELEASE sandbox_order")


def _spell_out(tokens: list[Token], collation: str, nulls_last: bool) -> None:
    for at, token in enumerate(tokens):
        _spell_out(token.inner, collation, nulls_last)
        following = word_at(tokens, at + 1)
        if token.word in ("MIN", "MAX") and following == "(":
            _collate(tokens[at + 1].inner, collation)
        elif token.kind == "text" and following in ("<", ">", "BETWEEN", "NOT"):
            _collate([token], collation)
        elif token.word == "ORDER" and following == "BY":
            for term in filter(None, split(_sort_terms(tokens[at + 2 :]), ",")):
                value = until(term, "ASC", "DESC", "NULLS") or term
                _collate(value, collation)
                words = [one.word for one in term[len(value) :]]
                if "NULLS" not in words:
                    last = nulls_last != ("DESC" in words)
                    term[-1].end += " NULLS LAST" if last else " NULLS FIRST"


def _sort_terms(tokens: list[Token]) -> list[Token]:
    tokens = until(tokens, "LIMIT", "RETURNING", "ON CONFLICT")
    if tokens and tokens[-1].word in ("PRECEDING", "FOLLOWING", "ROW", "OTHERS", "TIES", "GROUP"):
        return until(tokens, "ROWS", "RANGE", "GROUPS")  # a window's frame
    return tokens


def _collate(value: list[Token], collation: str) -> None:
    """Unless it has an order of its own, as a time or an enum has."""
    if not value or any(token.word == "COLLATE" or token.kind == "collated" for token in value):
        return
    if value[-1].kind in ("", "text") or any(token.word == "||" for token in value):
        value[-1].end += f' COLLATE "{collation}"'


def _compare(key: Callable[[str], Any], one: str, other: str) -> int:
    first, second = key(one), key(other)
    return int(first > second) - int(first < second)


@lru_cache(maxsize=4096)
def _dictionary_key(text: str) -> tuple[Any, ...]:
    """As in most locales: punctuation, digits and letters, and only then accents and case."""
    apart = unicodedata.normalize("NFD", text.casefold())
    plain = [(sign.isalnum(), sign) for sign in apart if not unicodedata.combining(sign)]
    return plain, apart, text.swapcase(), text
