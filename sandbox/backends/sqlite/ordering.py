"""The order of text depends on a server's locale, so no answer would be safe.

A statement that may choose rows by that order is tried by code point and as in a dictionary. It is
refused if the results differ.
"""

import re
import sqlite3
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain, compress, pairwise
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import orm

from sandbox.backends.sqlite.columns import Columns
from sandbox.backends.sqlite.engine import quote
from sandbox.backends.sqlite.kinds import find_kinds, kind_of
from sandbox.backends.sqlite.sql_text import (
    Token,
    as_sql,
    given,
    number_parameters,
    parse,
    sort_terms,
    split,
    until,
    walk,
    word_at,
)
from sandbox.backends.sqlite.unsupported import Unsupported, reported_error

MAY_SORT = re.compile(r"\b(ORDER\s+BY|MIN|MAX|BETWEEN)\b|[<>]", re.IGNORECASE)
MAY_PICK = re.compile(r"\b(MIN|MAX)\s*\(|\bLIMIT\b[^)]*\)", re.IGNORECASE)  # for a part of a list
_NOT_REPEATABLE = {"RANDOM", "LAST_INSERT_ROWID", "CHANGES", "TOTAL_CHANGES"}
_RELATIONSHIP = "/*relationship*/"

# The number of a sorted column, and the values that it is compared with. None if either is unknown.
SortedText = tuple[int | None, list[Token | None]]
# For each LIMIT, MIN and MAX, whether it asks only for a first or last row, and not for a page.
Picks = tuple[bool, ...]


class Variants(NamedTuple):
    """A statement under SQLite's convention and the other. Both are spelled out, or an index could
    break ties in only one of them."""

    sql: tuple[str, str] = "", ""
    texts: tuple[SortedText, ...] = ()
    limits: tuple[Token, ...] = ()  # the count of each LIMIT, and the name of each MIN and MAX
    any_order: bool = False  # of the rows that it gives

    def picks(self, parameters: Any) -> Picks:
        return tuple(
            one.word in ("1", "MIN", "MAX") or given(one, parameters) == 1 for one in self.limits
        )


class TextOrders:
    """Which columns of a database hold text that sorts the same under both conventions.

    Trying the conventions reads every row, since no index has them. This saves that. Values are
    only ever added, so a rollback needs no care, and one that is gone can cost only time.
    """

    def __init__(self, own: sqlite3.Connection, columns: Columns) -> None:
        self._own, self._columns = own, columns
        self._sorted: dict[int, list[str] | None] = {}  # None where the conventions disagree
        self._written: dict[int, set[Any]] = defaultdict(set)

    def install(self, connection: sqlite3.Connection) -> None:
        connection.create_function("sandbox_note", 2, lambda n, text: self._written[n].add(text))

    def notes(self, table: str) -> list[str]:
        """For a trigger to call, with each row that is written."""
        kinds = self._columns.results.get(table.lower(), [])
        numbers = {name: kind.column for name, kind in kinds if kind.column is not None}
        return [f"sandbox_note({number}, NEW.{quote(name)})" for name, number in numbers.items()]

    def end_trial(self) -> None:
        self._sorted = {number: texts for number, texts in self._sorted.items() if texts}
        for number in self._written.keys() - self._sorted.keys():
            del self._written[number]

    def agree(self, number: int, bounds: list[Any]) -> bool:
        """Whether they do on a column and on the values that it is compared with."""
        if number not in self._sorted:
            self._sorted[number] = []
            self._written[number].update(self._committed(number))
        if (texts := self._sorted[number]) is None:
            return False
        for text in sorted(one for one in self._written.pop(number, ()) if isinstance(one, str)):
            if not _fits(texts, text):
                self._sorted[number] = None
                return False
            at = bisect_left(texts, text)
            if texts[at : at + 1] != [text]:
                texts.insert(at, text)
        return all(isinstance(one, str) and _fits(texts, one) for one in bounds)

    def _committed(self, number: int) -> list[Any]:
        """From now on, the rows that a reset puts back are noted too."""
        column = self._columns.numbered[number]
        name, table = quote(column.name), quote(column.table.name)
        self.install(self._own)
        self._own.executescript(
            f"PRAGMA temp_store=MEMORY; CREATE TEMP TRIGGER IF NOT EXISTS sandbox_note_{number}"
            f" AFTER INSERT ON {table} BEGIN SELECT sandbox_note({number}, NEW.{name}); END"
        )
        return [text for (text,) in self._own.execute(f"SELECT {name} FROM {table}")]


def add_text_collations(connection: sqlite3.Connection) -> None:
    connection.create_collation("C", partial(_compare, str))
    connection.create_collation("sandbox_dictionary", partial(_compare, _dictionary_key))


def excuse_relationships(models: Iterable[type]) -> None:
    """A cascade or an `append` loads a relationship too, so its order is not taken to matter.

    Listening slows every session, so a world with no ordered relationship goes without.
    """
    ordered = any(one.order_by for model in models for one in orm.class_mapper(model).relationships)
    if ordered and not sa.event.contains(orm.Session, "do_orm_execute", _mark_relationship):
        sa.event.listen(orm.Session, "do_orm_execute", _mark_relationship)


def _mark_relationship(load: orm.ORMExecuteState) -> None:
    if load.is_relationship_load and isinstance(load.statement, sa.Select):
        load.statement = load.statement.suffix_with(_RELATIONSHIP, dialect="sqlite")


def variants(
    sql: str, columns: Columns, writes: bool, rewrite: Callable[[str], str], picks: Picks = ()
) -> Variants:
    """Given `picks`, only the orders by which they choose are varied."""

    def under(collation: str) -> str:
        find_kinds(tokens := split(parse(sql), ";")[0], columns.results)
        if any(token.word in _NOT_REPEATABLE for token in walk(tokens)):
            return ""
        number_parameters(tokens)
        spelled = until(tokens, "ORDER BY") if _RELATIONSHIP in sql else tokens
        limits[:] = _limits(tokens)
        chosen = {id(one) for one in compress(limits, picks)} if picks else None
        texts[:] = _spell_out(spelled, collation, chosen)
        returns = any(token.word == "RETURNING" for token in tokens)
        return as_sql(tokens) + ("" if not writes else ", *" if returns else " RETURNING *")

    texts: list[SortedText] = []
    limits: list[Token] = []
    own = under("C")
    if not texts:
        return Variants()
    other = under("sandbox_dictionary")
    return Variants((rewrite(own), rewrite(other)), tuple(texts), tuple(limits), bool(picks))


def require_one_order(
    connection: sqlite3.Connection, sql: str, parameters: Any, tried: Variants, orders: TextOrders
) -> None:
    if all(
        number is not None and orders.agree(number, [given(one, parameters) for one in bounds])
        for number, bounds in tried.texts
    ):
        return
    own, other = (_result(connection, one, parameters, tried.any_order) for one in tried.sql)
    if own == other:
        return
    # A column's default may be random.
    again = _result(connection, tried.sql[0], parameters, tried.any_order)
    values = zip(own, again, other, strict=False)
    if len(other) != len(own) or any(a == b != c for a, b, c in values):
        raise Unsupported(
            f"the result of `{' '.join(sql.split()[-16:])}` depends on the order of this text, on"
            ' which databases disagree. Write COLLATE "C" after what it, or its view, sorts by'
        )


def _limits(tokens: list[Token]) -> Iterator[Token]:
    for token, following in pairwise(walk(tokens)):
        if token.word == "LIMIT":
            yield following
        elif token.word in ("MIN", "MAX") and following.word == "(":
            yield token


def _fits(texts: list[str], text: str) -> bool:
    """Whether a text has the same neighbours under both conventions."""
    at = bisect_left(texts, text)
    near = [*texts[max(at - 1, 0) : at], text, *texts[at : at + 1]]
    return all(one <= other for one, other in pairwise(map(_dictionary_key, near)))


def _result(
    connection: sqlite3.Connection, sql: str, parameters: Any, any_order: bool
) -> list[Any]:
    """All the values that a statement gives. What it writes is undone."""
    cursor = sqlite3.Cursor(connection)
    cursor.execute("SAVEPOINT sandbox_order")
    try:
        rows = cursor.execute(sql, parameters)
        return list(chain.from_iterable(sorted(rows, key=repr) if any_order else rows))
    except sqlite3.DatabaseError as error:
        if not connection.in_transaction:  # a trigger has rolled back the tool's earlier work
            raise
        return [type(reported_error() or error)]
    finally:
        if connection.in_transaction:
            cursor.execute("ROLLBACK TO sandbox_order").execute("RELEASE sandbox_order")


def _spell_out(tokens: list[Token], collation: str, only: set[int] | None) -> Iterator[SortedText]:
    """`only` has the ids of the limits whose choice matters, if the rest of the order does not."""
    if only and any(one.word == "LIMIT" and id(count) in only for one, count in pairwise(tokens)):
        only = None
    for at, token in enumerate(tokens):
        yield from _spell_out(token.inner, collation, only)
        following = word_at(tokens, at + 1)
        sorts: list[tuple[list[Token], list[Token | None]]] = [
            (until(term, "ASC", "DESC", "NULLS") or term, []) for term in sort_terms(tokens, at)
        ]
        if token.word in ("MIN", "MAX") and following == "(":
            yield from _collate(tokens[at + 1].inner, collation, [])
        elif token.kind.name == "text" and (bounds := _bounds(tokens[at + 1 :])):
            joined = any(one.word == "||" for one in tokens[max(at - 3, 0) : at])
            sorts.append(([token], [None] if joined else bounds))
        for value, bounds in sorts:
            if only is None:
                yield from _collate(value, collation, bounds)
            else:  # or it would take the collation of a MIN or MAX that it sorts by
                _collate(value, "BINARY", bounds)


def _bounds(tokens: list[Token]) -> list[Token | None]:
    """If these tokens start with a comparison by order, the values that it compares with."""
    start = int(word_at(tokens, 0) == "NOT" or word_at(tokens, 1) == "=")
    places = [start + 1] if word_at(tokens, 0) in ("<", ">") else []
    places += [start + 1, start + 3] if word_at(tokens, start) == "BETWEEN" else []
    return [
        tokens[at] if at < len(tokens) and word_at(tokens, at + 1) not in ("||", "->>") else None
        for at in places
    ]


def _collate(value: list[Token], collation: str, bounds: list[Token | None]) -> list[SortedText]:
    """Unless it has an order of its own, as a time or an enum has."""
    if value and (kind := kind_of(value)).name in ("", "text"):
        value[-1].end += f' COLLATE "{collation}"'
        return [(None if len(split(value, ",")) > 1 else kind.column, bounds)]  # as in max(a, b)
    return []


def _compare(key: Callable[[str], Any], one: str, other: str) -> int:
    first, second = key(one), key(other)
    return int(first > second) - int(first < second)


@lru_cache(maxsize=4096)
def _dictionary_key(text: str) -> tuple[Any, ...]:
    """As in most locales: punctuation, digits and letters, and only then accents and case."""
    apart = unicodedata.normalize("NFD", text.casefold())
    plain = [(sign.isalnum(), sign) for sign in apart if not unicodedata.combining(sign)]
    return plain, apart, text.swapcase(), text
