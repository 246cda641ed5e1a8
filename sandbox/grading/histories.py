"""What the agent's calls did to each row, step by step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sandbox.core.records import Call, Change, Key, Row, net
from sandbox.core.values import same

History = list[tuple[Call, Change]]  # of one row
Cell = tuple[str, Key | None, str]  # a table, a row's key or None for a new row, and a column


class Move(NamedTuple):
    """One step that gave one column another value."""

    call: Call
    change: Change
    old: Any
    new: Any


def histories(calls: Sequence[Call]) -> Iterable[History]:
    rows: dict[tuple[str, Key], History] = defaultdict(list)
    for call in calls:
        for change in call.changes:
            rows[change.place].append((call, change))
    return rows.values()


def new_rows(calls: Sequence[Call]) -> Iterator[tuple[Change, History]]:
    """Each as it stands now."""
    for history in histories(calls):
        if history[0][1].before is None:
            yield from ((left, history) for left in net(change for _, change in history))


def moves(history: History) -> dict[str, list[Move]]:
    """By column. Removing a row and adding it again is a way to update it."""
    found = defaultdict(list)
    before: Row | None = None
    for call, change in history:
        before = change.before or before
        if before and change.after:
            for name, new in change.after.items():
                if not same(before[name], new):
                    update = Change(change.table, change.key, before, change.after)
                    found[name].append(Move(call, update, before[name], new))
    return found


def revised_cells(calls: Sequence[Call], afterwards: Sequence[Change] = ()) -> set[Cell]:
    """Where the agent wrote a value that did not stay."""
    by_the_world = {(one.place, name) for one in afterwards for name in one.fields}
    found: set[Cell] = set()
    for history in histories(calls):
        first = history[0][1]
        steps = moves(history)
        for name in first.row:
            writes = len(steps.get(name, ())) + (first.before is None)
            if writes > 1 or (writes and (first.place, name) in by_the_world):
                found.add((first.table, first.place[1] if first.before else None, name))
    return found
