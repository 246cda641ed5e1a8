"""A key, an object or an item that one call adds to a listed column and another takes out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sandbox.core.equality import equal
from sandbox.core.matchers import ABSENT, items_of, keys_of
from sandbox.core.records import Call, Change
from sandbox.core.values import leaves
from sandbox.errors import Location
from sandbox.grading.call_work import Works
from sandbox.grading.cells import RowCells
from sandbox.grading.expected import Wanted, unexcused
from sandbox.grading.rows import RowKey


class Withdrawn(NamedTuple):
    """`added` and `removed` are places in a row's list of changes."""

    path: Location
    value: Any
    added: int
    removed: int


class WithdrawnParts:
    """In a column where the reference calls do that, an agent may too."""

    def __init__(self, key: RowKey, reference: Sequence[Change]) -> None:
        rows, self._key = defaultdict(list), key
        for change in reference:
            rows[change.place].append(change)
        self._usual = {
            (table, one.path[0])
            for (table, _), changes in rows.items()
            if _may_have_one(changes)
            for one in _withdrawn(changes, RowCells(changes))
        }

    def find(self, works: Works) -> Iterator[tuple[Call, Change, Withdrawn]]:
        """The first in each row."""
        for place, history in works.histories.items():
            changes = [change for _, change in history]
            for one in _withdrawn(changes, works.cells(place)) if _may_have_one(changes) else ():
                (call, change), (later, _) = history[one.added], history[one.removed]
                # It may come and go with other work, as a fee for a small order does.
                if (
                    (place, one.path) in works.of(later.number).edits
                    and works.takes_back(later.number, call.number)
                    and not works.repeats(later.number, call.number)
                    and _was_named(one, call)
                    and not self._may_stand(one, change, self._key.listing(changes[0], changes[-1]))
                ):
                    yield call, change, one
                    break

    def _may_stand(self, part: Withdrawn, change: Change, listed: Wanted | None) -> bool:
        name = str(part.path[0])
        if (change.table, name) in self._usual or name not in unexcused(change, self._key.allowed):
            return True
        if not (matcher := listed and listed.pattern.matchers.get(name)):
            return True  # an unlisted column fails by itself
        is_listed = any(equal(part.value, value) for _, value in matcher.literals(()))
        return matcher.fits(change.row[name]) or (is_listed and isinstance(part.value, str))


def _was_named(part: Withdrawn, call: Call) -> bool:
    """By the agent. What a tool notes by itself, such as a warning, it may clear again."""
    own = [part.value, *(step for step in part.path[1:] if isinstance(step, str))]
    return any(equal(sent, one) for sent in leaves(call.arguments) for one in own)


def _may_have_one(changes: Sequence[Change]) -> bool:
    updates = [change for change in changes if change.kind == "updated"]
    values = (change.row[name] for change in updates for name in change.fields)
    return len(updates) > 1 and any(items_of(one) or keys_of(one) for one in values)


def _withdrawn(changes: Sequence[Change], cells: RowCells) -> Iterator[Withdrawn]:
    came: dict[tuple[Location, str], tuple[Any, int]] = {}
    for at, change in enumerate(changes):
        if change.kind != "updated":
            continue
        before, after = cells.of(change.before), cells.of(change.after)
        for path in before | after:
            if (old := before.get(path, ABSENT)) != (new := after.get(path, ABSENT)):
                had, has = dict(_parts(old)), dict(_parts(new))
                came |= {(path, name): (has[name], at) for name in has if name not in had}
                for name in had:
                    if name not in has and (path, name) in came:
                        yield Withdrawn(path, *came.pop((path, name)), at)


def _parts(value: Any) -> Iterable[tuple[str, Any]]:
    """A list's items by their values. Any other value is one part, however it changes."""
    if (items := items_of(value)) is not None:
        return ((repr(item), item) for item in items)
    return [] if value is ABSENT else [("", value)]
