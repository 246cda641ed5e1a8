"""Rows that are written as objects of the user's models."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import InstanceState
from sqlmodel import SQLModel

from sandbox.core.records import Row
from sandbox.errors import InputError
from sandbox.files.forms import listed


class ObjectRow(dict[str, Any]):
    """`defaults` are the columns that its model filled in, and that nobody named."""

    defaults: frozenset[str] = frozenset()


def without_defaults(row: Row, kept: Container[str]) -> Row:
    defaults = row.defaults if isinstance(row, ObjectRow) else ()
    return {name: value for name, value in row.items() if name not in defaults or name in kept}


def validated_rows(written: Any, validate: Callable[[Any], Any]) -> Any:
    """For pydantic, which would turn an `ObjectRow` into a plain dict."""
    tables = by_table(written)
    return {
        name: tuple(
            was if isinstance(was, ObjectRow) else row
            for was, row in zip(tables[name], rows, strict=True)
        )
        for name, rows in validate(tables).items()
    }


def is_model_row(value: Any) -> bool:
    return isinstance(sa.inspect(value, raiseerr=False), InstanceState)


def by_table(rows: Any) -> Any:
    """A list of model objects as `{table: [fields]}`, the form that files use."""
    tables: dict[str, list[Any]] = {}
    if isinstance(rows, Mapping):
        tables = {name: [] for name in rows}
        named = [(name, row) for name in rows for row in listed(rows[name])]
    else:
        named = [(None, row) for row in (rows if isinstance(rows, Iterable) else [rows])]
        if isinstance(rows, str) or not all(is_model_row(row) for _, row in named):
            raise InputError("should map table names to rows, or be a list of model objects")
    objects = {id(row) for _, row in named if type(row) is not dict}
    for name, row in named:
        if type(row) is dict or not is_model_row(row):
            tables[name].append(row)
            continue
        _refuse_relationships(row, objects)
        for table, fields in _parts(row):
            own = name is not None and table is row.__table__
            tables.setdefault(name if own else table.fullname, []).append(fields)
    return tables


def _parts(row: Any) -> Iterator[tuple[sa.Table, Row]]:
    """What an object puts in each of its tables. With joined inheritance it has several."""
    mapper, held = sa.inspect(type(row)), row.__dict__
    is_written = isinstance(row, SQLModel) and sa.inspect(row).transient  # and not loaded
    named = row.model_fields_set if is_written else held
    key = [held.get(mapper.get_property_by_column(one).key) for one in mapper.primary_key]
    for table in mapper.tables:
        names = {
            c: a.key for a in mapper.column_attrs for c in a.columns if table.c.contains_column(c)
        }
        order = type(row).model_fields if isinstance(row, SQLModel) else names.values()
        given = (n for n in order if n in names.values())
        fields = ObjectRow({n: held[n] for n in given if n in named or held.get(n) is not None})
        fields.defaults = frozenset(fields.keys() - named)
        if len(mapper.tables) > 1:
            fields |= {names[c]: part for c, part in zip(table.primary_key, key, strict=True)}
        yield table, fields


def _refuse_relationships(row: Any, objects: set[int]) -> None:
    """Only columns are read, so a link that is made in no other way would be lost. A row that is
    not listed may have come from another case, by a relationship's other side."""
    for link in sa.inspect(type(row)).relationships:
        held = row.__dict__.get(link.key)
        related = held.values() if isinstance(held, Mapping) else held if link.uselist else [held]
        for other in related or ():
            if other is None or not sa.inspect(other).transient:
                continue
            child = row if link.direction.name == "MANYTOONE" else other
            names = (
                sa.inspect(type(child)).get_property_by_column(c).key
                for _, c in link.synchronize_pairs
            )
            if (
                link.secondary is not None
                or (id(child) not in objects and not link.back_populates)
                or any(child.__dict__.get(name) is None for name in names)
            ):
                raise InputError(
                    f"the relationship {link} is not followed. List each row by itself, with its"
                    " foreign key"
                )
