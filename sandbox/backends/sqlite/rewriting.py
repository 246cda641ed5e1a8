"""Changes to SQL that make SQLite treat columns and values as a server database does.

SQLite ignores a column's scale, and does arithmetic in binary floats. Rounding a value after it is
stored would be too late for constraints, triggers and RETURNING, so the statement itself does it.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import sqlalchemy as sa

from sandbox.backends.sqlite.columns import Columns
from sandbox.backends.sqlite.decimals import cut_float, with_floats
from sandbox.backends.sqlite.enum_labels import compared_labels
from sandbox.backends.sqlite.expressions import (
    TIMES,
    calling,
    formatting,
    rewrite_expressions,
    rounding,
)
from sandbox.backends.sqlite.kinds import DECIMAL_TYPES, find_kinds, is_query, kind_of, size_of
from sandbox.backends.sqlite.ordering import Picks, Variants, variants
from sandbox.backends.sqlite.spellings import SPELLINGS
from sandbox.backends.sqlite.sql_text import (
    Kind,
    Token,
    as_sql,
    given,
    number_parameters,
    parameter_key,
    parse,
    split,
    until,
    walk,
    word_at,
    wrap,
)
from sandbox.backends.sqlite.unsupported import InvalidValue
from sandbox.backends.sqlite.views import Views
from sandbox.core.column_types import is_decimal

Target = tuple[object, Kind]  # the type of a column that is written to

# Most reads of an ORM have none of these, and need not be parsed.
_MAY_CHANGE = re.compile(
    r"(?i)[-+*/%|']|\(\s*SELECT"
    r"|\b(CREATE|ALTER|INTO|UPDATE|CAST|CASE|COALESCE|NULLIF|ROUND|MIN|MAX|OVER|ORDER)\b"
)


class Rewriter:
    """For the tables of one world. Given none, SQLite is left to behave as itself."""

    def __init__(self, tables: Sequence[sa.Table]) -> None:
        self.columns = Columns(tables)
        self.views = Views()
        self.like_a_server = bool(tables)
        self.has_decimals = any(map(is_decimal, self.columns.types.values()))
        self.rewrite = lru_cache(maxsize=1024)(self._rewrite)
        self.sort_variants = lru_cache(maxsize=1024)(self._sort_variants)
        self._decimal_parameters = lru_cache(maxsize=1024)(_decimal_parameters)
        self._compared_labels = lru_cache(maxsize=1024)(
            lambda sql: compared_labels(sql, self.columns.results)
        )

    def require_labels(self, sql: str, parameters: Any) -> None:
        """Call before a statement runs, since a server refuses it even if there are no rows."""
        for enum, token in self._compared_labels(sql) if self.columns.labels else ():
            value, labels = given(token, parameters), self.columns.labels[enum]
            if isinstance(value, str) and value not in labels:
                raise InvalidValue(f"{value!r:.40} is not among the values of an enum")

    def bound(self, sql: str, parameters: Any) -> Any:
        """The parameters for SQLite. A float that is stored as a decimal is cut as on a server."""
        values = with_floats(parameters)
        listed = values.values() if isinstance(values, dict) else values
        if self.has_decimals and any(cut_float(one) != one for one in listed):
            for token in self._decimal_parameters(self.rewrite(sql)):
                if (key := parameter_key(token, values)) is not None:
                    values[key] = cut_float(values[key])
        return values

    def _rewrite(self, sql: str) -> str:
        if not _MAY_CHANGE.search(sql):
            return sql
        find_kinds(tokens := parse(sql), self.columns.results)
        for statement in split(tokens, ";"):
            if self.like_a_server:
                self.views.note(statement)
                rewrite_expressions(statement)
            _define_columns(statement, self.columns)
            self._assign(statement)
        return as_sql(tokens)

    def _sort_variants(self, sql: str, writes: bool, picks: Picks = ()) -> Variants:
        return variants(sql, self.columns, writes, self.rewrite, picks)

    def _assign(self, tokens: list[Token]) -> None:
        """Convert each value of an INSERT or UPDATE to the type of its column."""
        columns: dict[str, Target] = {}
        for at, token in enumerate(tokens):
            if token.word in ("INTO", "UPDATE") and word_at(tokens, at + 1) != "SET":
                at += 3 if word_at(tokens, at + 1) == "OR" else 1
                at += 2 if word_at(tokens, at + 1) == "." else 0
                columns = self.columns.writable(tokens[at].name) if at < len(tokens) else {}
                if token.word == "INTO":
                    at += 3 if word_at(tokens, at + 1) == "AS" else 1
                    _insert(columns, until(tokens[at:], "RETURNING", "ON CONFLICT"))
            elif token.word == "SET":
                ends = "WHERE", "FROM", "RETURNING", "ON CONFLICT", "ORDER", "LIMIT"
                for assignment in split(until(tokens[at + 1 :], *ends), ","):
                    _set(columns, assignment)


def _decimal_parameters(rewritten: str) -> list[Token]:
    """What may be a parameter that goes into a decimal as it is."""
    number_parameters(tokens := parse(rewritten))
    calls = (call for name, call in pairwise(walk(tokens)) if name.name == "sandbox_decimal")
    return [call.inner[0] for call in calls if word_at(call.inner, 1) == ","]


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
        if word_at(column, 1) == "DATE":
            for now in (one for one in walk(column) if one.text.upper() == "CURRENT_TIMESTAMP"):
                now.text = "CURRENT_DATE"
        if word_at(column, 1) in ("DATE", "DATETIME", "TIMESTAMP"):
            column[-1].end += " COLLATE sandbox_time"
        elif word_at(column, 1) in DECIMAL_TYPES:
            column[1].text = f"REAL {column[1].text}"  # or 5.00 is kept as 5, and half of it is 2
            for computed in split(column, "AS")[1:]:
                wrap(computed[0].inner if computed else [], *rounding(size_of(column[1:])))


def _insert(columns: dict[str, Target], tokens: list[Token]) -> None:
    targets: list[Target | None] = list(columns.values())
    if word_at(tokens, 0) == "(":
        targets, tokens = [columns.get(name.name) for name in tokens[0].inner[::2]], tokens[1:]
    if word_at(tokens, 0) == "VALUES" and all(token.word in ("(", ",") for token in tokens[1:]):
        for row in tokens[1::2]:
            _convert_row(row.inner, targets)
    elif word_at(tokens, 0) != "DEFAULT":
        _convert_query(tokens, targets)


def _set(columns: dict[str, Target], assignment: list[Token]) -> None:
    if len(assignment) < 3:
        return
    target, _, *value = assignment
    if target.word != "(":
        _convert_row(value, [columns.get(target.name)])
    else:
        convert = _convert_query if is_query(value[0]) else _convert_row
        convert(value[0].inner, [columns.get(name.name) for name in target.inner[::2]])


def _convert_row(values: list[Token], targets: list[Target | None]) -> None:
    for value, target in zip(split(values, ","), targets, strict=False):
        wrap(value, *_conversion(kind_of(value), target))


def _convert_query(query: list[Token], targets: list[Target | None]) -> None:
    kinds = [kind for _, kind in next((one.results for one in query if one.results), [])]
    if len(kinds) != len(targets):
        kinds = [Kind()] * len(targets)
    names = [f"c{number}" for number in range(len(targets))]
    calls = zip(names, map(_conversion, kinds, targets), strict=True)
    if (converted := [opening + name + closing for name, (opening, closing) in calls]) != names:
        wrap(
            query,
            f" SELECT {', '.join(converted)} FROM (WITH sandbox_rows({', '.join(names)}) AS (",
            ") SELECT * FROM sandbox_rows) WHERE true",  # or ON CONFLICT is read as a join's
        )


def _conversion(kind: Kind, target: Target | None) -> tuple[str, str]:
    if target is None:
        return "", ""
    stored, wanted = target
    if is_decimal(stored):
        opening, closing = rounding((stored.precision, stored.scale))
        cut = calling("cut_float") if kind.name == "float" else ("", "")
        return opening + cut[0], cut[1] + closing
    if (
        isinstance(stored, sa.DateTime)
        and (places := getattr(stored, "precision", None)) is not None
    ):
        return calling("seconds", places)
    if wanted.name in SPELLINGS:
        return calling("spelled", wanted.name)
    if wanted.name in TIMES and kind != wanted:
        return calling("time", wanted.name)
    return formatting(kind) if isinstance(stored, sa.String) else ("", "")
