"""The ids that a world makes up for new rows. They differ with the order of calls, so they are
never part of an outcome, and a replayed call must be pointed at the row that it meant."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from sandbox.core.records import Change
from sandbox.core.schema import Schema
from sandbox.core.values import jsonable, leaves

Id = tuple[str, Any]  # a table, and the primary key as a JSON value
TOKEN = re.compile(r"[\w-]+")
_ID_NAME = re.compile(r"(^|_)ids?$")


def new_ids(schema: Schema, changes: Iterable[Change], arguments: Any = None) -> Iterator[Id]:
    for change in changes:
        if change.before is not None or len(change.key) != 1:
            continue
        [(column, key)] = change.key.items()
        key = jsonable(key)
        if schema[change.table].columns[column].foreign_keys:
            continue
        if isinstance(key, str):
            parts = _parts(key)
            texts = (_parts(leaf) for leaf in leaves(arguments) if isinstance(leaf, str))
            chosen = any(text and text <= parts for text in texts)
        else:
            named = arguments if isinstance(arguments, dict) else {}
            chosen = key in (named.get(column), named.get(f"{change.table}_{column}"))
        if not chosen:
            yield change.table, key


def tables_meant(schema: Schema, tool: str, argument: str) -> list[str]:
    """The tables whose primary key an argument seems to be, going by its name."""
    linked = [link.parent.name for link in schema.links if argument in link.columns]
    if linked or not _ID_NAME.search(argument):
        return list(dict.fromkeys(linked))
    named = [table for table in schema.tables if table in argument.replace("_", "")]
    return named or [table for table in schema.tables if table in tool.replace("_", "")]


def _parts(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))
