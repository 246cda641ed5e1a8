"""Fixture files as rows of a world's tables."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from json import JSONDecodeError
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import sqlalchemy as sa

from sandbox.core.column_types import stored_type
from sandbox.core.model_rows import without_defaults
from sandbox.core.schema import Schema, SeedRows
from sandbox.core.state import State
from sandbox.core.table import Table
from sandbox.core.values import same
from sandbox.errors import InputError, Location, unknown, within
from sandbox.files.document import Document
from sandbox.files.folders import fixture_files
from sandbox.files.json_text import parse_json, read_json
from sandbox.files.spellings import dates, numbers
from sandbox.files.tables import MAX_BYTES, TextTable, folded, read_table, spelt_as
from sandbox.files.yaml_text import read_documents

_LEFT_OUT = object()
_NULLS = ("NULL", "null", "\\N")  # as database exports write it


def read_fixtures(paths: Iterable[Path], schema: Schema) -> list[SeedRows]:
    seeds = []
    files = {file.resolve(): file for path in paths for file in fixture_files(path)}
    for file in files.values():
        for document in _documents(file, schema):
            with document.blamed():
                seeds.append(SeedRows(schema.read_rows(document.value), document))
    return seeds


def read_given(given: Mapping[str, Iterable[Any]], start: State) -> SeedRows:
    """A case's own rows. One with the key of a row in `start` sets the columns that it names."""
    seed = SeedRows({})
    for name, rows in given.items():
        with within(name):
            table, overridden = start.schema[name], set()
            for index, written in enumerate(rows):
                with within(index):
                    row = table.read_columns(without_defaults(written, kept=table.key))
                    key = tuple(map(row.get, table.key))
                    if not (old := key and None not in key and start.row(table, key)):
                        seed.tables.setdefault(name, []).append(table.read_row(written))
                        continue
                    if key in overridden:
                        raise InputError("an earlier row has the same primary key")
                    overridden.add(key)
                    new = table.validated(old | row)
                    if differs := {n: new[n] for n in row if not same(new[n], old[n])}:
                        which = {n: old[n] for n in table.key}
                        seed.overrides.setdefault(name, []).append(which | differs)
    return seed


def _documents(path: Path, schema: Schema) -> Iterator[Document]:
    """Each maps table names to rows. A file of bare rows is named after their table."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        yield _from_csv(path, _table_of(path, schema))
        return
    found = [read_json(path, MAX_BYTES)] if suffix == ".json" else read_documents(path, MAX_BYTES)
    if not found:
        raise InputError("holds no rows. Delete the file, or hide it.", source=f"{path}:1")
    for document in found:
        bare = isinstance(document.value, list)
        yield document.under(_table_of(path, schema).name) if bare else document


def _table_of(path: Path, schema: Schema) -> Table:
    parts, names = path.name.split("."), spelt_as(schema.tables)
    qualified = ".".join(parts[:2])  # as `billing.invoice.csv` is
    name = qualified if qualified in schema.tables else names.get(folded(parts[0]), parts[0])
    if name not in schema.tables:
        problem = unknown("table", name, schema.tables)
        raise InputError(f"a file of rows is named after its table: {problem}", source=str(path))
    return schema[name]


def _from_csv(path: Path, table: Table) -> Document:
    text = read_table(path, table.columns)

    def locate(at: Location) -> int:
        return text.lines[int(at[1])] if len(at) > 1 else text.header_line

    rows: list[dict[str, Any]] = [{} for _ in text.rows]
    document = Document(path, {table.name: rows}, locate=locate)
    with document.blamed():
        for column in text.columns:
            table.require_column(column)
    for column in text.columns:
        empty = _empty_value(table, column)
        for row, value in zip(rows, _values(text, table, column, empty), strict=True):
            if value is not _LEFT_OUT:
                row[column] = value
    return document


def _empty_value(table: Table, column: str) -> Any:
    """An empty cell is the column's default, or else null, or else empty text."""
    field = table.fields[column]
    if not table.is_required(column) or column in table.key:
        return _LEFT_OUT
    kinds = _kinds(field.annotation)
    return None if NoneType in kinds else "" if str in kinds else _LEFT_OUT


def _values(text: TextTable, table: Table, column: str, empty: Any) -> list[Any]:
    kinds = _kinds(table.fields[column].annotation)
    kind = next(iter(kinds - {NoneType})) if len(kinds - {NoneType}) == 1 else None
    nulls = set()
    if NoneType in kinds and kind is not str:
        nulls = {index for index, row in enumerate(text.rows) if row[column] in _NULLS}
        for index in nulls:
            text.rows[index][column] = ""
    cells = [row[column] for row in text.rows]
    values: list[Any] = cells
    if isinstance(stored_type(table.columns[column].type), sa.JSON | sa.ARRAY):
        values = [cell and _json(text, index, column) for index, cell in enumerate(cells)]
    elif kind in (int, float, Decimal):
        values = numbers(text, column, whole=kind is int)
    elif kind in (date, datetime):
        values = dates(text, column)
    elif isinstance(kind, type) and issubclass(kind, Enum):
        # A database holds a member's name, and people write its value.
        members = {**kind.__members__, **{str(member.value): member for member in kind}}
        names = spelt_as(str(member.value) for member in kind)
        values = [members.get(c, members.get(names.get(folded(c), c), c)) for c in cells]
    return [
        value if cells[index] else None if index in nulls else empty
        for index, value in enumerate(values)
    ]


def _json(text: TextTable, index: int, column: str) -> Any:
    try:
        return parse_json(text.rows[index][column])
    except JSONDecodeError as error:
        raise text.refuse(index, column, f"is not valid JSON: {error.msg}") from None


def _kinds(annotation: Any) -> set[Any]:
    """The types that an annotation allows."""
    if get_origin(annotation) is Annotated:
        return _kinds(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return {kind for part in get_args(annotation) for kind in _kinds(part)}
    return {annotation}
