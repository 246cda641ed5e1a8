"""Writes that are wrong whatever the final state is: those put back, and those beyond mending."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sandbox.core.matchers import literal
from sandbox.core.records import Call, Change, Finding, Key, Mismatch, net
from sandbox.core.values import leaves, same, storable
from sandbox.errors import Location
from sandbox.grading.call_work import Works
from sandbox.grading.expected import Wanted, unexcused
from sandbox.grading.histories import History, Move, histories, moves, new_rows, revised_cells
from sandbox.grading.overshoots import Overshoots
from sandbox.grading.rows import RowKey
from sandbox.grading.withdrawn_parts import WithdrawnParts

Stray = tuple[Call, Change, Sequence[str]]  # with the columns that an update should have left
_PUT_BACK = "It was put back later, which is no excuse."


class StrayWrites:
    """`reference` holds each change that the case's reference calls make on their way."""

    def __init__(self, rows: RowKey, reference: Sequence[Change], ends_as_listed: bool) -> None:
        self._rows = rows
        self._overshoots = Overshoots(rows, reference, ends_as_listed)
        self._withdrawn_parts = WithdrawnParts(rows, reference)
        self._new: dict[str, list[Wanted]] = defaultdict(list)
        for one in rows.wanted:
            if one.kind == "added":
                self._new[one.table.name].append(one)
        # What the reference calls do and undo, an agent may too.
        self._passing_columns: dict[tuple[str, Key], set[str]] = defaultdict(set)
        self._passing_rows: Counter[str] = Counter()
        self._passing_repeats = {(one.table, name) for one, name in _repeated(reference)}
        new = set()
        for change in reference:
            self._passing_columns[change.place].update(change.columns)
            if change.kind == "added":
                new.add(change.place)
            elif change.kind == "removed" and change.place in new:
                self._passing_rows[change.table] += 1

    def undone(self, calls: Sequence[Call]) -> Iterator[Finding]:
        """The writes that the key does not list, and that the final state no longer shows."""
        spare = self._passing_rows.copy()
        for history in histories(calls):
            if len(history) == 1:
                continue
            if history[0][1].before is None:
                found = self._withdrawn(history, spare)
            else:
                left = net(change for _, change in history)
                shown = {name for change in left for name in change.columns}
                found = self._unlisted(history, shown)
            for call, change, columns in found:
                yield _finding(call, change, self._rows.say.unexpected(change, columns, _PUT_BACK))
            yield from self._overruling(history)
        yield from self._put_back_within(calls, finished=True)

    def beyond_mending(self, calls: Sequence[Call]) -> Iterator[Finding]:
        """What an unfinished trial has written that no later call could make right."""
        spare = self._passing_rows.copy()
        for history in histories(calls):
            is_new = history[0][1].before is None
            found = self._withdrawn(history, spare) if is_new else self._unlisted(history, set())
            for call, change, columns in found:
                yield _finding(call, change, self._rows.say.unexpected(change, columns))
            yield from self._overruling(history)
        yield from self._put_back_within(calls, finished=False)
        spare.update({table: len(rows) for table, rows in self._new.items()})
        spare.subtract(change.table for change, _ in new_rows(calls))
        for change, history in self._unmatched(calls):
            if spare[change.table] < 0:
                yield _finding(history[-1][0], change, self._rows.say.unexpected(change, ()))

    def to_revise(self, calls: Sequence[Call]) -> Iterator[Finding]:
        """The new rows of an unfinished trial that miss every expected one by a value that the
        agent gave them. One that the world filled in, such as a first status, is no such miss."""
        for change, history in self._unmatched(calls):
            if self._passing_rows[change.table] or not self._new[change.table]:
                continue
            sent = [leaf for call, _ in history for leaf in leaves(storable(call.arguments))]
            chosen = {n for n, v in change.row.items() if any(map(literal(v, True).fits, sent))}
            # One that it fits as it stands has been met by another row, which this one repeats.
            unmet = ((one.pattern.misses(change.row), one) for one in self._new[change.table])
            misses = [(chosen & {*names}, one) for names, one in unmet if names]
            if not misses:
                continue
            names, nearest = min(misses, key=lambda pair: len(pair[0]))
            if names:
                yield self._wrong(history[-1][0], change, nearest, names)

    def _updates_to_revise(self, calls: Sequence[Call]) -> Iterator[Finding]:
        """The listed rows in which an unfinished trial has written a value that cannot stay."""
        for history in histories(calls):
            (_, first), (call, last) = history[0], history[-1]
            listed = self._rows.listing(first, last)
            if not (listed and listed.kind == "updated" and last.after):
                continue
            change = Change(last.table, last.key, first.before, last.after)
            # Without a key, a row that is allowed to change may not be the one that is meant.
            meant = listed.key or unexcused(change, self._rows.allowed)
            if meant and (names := moves(history).keys() & listed.pattern.misses(last.after)):
                yield self._wrong(call, change, listed, names)

    def of_last_call(self, calls: Sequence[Call], instead: Sequence[Call]) -> Iterator[Finding]:
        """A listed column may pass through other values. So may a new row's, if it does in the
        calls that were made `instead`."""
        *earlier, last = calls
        found = (
            None if any(self.beyond_mending(earlier)) else next(self.beyond_mending(calls), None)
        )
        if not found and any(change.kind == "added" for change in last.changes):
            drafts = {(table, name) for table, _, name in revised_cells(instead)}
            drafts.update(*map(_wrong_columns, self.to_revise(instead)))
            known = set(map(str, self.to_revise(earlier)))
            new = (one for one in self.to_revise(calls) if str(one) not in known)
            found = next((one for one in new if _wrong_columns(one) - drafts), None)
        if found:
            yield replace(found, call=last.number)

    def in_doubt(self, calls: Sequence[Call]) -> list[Finding]:
        return [*self.to_revise(calls), *self._updates_to_revise(calls)]

    def _wrong(self, call: Call, change: Change, listed: Wanted, names: set[str]) -> Finding:
        pattern, row = listed.pattern, change.row
        told = [one for one in pattern.differences(row) if one.path[0] in names]
        message = self._rows.say.wrong(change, pattern, told)
        wrong = tuple(Mismatch(n, storable(row[n]), pattern.expects(n)) for n in sorted(names))
        return Finding(
            "wrong", change.table, message, call.number, change=change.kind, mismatches=wrong
        )

    def _put_back_within(self, calls: Sequence[Call], finished: bool) -> Iterator[Finding]:
        """One finding for each call and column, however many of its parts the call got wrong."""
        works, say = Works(calls, self._rows), self._rows.say
        overshot: dict[object, tuple[Move, Location]] = {}
        for step, path in self._overshoots.find(works, finished):
            overshot.setdefault((step.call.number, step.change.place, path[0]), (step, path))
        for step, path in overshot.values():
            told = say.overshoot(step, path, _PUT_BACK if finished else "")
            yield _finding(step.call, step.change, told)
        blamed = {step.call.number for step, _ in overshot.values()}
        for call, change, part in self._withdrawn_parts.find(works):
            if call.number not in blamed:  # as for the total that the part raised
                yield _finding(
                    call, change, say.withdrawn(change, part.path, part.value, _PUT_BACK)
                )

    def _overruling(self, history: History) -> Iterator[Finding]:
        """The first step that undoes another person's change by making the agent's own again."""
        for again, name in _repeated([change for _, change in history]):
            usual = (again.table, name) in self._passing_repeats
            if not usual and name in unexcused(again, self._rows.allowed):
                call = next(call for call, change in history if change is again)
                yield _finding(call, again, self._rows.say.overruling(again))
                return

    def _unmatched(self, calls: Sequence[Call]) -> Iterator[tuple[Change, History]]:
        """The new rows that are not expected as they stand, and that no allowance may cover."""
        new = {change.place: (change, history) for change, history in new_rows(calls)}
        for change in self._rows.unmatched([change for change, _ in new.values()]):
            if not any(allowed.may_cover(change) for allowed in self._rows.allowed):
                yield new[change.place]

    def _unlisted(self, history: History, graded: set[str]) -> list[Stray]:
        """The first step of an existing row that touches a column which it should not."""
        place = history[0][1].place
        unkeyed = (one for one in self._rows.unkeyed if any(one.concerns(c) for _, c in history))
        listed = self._rows.keyed.get(place) or next(unkeyed, None)
        if listed and listed.kind == "removed":
            return []
        free = graded | self._passing_columns.get(place, set())
        for call, change in history:
            if listed and change.kind != "updated":  # replacing a row is a way to update it
                continue
            uncovered = (name for name in unexcused(change, self._rows.allowed) if name not in free)
            if columns := [name for name in uncovered if not (listed and name in listed.pattern)]:
                return [(call, change, columns)]
        return []

    def _withdrawn(self, history: History, spare: Counter[str]) -> list[Stray]:
        """The step that added a new row, if the row was removed again and nothing allows that."""
        for index, (_, change) in enumerate(history):
            if change.kind != "removed":
                continue
            as_it_ended = Change(change.table, change.key, None, change.before)
            if all(unexcused(one, self._rows.allowed) for one in (history[0][1], as_it_ended)):
                spare[change.table] -= 1
                if spare[change.table] < 0:
                    added = next(one for one in history[index::-1] if one[1].kind == "added")
                    return [(*added, ())]
        return []


def _wrong_columns(found: Finding) -> set[tuple[str, str]]:
    return {(found.subject, one.column) for one in found.mismatches}


def _repeated(changes: Iterable[Change]) -> Iterator[tuple[Change, str]]:
    """Each change that gives a column the value that the last of these to write it did."""
    written: dict[tuple[tuple[str, Key], str], Any] = {}
    for change in changes:
        for name in change.columns:
            cell, value = (change.place, name), [change.after[name]] if change.after else []
            if cell in written and same(written[cell], value):
                yield change, name
            written[cell] = value


def _finding(call: Call, change: Change, message: str) -> Finding:
    return Finding("unexpected", change.table, message, call.number, change=change.kind)
