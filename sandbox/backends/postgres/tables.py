"""Between a row's text in PostgreSQL and its values in a world."""

import re
from collections.abc import Callable
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime
from typing import Any

import sqlalchemy as sa
from psycopg.adapt import Transformer
from psycopg.pq import Format

from sandbox.backends.postgres.change_log import Relation
from sandbox.backends.postgres.server import Connection
from sandbox.core.column_types import is_decimal, stored_type
from sandbox.core.records import Row
from sandbox.core.table import Table

_FIELD = re.compile(r'(?:"((?:[^"]|"")*+)"|([^,]+))?,')
_DOUBLED = re.compile(r'(["\\])\1')
_INFINITIES = {
    "date": (date.min, date.max),
    "timestamp": (datetime.min, datetime.max),
    "timestamptz": (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)),
}
# For an array of a domain, or else of one of the user's own types, whose items are read as text.
_ARRAY_OF_BASE_TYPE = """
SELECT coalesce(min(base.typarray), 'text[]'::regtype::oid) FROM pg_type item
JOIN pg_type base ON base.oid = item.typbasetype AND base.oid < 16384 WHERE item.typarray = %s"""


class StoredTable:
    """One of the world's tables, and the relation that holds it."""

    def __init__(
        self, table: Table, relation: Relation, connection: Connection, dialect: sa.Dialect
    ) -> None:
        self.table, self.relation, self._dialect = table, relation, dialect
        places = {column.name: place for place, column in enumerate(relation.columns)}
        described = connection.execute(f"SELECT * FROM {relation.name} LIMIT 0").description or []
        self._columns = []
        for name, column in table.columns.items():
            place = places[column.name]
            kind = described[place].type_code
            convert = column.type.dialect_impl(dialect).result_processor(dialect, kind)
            decode = table.decoder(name, convert) if convert else None
            self._columns.append((name, place, _loader(kind, column, connection), decode))
        self._quoted = {name: relation.columns[place].quoted for name, place, *_ in self._columns}

    def decode(self, text: str) -> Row:
        fields = [
            found[2] if found[1] is None else _DOUBLED.sub(r"\1", found[1])
            for found in _FIELD.finditer(f"{text[1:-1]},")
        ]
        row = {}
        for name, place, load, convert in self._columns:
            value = None if (field := fields[place]) is None else load(field.encode())
            row[name] = convert(value) if convert else value
        return row

    def select(self, where: Row) -> tuple[str, list[Any]]:
        """SQL for the text of the rows with these values, in the order of their insertion."""
        tests, values = ["true"], []
        for name, value in self.table.for_sqlalchemy(where).items():
            kind, column = self.table.columns[name].type, self._quoted[name]
            encode = kind.dialect_impl(self._dialect).bind_processor(self._dialect)
            if (value := encode(value) if encode else value) is None:
                tests.append(f"{column} IS NULL")
            else:
                values.append(value)
                tests.append(f"{column} = ${len(values)}")
        rows = f"SELECT {self.relation.text_of('own')} FROM {self.relation.only} AS own"
        return f"{rows} WHERE {' AND '.join(tests)} ORDER BY tableoid, ctid", values

    def is_comparable(self, name: str, value: Any) -> bool:
        """Whether the server would compare this column with the value as Python does."""
        if isinstance(value, date) and value.year in (MINYEAR, MAXYEAR):
            return False  # it may stand for infinity
        kind = stored_type(self.table.columns[name].type)
        plain = sa.Integer, sa.String, sa.Uuid, sa.Boolean, sa.Date, sa.DateTime, sa.LargeBinary
        return isinstance(kind, plain) or (is_decimal(kind) and kind.asdecimal)


def _loader(kind: int, column: sa.Column[Any], connection: Connection) -> Callable[[bytes], Any]:
    """psycopg's own, but for what it cannot read."""
    known = connection.adapters.types.get(kind)
    if not known and isinstance(column.type, sa.ARRAY):
        [(kind,)] = connection.execute(_ARRAY_OF_BASE_TYPE, [kind])
    load = Transformer(connection.adapters).get_loader(kind, Format.TEXT).load
    if known and known.oid == kind and (ends := _INFINITIES.get(known.name)):
        named = dict(zip((b"-infinity", b"infinity"), ends, strict=True))
        return lambda text: named.get(text) or load(text)
    return load
