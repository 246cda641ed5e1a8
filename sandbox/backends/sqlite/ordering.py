"""Databases disagree on where nulls sort and on the order of text, so no answer would be safe.

In a call that writes, each statement that sorts is tried under each convention. It is refused if
the results differ.
"""

import re
import sqlite3
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import orm

from sandbox.backends.sqlite.columns import Columns
from sandbox.backends.sqlite.engine import quote
from sandbox.backends.sqlite.kinds import find_kinds, kind_of
from sandbox.backends.sqlite.sql_text import Token, as_sql, parse, split, until, walk, word_at
from sandbox.backends.sqlite.unsupported import Unsupported, reported_error

MAY_SORT = re.compile(r"\b(ORDER\s+BY|MIN|MAX|BETWEEN)\b|[<>]", re.IGNORECASE)
_NOT_REPEATABLE = {"RANDOM", "LAST_INSERT_ROWID", "CHANGES", "TOTAL_CHANGES"}
_RELATIONSHIP = "/*relationship*/"
_NULLS = "databases disagree on where nulls sort. Write NULLS FIRST or NULLS LAST"
_TEXT = 'databases disagree on the order of this text. Write COLLATE "C" after what it sorts by'

# The number of a sorted column, and the values that it is compared with. None if either is unknown.
SortedText = tuple[int | None, list[Token | None]]


class Variants(NamedTuple):
    """A statement under SQLite's convention and the other. Both are spelled out, or an index could
    break ties in only one of them."""

    nulls: tuple[str, str] = "", ""
    text: tuple[str, str] = "", ""
    texts: tuple[SortedText, ...] = ()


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
    """A cascade or a sum loads a relationship too, so its order is not taken to matter.

    Listening slows every session, so a world with no ordered relationship goes without.
    """
    ordered = any(one.order_by for model in models for one in orm.class_mapper(model).relationships)
    if ordered and not sa.event.contains(orm.Session, "do_orm_execute", _mark_relationship):
        sa.event.listen(orm.Session, "do_orm_execute", _mark_relationship)


def _mark_relationship(load: orm.ORMExecuteState) -> None:
    if load.is_relationship_load and isinstance(load.statement, sa.Select):
        load.statement = load.statement.suffix_with(_RELATIONSHIP, dialect="sqlite")


def variants(sql: str, columns: Columns, writes: bool, rewrite: Callable[[str], str]) -> Variants:
    def under(collation: str, nulls_last: bool) -> str:
        find_kinds(tokens := split(parse(sql), ";")[0], columns.results)
        if any(token.word in _NOT_REPEATABLE for token in walk(tokens)):
            return ""
        for number, token in enumerate(one for one in walk(tokens) if one.word == "?"):
            token.name = f"?{number}"
        spelled = until(tokens, "ORDER BY") if _RELATIONSHIP in sql else tokens
        texts[:] = _spell_out(spelled, collation, nulls_last)
        returns = any(token.word == "RETURNING" for token in tokens)
        return rewrite(
            as_sql(tokens) + ("" if not writes else ", *" if returns else " RETURNING *")
        )

    texts: list[SortedText] = []
    nulls = under("", False), under("", True)
    text = (under("C", True), under("sandbox_dictionary", True)) if texts else ("", "")
    return Variants(nulls, text, tuple(texts))


def require_one_order(
    connection: sqlite3.Connection, sql: str, parameters: Any, tried: Variants, orders: TextOrders
) -> None:
    pairs = {_NULLS: tried.nulls}
    for number, bounds in tried.texts:
        if number is None or not orders.agree(number, [_given(b, parameters) for b in bounds]):
            pairs[_TEXT] = tried.text
    for cause, (first, second) in pairs.items():
        if first == second:
            continue
        own, other = (_result(connection, one, parameters) for one in (first, second))
        if own == other:
            continue
        again = _result(connection, first, parameters)  # a column's default may be random
        values = zip(own, again, other, strict=False)
        if len(other) != len(own) or any(a == b != c for a, b, c in values):
            shown = " ".join(sql.split()[-16:])
            raise Unsupported(f"this call writes, and sorts in `{shown}`, but {cause}")


def _given(token: Token | None, parameters: Any) -> Any:
    """The value of a literal or a parameter, or else None."""
    if token is None:
        return None
    if token.word.startswith("'"):
        return token.text[1:-1].replace("''", "'")
    if isinstance(parameters, dict):
        return parameters.get(token.text[1:]) if token.word.startswith(":") else None
    return dict(enumerate(parameters)).get(int(token.name[1:])) if token.word == "?" else None


def _fits(texts: list[str], text: str) -> bool:
    """Whether a text has the same neighbours under both conventions."""
    at = bisect_left(texts, text)
    near = [*texts[max(at - 1, 0) : at], text, *texts[at : at + 1]]
    return all(one <= other for one, other in pairwise(map(_dictionary_key, near)))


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


def _spell_out(tokens: list[Token], collation: str, nulls_last: bool) -> Iterator[SortedText]:
    for at, token in enumerate(tokens):
        yield from _spell_out(token.inner, collation, nulls_last)
        following = word_at(tokens, at + 1)
        if token.word in ("MIN", "MAX") and following == "(":
            yield from _collate(tokens[at + 1].inner, collation, [])
        elif token.kind.name == "text" and (bounds := _bounds(tokens[at + 1 :])):
            joined = any(one.word == "||" for one in tokens[max(at - 3, 0) : at])
            yield from _collate([token], collation, [None] if joined else bounds)
        elif token.word == "ORDER" and following == "BY":
            for term in filter(None, split(_sort_terms(tokens[at + 2 :]), ",")):
                value = until(term, "ASC", "DESC", "NULLS") or term
                yield from _collate(value, collation, [])
                words = [one.word for one in term[len(value) :]]
                if "NULLS" not in words:
                    last = nulls_last != ("DESC" in words)
                    term[-1].end += " NULLS LAST" if last else " NULLS FIRST"


def _bounds(tokens: list[Token]) -> list[Token | None]:
    """If these tokens start with a comparison by order, the values that it compares with."""
    start = int(word_at(tokens, 0) == "NOT" or word_at(tokens, 1) == "=")
    places = [start + 1] if word_at(tokens, 0) in ("<", ">") else []
    places += [start + 1, start + 3] if word_at(tokens, start) == "BETWEEN" else []
    return [
        tokens[at] if at < len(tokens) and word_at(tokens, at + 1) not in ("||", "->>") else None
        for at in places
    ]


def _sort_terms(tokens: list[Token]) -> list[Token]:
    tokens = until(tokens, "LIMIT", "RETURNING", "ON CONFLICT")
    if tokens and tokens[-1].word in ("PRECEDING", "FOLLOWING", "ROW", "OTHERS", "TIES", "GROUP"):
        return until(tokens, "ROWS", "RANGE", "GROUPS")  # a window's frame
    return tokens


def _collate(
    value: list[Token], collation: str, bounds: list[Token | None]
) -> Iterator[SortedText]:
    """Unless it has an order of its own, as a time or an enum has."""
    if value and (kind := kind_of(value)).name in ("", "text"):
        value[-1].end += f' COLLATE "{collation}"' if collation else ""
        yield (None if len(split(value, ",")) > 1 else kind.column), bounds  # as in max(a, b)


def _compare(key: Callable[[str], Any], one: str, other: str) -> int:
    first, second = key(one), key(other)
    return int(first > second) - int(first < second)


@lru_cache(maxsize=4096)
def _dictionary_key(text: str) -> tuple[Any, ...]:
    """As in most locales: punctuation, digits and letters, and only then accents and case."""
    apart = unicodedata.normalize("NFD", text.casefold())
    plain = [(sign.isalnum(), sign) for sign in apart if not unicodedata.combining(sign)]
    return plain, apart, text.swapcase(), text
