"""Changes to SQL that make SQLite treat columns and values as a server database does.

SQLite ignores a column's scale, and does arithmetic in binary floats. Rounding a value after it is
stored would be too late for constraints, triggers and RETURNING, so the statement itself does it.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import sqlalchemy as sa

from sandbox.backends.sqlite.columns import Columns
from sandbox.backends.sqlite.expressions import (
    DECIMAL_TYPES,
    Size,
    rewrite_expressions,
    round_to,
    rounding,
    size_of,
)
from sandbox.backends.sqlite.ordering import variants
from sandbox.backends.sqlite.sql_text import Token, as_sql, parse, split, until, word_at, wrap
from sandbox.core.column_types import is_decimal, stored_type

# Most statements of an ORM have none of these, and need not be parsed.
_MAY_CHANGE = re.compile(r"(?i)[-+*/%|']|\b(TABLE|CAST|CASE|COALESCE|ROUND)\b|\(\s*SELECT")


class Rewriter:
    """For the tables of one world. Given none, SQLite is left to behave as itself."""

    def __init__(self, tables: Sequence[sa.Table]) -> None:
        # The columns that an INSERT with no list of its own fills, with a size for each decimal.
        self._tables: dict[str, dict[str, Size | None]] = {}
        for table in tables:
            columns = self._tables[table.name.lower()] = {}
            for column in table.columns:
                kind = stored_type(column.type)
                if column.computed is None:
                    size = (kind.precision, kind.scale) if is_decimal(kind) else None
                    columns[column.name.lower()] = size
        self.columns = Columns(tables)
        self.like_a_server = bool(self._tables)
        self.has_decimals = any(size for one in self._tables.values() for size in one.values())
        self.rewrite = lru_cache(maxsize=1024)(self._rewrite)
        self.sort_variants = lru_cache(maxsize=1024)(self._sort_variants)

    def _rewrite(self, sql: str) -> str:
        if not (self.has_decimals or _MAY_CHANGE.search(sql)):
            return sql
        tokens = parse(sql)
        for statement in split(tokens, ";"):
            if self.like_a_server:
                rewrite_expressions(statement, self.columns)
            _define_columns(statement, self.columns)
            self._assign(statement)
        return as_sql(tokens)

    def _sort_variants(self, sql: str, writes: bool) -> list[str]:
        return [self.rewrite(one) for one in variants(sql, self.columns, writes)]

    def _assign(self, tokens: list[Token]) -> None:
        """Round each value that an INSERT or UPDATE puts in a decimal column."""
        columns: dict[str, Size | None] = {}
        for at, token in enumerate(tokens):
            if token.word in ("INTO", "UPDATE") and word_at(tokens, at + 1) != "SET":
                at += 3 if word_at(tokens, at + 1) == "OR" else 1
                at += 2 if word_at(tokens, at + 1) == "." else 0
                columns = self._tables.get(tokens[at].name, {}) if at < len(tokens) else {}
                if token.word == "INTO":
                    at += 3 if word_at(tokens, at + 1) == "AS" else 1
                    _insert(columns, until(tokens[at:], "RETURNING", "ON CONFLICT"))
            elif token.word == "SET":
                ends = "WHERE", "FROM", "RETURNING", "ON CONFLICT", "ORDER", "LIMIT"
                for assignment in split(until(tokens[at + 1 :], *ends), ","):
                    _set(columns, assignment)


def _define_columns(tokens: list[Token], known: Columns) -> None:
    words, columns, table = [token.word for token in tokens], [], ""
    if words[:2] == ["CREATE", "TABLE"] and "(" in words and "AS" not in words:
        columns = split(tokens[words.index("(")].inner, ",")
        table = tokens[words.index("(") - 1].name
    elif words[:2] == ["ALTER", "TABLE"] and "ADD" in words:
        columns = [tokens[words.index("ADD") + 1 + ("COLUMN" in words) :]]
        table = tokens[words.index("ADD") - 1].name
    for column in filter(None, columns):
        if column[0].word not in ("CONSTRAINT", "PRIMARY", "FOREIGN", "UNIQUE", "CHECK"):
            column[-1].end += known.constraints(table, column[0].name)
        if word_at(column, 1) in ("DATE", "DATETIME", "TIMESTAMP"):
            column[-1].end += " COLLATE sandbox_time"
        elif word_at(column, 1) in DECIMAL_TYPES:
            column[1].text = f"REAL {column[1].text}"  # or 5.00 is kept as 5, and half of it is 2
            for computed in split(column, "AS")[1:]:
                round_to(computed[0].inner if computed else [], size_of(column[1:]))


def _insert(columns: dict[str, Size | None], tokens: list[Token]) -> None:
    sizes = list(columns.values())
    if word_at(tokens, 0) == "(":
        sizes = [columns.get(name.name) for name in tokens[0].inner if name.word != ","]
        tokens = tokens[1:]
    if not any(sizes) or word_at(tokens, 0) == "DEFAULT":
        return
    if word_at(tokens, 0) == "VALUES" and all(token.word in ("(", ",") for token in tokens[1:]):
        for row in tokens[1::2]:
            for value, size in zip(split(row.inner, ","), sizes, strict=False):
                round_to(value, size)
    else:
        wrap(tokens, *_around_query(sizes))


def _set(columns: dict[str, Size | None], assignment: list[Token]) -> None:
    if len(assignment) < 3:
        return
    target, _, *value = assignment
    if target.word != "(":
        round_to(value, columns.get(target.name))
    elif any(sizes := [columns.get(name.name) for name in target.inner if name.word != ","]):
        if word_at(value[0].inner, 0) in ("SELECT", "WITH"):
            wrap(value[0].inner, *_around_query(sizes))
        else:
            for one, size in zip(split(value[0].inner, ","), sizes, strict=False):
                round_to(one, size)


def _around_query(sizes: list[Size | None]) -> tuple[str, str]:
    names = [f"c{number}" for number in range(len(sizes))]
    calls = zip(names, map(rounding, sizes), strict=True)
    rounded = [opening + name + closing for name, (opening, closing) in calls]
    return (
        f" SELECT {', '.join(rounded)} FROM (WITH sandbox_rows({', '.join(names)}) AS (",
        ") SELECT * FROM sandbox_rows) WHERE true",  # so that ON CONFLICT is not read as a join's
    )
