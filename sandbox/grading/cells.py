"""The single values inside a row, each at a place that stays the same while others change."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import Any

from sandbox.core.matchers import items_of, keys_of
from sandbox.core.records import Change, Row
from sandbox.core.values import same
from sandbox.errors import Location

Cells = dict[Location, Any]
ID = re.compile(r"(^|_)(id|ID)$|[a-z](Id|ID)$")
STAMP = re.compile("updated|modified", re.IGNORECASE)  # as of a time that any write changes
_NAME = re.compile(f"{ID.pattern}|^(sku|code|key|name)$")
_Object = dict[str, Any]


class _Item(int):
    """As a step of a place: an object in a list, by where it stood at first."""


class _NewItem(_Item):
    """One that came later."""

    def __str__(self) -> str:
        return "new"


class _List(dict[_Item, Any]):
    """A list of objects that has been taken apart. `objects` has them as they were given."""

    objects: list[_Object]


class RowCells:
    """Those of each state of one row. An object in a list keeps its place if it moves."""

    def __init__(self, changes: Iterable[Change]) -> None:
        self._new = count(1_000_000)  # beyond any list's own positions
        self._parts: Any = None
        self._states: dict[int, Cells] = {}  # by the id of a row
        last, cells = None, Cells()
        for row in (row for one in changes for row in (one.before, one.after) if row):
            if row != last:
                self._parts = self._taken_apart(row, self._parts)
                last, cells = row, dict(_flat(self._parts))
            self._states[id(row)] = cells

    def of(self, row: Row | None) -> Cells:
        """For one of its states, or one that would follow the last."""
        if row and id(row) not in self._states:
            return dict(_flat(self._taken_apart(row, self._parts)))
        return self._states[id(row)] if row else {}

    def differences(self, change: Change, column: str) -> Iterator[tuple[Location, Any, Any]]:
        """Each place that it changes in a column, with both values. An object in a list may begin
        and end with any, as a row may."""
        before, after = self.of(change.before), self.of(change.after)
        for path in before | after:
            old, new = before.get(path), after.get(path)
            if old != new and path[0] == column and not same(old, new):
                is_in_a_list = any(isinstance(step, _Item) for step in path)
                if not is_in_a_list or (path in before and path in after):
                    yield path, old, new

    def _taken_apart(self, value: Any, was: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if (inner := keys_of(value)) is not None:
            old = was if type(was) is dict else {}
            return {key: self._taken_apart(one, old.get(key)) for key, one in inner.items()}
        items = items_of(value)
        objects = [found for one in items or () if (found := keys_of(one)) is not None]
        if items is None or len(objects) < len(items):
            return value  # bare numbers may be ids
        parts = _List()
        parts.objects = objects
        places = list(was) if isinstance(was, _List) else []
        pairs = _pairs(was.objects, objects) if places else {}
        for at, one in enumerate(objects):
            if at in pairs:
                place = places[pairs[at]]
                is_as_it_was = one == was.objects[pairs[at]]
                parts[place] = was[place] if is_as_it_was else self._taken_apart(one, was[place])
            else:
                place = _NewItem(next(self._new)) if self._states else _Item(at)
                parts[place] = self._taken_apart(one, None)
        return parts


def in_any_new_item(path: Location) -> Location:
    return tuple("new" if isinstance(step, _NewItem) else step for step in path)


def _flat(parts: dict[Any, Any], path: Location = ()) -> Iterator[tuple[Location, Any]]:
    for key, one in parts.items():
        if isinstance(one, dict):
            yield from _flat(one, (*path, key))
        else:
            yield (*path, key), one


def _pairs(old: list[_Object], new: list[_Object]) -> dict[int, int]:
    """The old position of each object that kept all its ids and texts, or changed just one field,
    or kept what names it in a list that kept its length. Any other counts as new, and so does one
    that is in doubt."""
    pairs = {at: at for at, one in enumerate(new) if len(old) == len(new) and one == old[at]}
    keys = {key for one in new for key in one}
    tests: list[Callable[[_Object], Hashable]] = [partial(_all_but, ""), _ids_and_texts]
    tests += [partial(_all_but, key) for key in sorted(keys, key=lambda k: (not ID.search(k), k))]
    tests += [_names] if len(old) == len(new) else []
    for test in tests:
        if len(pairs) in (len(old), len(new)):
            break
        alike: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (objects, paired) in enumerate([(old, set(pairs.values())), (new, pairs)]):
            for at, one in enumerate(objects):
                if at not in paired:
                    alike[test(one)][side].append(at)
        for olds, news in alike.values():
            if len(olds) == len(news):
                pairs |= zip(news, olds, strict=True)
    return pairs


def _all_but(left_out: str, one: _Object) -> str:
    return repr([(key, one[key]) for key in sorted(one) if key != left_out])


def _ids_and_texts(one: _Object) -> str:
    names = (key for key in sorted(one) if isinstance(one[key], str) or ID.search(key))
    return repr([(key, one[key]) for key in names if one[key] and not STAMP.search(key)])


def _names(one: _Object) -> Hashable:
    """Like no other, if it has none."""
    found = [(key, one[key]) for key in sorted(one) if _NAME.search(key) and one[key] is not None]
    return repr(found) if found else object()
