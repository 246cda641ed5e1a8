"""From `World(tables=..., database=...)` to a back end and the descriptions of its tables."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any
from weakref import WeakValueDictionary

import sqlalchemy as sa
from sqlalchemy.orm import Mapper, class_mapper

from sandbox.backends.model_tables import ModelTable
from sandbox.core.backend import Backend, Source
from sandbox.core.table import Table
from sandbox.errors import InputError, trying_to

DATABASES = {
    "sqlite": "sandbox.backends.sqlite.backend:Sqlite",
    "postgresql": "sandbox.backends.postgres.backend:Postgres",
}
# The variants of a world share a back end, so that its migrations run once.
_backends: WeakValueDictionary[object, Backend] = WeakValueDictionary()


def source_of(entries: Sequence[Any]) -> Source:
    """What makes the tables, if they are not described in Python."""
    only = entries[0] if len(entries) == 1 else None
    if isinstance(only, str | PathLike):
        return Path(only).resolve()
    return only if callable(only) and not isinstance(only, type) else None


def backend_for(database: str, entries: Sequence[Any], shared: bool = False) -> Backend:
    """The databases of a `shared` one are for a service in another process."""
    if entries and isinstance(entries[0], Backend):
        return entries[0]
    try:
        make = resolve_name(DATABASES[database])
    except ImportError as error:
        install = "pip install 'northwind-sandbox[postgres]'"
        raise InputError(f"{database} needs the postgres extra ({error}): {install}") from error
    source = source_of(entries)
    key: object = source or object()
    if isinstance(source, Path):
        with trying_to(f"read {source}"):
            key = source, source.stat().st_mtime_ns, source.stat().st_size
    return _backends.setdefault((database, key, shared), make(source, shared))


def describe_tables(entries: Sequence[Any], backend: Backend) -> Iterator[Table]:
    mappers: dict[Any, Mapper[Any] | None] = {}
    for entry in [backend.reflect()] if source_of(entries) or backend in entries else entries:
        for core, mapper in _tables_in(entry):
            mappers[core] = mappers.get(core) or mapper
    for core, mapper in mappers.items():
        if isinstance(core, sa.Table) and not getattr(core, "is_view", False):
            yield ModelTable(mapper, backend) if mapper else Table(core, backend)


def _models_in(module: ModuleType) -> list[Any]:
    """The classes and tables that a module defines or imports."""
    return [
        value
        for value in vars(module).values()
        if isinstance(value, sa.Table)
        or (isinstance(value, type) and sa.inspect(value, raiseerr=False))
    ]


def _tables_in(entry: Any) -> Iterator[tuple[Any, Mapper[Any] | None]]:
    """Each table, with the mapper of the class that declares it."""
    if isinstance(entry, sa.Table):
        yield entry, None
    elif isinstance(entry, sa.MetaData):
        yield from ((core, None) for core in entry.tables.values())
    elif isinstance(entry, ModuleType) and (defined := _models_in(entry)):
        for one in defined:
            yield from _tables_in(one)
    elif isinstance(entry, type) and sa.inspect(entry, raiseerr=False):
        family = class_mapper(entry).base_mapper.self_and_descendants
        yield from ((one.local_table, one) for one in family if not one.single)
        links = (link.secondary for one in family for link in one.relationships)
        yield from ((link, None) for link in links if link is not None)
    elif isinstance(entry, type) and (models := list(_models_under(entry))):
        for model in models:
            yield from _tables_in(model)
        yield from _tables_in(models[0].metadata)
    else:
        raise InputError(
            f"{entry!r} is not a table. Give classes (in SQLModel, with table=True), their base,"
            " their module, a MetaData, or the path of one .sql or SQLite file."
        )


def _models_under(base: type[Any]) -> Iterator[type[Any]]:
    for model in base.__subclasses__():
        if sa.inspect(model, raiseerr=False) is None:
            yield from _models_under(model)
        elif model.metadata is getattr(base, "metadata", None):
            yield model
