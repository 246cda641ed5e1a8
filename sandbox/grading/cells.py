"""The single values inside a row, each at a place that stays the same while others change."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sandbox.core.matchers import items_of, key_text, keys_of
from sandbox.core.values import same
from sandbox.errors import Location

_ID = re.compile(r"(^|_)(id|ID)$|[a-z](Id|ID)$")


class _Item(str):
    """The name of an object in a list, as a step of a place."""


def cells(value: Any, path: Location = ()) -> dict[Location, Any]:
    """A row's values, with each object and each list of objects taken apart."""
    if value is None or isinstance(value, str | int | float):
        return {path: value}
    if (inner := keys_of(value)) is None and (inner := _named_items(value)) is None:
        return {path: value}
    parts = (cells(one, (*path, key)) for key, one in inner.items())
    return {place: one for part in parts for place, one in part.items()}


def differences(name: str, old: Any, new: Any) -> Iterator[tuple[Location, Any, Any]]:
    """Each place in a column at which two of its values differ, with what both have there."""
    before, after = cells(old, (name,)), cells(new, (name,))
    for path in before | after:
        if not same(before.get(path), after.get(path)):
            yield path, before.get(path), after.get(path)


def in_any_item(path: Location) -> Location:
    return tuple("(any)" if isinstance(step, _Item) else step for step in path)


def is_id(name: str) -> bool:
    return bool(_ID.search(name))


def _named_items(value: Any) -> dict[str, Any] | None:
    """A list's objects by their ids, or else by their text, since their positions shift. Those
    that share a name cannot be followed, and nor can bare numbers, which may be ids."""
    if (items := items_of(value)) is None:
        return None
    objects = [found for one in items if (found := keys_of(one)) is not None]
    if len(objects) < len(items):
        return None
    groups = defaultdict(list)
    for one in objects:
        ids = [one[key] for key in sorted(one) if is_id(key)]
        texts = [one[key] for key in sorted(one) if isinstance(one[key], str)]
        groups[_Item(f"({', '.join(map(key_text, ids or texts))})")].append(one)
    # A list of lists stays whole.
    return {name: alike[0] if len(alike) == 1 else [alike] for name, alike in groups.items()}
