"""Writes that are wrong whatever the final state is: those put back, and those beyond mending."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sandbox.core.matchers import literal
from sandbox.core.records import Call, Change, Finding, Key
from sandbox.core.values import leaves, same, storable
from sandbox.grading.expected import Wanted, unexcused
from sandbox.grading.rows import RowKey

History = list[tuple[Call, Change]]  # of one row


class StrayWrites:
    """`reference` holds each change that the case's reference calls make on their way."""

    def __init__(self, rows: RowKey, reference: Iterable[Change] = ()) -> None:
        self._rows = rows
        self._listed: dict[tuple[str, Key], Wanted] = {}
        self._new: dict[str, list[Wanted]] = defaultdict(list)
        for one in rows.wanted:
            if one.kind == "added":
                self._new[one.table.name].append(one)
            else:
                self._listed[one.table.name, one.table.key_of(one.pattern.exact)] = one
        # What the reference calls do and undo, an agent may too.
        self._passing_columns: dict[tuple[str, Key], set[str]] = defaultdict(set)
        self._passing_rows: Counter[str] = Counter()
        new = set()
        for change in reference:
            self._passing_columns[change.place].update(change.fields or change.row)
            if change.kind == "added":
                new.add(change.place)
            elif change.kind == "removed" and change.place in new:
                self._passing_rows[change.table] += 1

    def undone(self, calls: Sequence[Call]) -> Iterator[Finding]:
        """The writes that the key does not list, and that the final state no longer shows."""
        spare = self._passing_rows.copy()
        for history in _histories(calls):
            if len(history) == 1:
                continue
            start, end = history[0][1].before, history[-1][1].after
            if start is None:
                found = self._withdrawn(history, spare)
            else:
                shown = {name for name in start if end is None or not same(start[name], end[name])}
                found = self._unlisted(history, shown)
            for call, change in found:
                yield _finding(call, change, f"it was put back later, which is no excuse: {change}")

    def beyond_mending(self, calls: Sequence[Call]) -> Iterator[Finding]:
        """What an unfinished trial has written that no later call could make right."""
        spare, new = self._passing_rows.copy(), {}
        for history in _histories(calls):
            if history[0][1].before is not None:
                found = self._unlisted(history, set())
            else:
                found = self._withdrawn(history, spare)
                if (last := history[-1][1]).after is not None:
                    new[last.place] = history, Change(last.table, last.key, None, last.after)
            yield from (_finding(call, change, str(change)) for call, change in found)
        unmatched = self._rows.unmatched([change for _, change in new.values()])
        spare.update({table: len(rows) for table, rows in self._new.items()})
        spare.subtract(change.table for _, change in new.values() if not self._allowed(change))
        for change in unmatched:
            history = new[change.place][0]
            if not self._allowed(change) and (
                spare[change.table] < 0 or self._chosen_wrongly(history, change)
            ):
                yield _finding(history[-1][0], change, str(change))

    def _unlisted(self, history: History, graded: set[str]) -> History:
        """The first step of an existing row that touches a column which it should not."""
        place = history[0][1].place
        listed = self._listed.get(place)
        if listed and listed.kind == "removed":
            return []
        free = graded | self._passing_columns.get(place, set())
        for call, change in history:
            if listed and change.kind != "updated":  # replacing a row is a way to update it
                continue
            for name in unexcused(change, self._rows.allowed):
                if name not in free and not (listed and name in listed.pattern):
                    return [(call, change)]
        return []

    def _withdrawn(self, history: History, spare: Counter[str]) -> History:
        """The step that added a new row, if the row was removed again and nothing allows that."""
        for index, (_, change) in enumerate(history):
            if change.kind != "removed":
                continue
            as_it_ended = Change(change.table, change.key, None, change.before)
            if all(unexcused(one, self._rows.allowed) for one in (history[0][1], as_it_ended)):
                spare[change.table] -= 1
                if spare[change.table] < 0:
                    return [next(one for one in history[index::-1] if one[1].kind == "added")]
        return []

    def _allowed(self, change: Change) -> bool:
        return any(allowed.may_cover(change) for allowed in self._rows.allowed)

    def _chosen_wrongly(self, history: History, change: Change) -> bool:
        """Whether a new row misses every expected one by a value that the agent gave it. One that
        the world filled in, such as a first status, may be on its way to the right one."""
        if self._passing_rows[change.table]:
            return False
        sent = [leaf for call, _ in history for leaf in leaves(storable(call.arguments))]
        chosen = {
            name
            for name, value in change.row.items()
            if any(map(literal(value, lenient=True).fits, sent))
        }
        misses = (one.pattern.misses(change.row) for one in self._new[change.table])
        return all(map(chosen.intersection, misses))


def _histories(calls: Sequence[Call]) -> Iterable[History]:
    rows: dict[tuple[str, Key], History] = defaultdict(list)
    for call in calls:
        for change in call.changes:
            rows[change.place].append((call, change))
    return rows.values()


def _finding(call: Call, change: Change, message: str) -> Finding:
    return Finding("unexpected", change.table, message, call.number, change=change.kind)
