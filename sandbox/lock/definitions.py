"""What defines a world's tables and tools, beyond the code that the world names."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sandbox.backends.model_tables import ModelTable
from sandbox.backends.sources import source_of
from sandbox.engine.world import World
from sandbox.errors import trying_to
from sandbox.suite.digests import is_installed
from sandbox.tools.functions import FunctionTool

DEFINITION = "definition of "


def definitions(world: World) -> Iterator[tuple[str, Any]]:
    """Each with its name. Nothing here is SQL that SQLAlchemy wrote, which a release may change."""
    source = source_of(world.tables) or getattr(world.backend, "source", None)  # a service's
    if isinstance(source, Path):
        yield f"{DEFINITION}the schema", _content(source)
    elif source:
        yield f"{DEFINITION}the schema", world.backend.definitions()
    else:
        tables = world.schema.tables.values()
        owners = dict.fromkeys(one for table in tables for one in (table.core, table.core.metadata))
        yield f"{DEFINITION}the triggers", [ddl for owner in owners for ddl in _own_ddl(owner)]
        for table in tables:
            if not isinstance(table, ModelTable):
                yield f"{DEFINITION}table {table.name}", _structure(table.core)
            elif unlisted := [model for model in table.models if model not in world.tables]:
                yield f"{DEFINITION}table {table.name}", unlisted
    for name, tool in world.toolbox.items():
        if not isinstance(tool, FunctionTool):
            yield f"{DEFINITION}tool {name}", tool.spec()
        elif (own := getattr(getattr(tool.function, "func", None), "__name__", name)) != name:
            yield f"{DEFINITION}tool {name}", own


def _content(path: Path) -> list[str]:
    """With its rows, which are fixtures."""
    with trying_to(f"read {path}"):
        if path.suffix.lower() == ".sql":
            parts = [path.read_bytes().replace(b"\r\n", b"\n")]
        else:
            parts = [file.read_bytes() for file in (path, Path(f"{path}-wal")) if file.exists()]
    return [hashlib.sha256(part).hexdigest() for part in parts if part]


def _own_ddl(owner: Any) -> Iterator[Any]:
    for listener in *owner.dispatch.before_create, *owner.dispatch.after_create:
        if isinstance(listener, sa.DDL):
            yield listener.statement.split()
        elif hasattr(listener, "__code__") and not is_installed(listener.__code__.co_filename):
            yield listener


def _structure(table: sa.Table) -> list[Any]:
    columns = [
        [one.name, repr(one.type), one.nullable]
        + [_value(part) for part in (one.default, one.onupdate, one.server_default)]
        for one in table.columns
    ]
    rules = [*table.constraints, *(rule for one in table.columns for rule in one.constraints)]
    return [columns, sorted(map(_rule, [*rules, *(one for one in table.indexes if one.unique)]))]


def _value(default: Any) -> Any:
    value = getattr(default, "arg", getattr(default, "sqltext", None))
    if isinstance(value, sa.ClauseElement):
        return [str(value), value.compile().params]
    value = getattr(value, "__wrapped__", value)
    # Only the user's own function is followed. SQLAlchemy wraps a library's in one of its own.
    if callable(value) and (
        not hasattr(value, "__code__") or is_installed(value.__code__.co_filename)
    ):
        return getattr(value, "__name__", None)
    return value


def _rule(rule: Any) -> str:
    targets = [key.target_fullname for key in getattr(rule, "elements", ())]
    actions = [getattr(rule, name, None) for name in ("ondelete", "onupdate", "deferrable")]
    return repr([type(rule).__name__, rule.columns.keys(), targets, actions, _value(rule)])
