"""An answer key from what the reference did, which compares only what the suite's keys compare."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from sandbox.core.call_rules import Before
from sandbox.core.case import Allowance, Expect, ReplyKey
from sandbox.core.conditions import has_conditions, is_condition
from sandbox.core.outcome import Outcome
from sandbox.core.records import Change, Row
from sandbox.core.table import Table
from sandbox.core.values import leaves, storable
from sandbox.errors import InputError
from sandbox.fuzz.varying.reference import Unfair
from sandbox.fuzz.varying.rows import is_id, sent_arguments
from sandbox.fuzz.varying.rules import NewValues, carried_over, counts_calls
from sandbox.fuzz.varying.starts import Point
from sandbox.fuzz.varying.suite_keys import KINDS, Ending, ExpectedRow, SuiteKeys, VisitKey, misses
from sandbox.grading.expected import Allowed, unexcused

Pairs = list[tuple[ExpectedRow, Change]]


class KeyWriter:
    """Writes the key of one visit. `whole` is the reference's trial, and `number` counts from 0."""

    def __init__(self, suite_keys: SuiteKeys, point: Point, whole: Outcome, number: int) -> None:
        self._suite_keys, self._point, self._whole = suite_keys, point, whole
        self._outcome = outcome = whole.visits[number]
        self._schema = outcome.world.schema
        self._own = suite_keys.keys[point.start.original][number]
        self._keys = [self._own, *(key for key in suite_keys.all if key is not self._own)]
        # The keys in the suite that accept this decision, each with the ending that does.
        self._alike: dict[VisitKey, tuple[Ending, Pairs]] = {}
        for key in self._keys:
            for ending in key.endings:
                if (pairs := suite_keys.fit(ending, outcome.changes)) is not None:
                    self._alike[key] = ending, pairs
                    break
        self._same_decision = self._own in self._alike
        own_pairs = self._alike[self._own][1] if self._same_decision else []
        self._new = NewValues(point, own_pairs, self._own.outcome, outcome)
        self.left_out_amounts = False  # of another right outcome, since nothing shows them

    def expect(self) -> Expect:
        allowances = self._allowances()
        if self._alike:
            pairs = next(iter(self._alike.values()))[1]
        else:
            written = [*self._outcome.world.allowances, *allowances]
            allowed = [Allowed(one, self._schema) for one in written]
            changes = [change for change in self._outcome.changes if unexcused(change, allowed)]
            pairs = [(self._nearest(change), change) for change in changes]
        rows: list[ExpectedRow] = []
        for model, change in pairs:
            row, free = self._row(model, change)
            if row:
                rows.append(row)
            if free:
                allowances.append(free)
        shared = self._rules(self._own.expect)
        part = self._rules(self._alike[self._own][0].part) if self._same_decision else Expect()
        had = self._own.expect, self._own.endings[0].part
        if self._same_decision and not rows and _answers(shared, part) < _answers(*had):
            raise Unfair("the reference gives an answer that the case does not expect")
        taken = _listing(rows, may_change=_distinct(allowances), **_rules_of(part))
        if others := _distinct(self._other_outcomes()):
            return shared.model_copy(update={"any_of": (taken, *others)})
        return _joined(shared, taken)

    def _rules(self, expect: Expect) -> Expect:
        """For another decision, only those that are not about the old one."""
        peers = list(self._alike) or self._keys

        def applies(check: Any) -> bool:
            grew = self._point.faults or any(one.copies for one, _ in self._point.steps)
            if counts_calls(check) and (grew or not self._same_decision):
                return False
            shared = all(check in (*key.expect.path, *key.expect.checks) for key in peers)
            return (
                self._same_decision or isinstance(check, Before) or (shared and len(self._keys) > 1)
            )

        path, checks = (tuple(filter(applies, one)) for one in (expect.path, expect.checks))
        reply = expect.reply if self._same_decision else None
        return carried_over(Expect(path=path, checks=checks, reply=reply), self._new, self._outcome)

    def _allowances(self) -> list[Allowance]:
        endings = [(key, ending) for key, (ending, _) in self._alike.items()]
        if not self._same_decision:
            endings.append((self._own, self._own.endings[0]))
        if not self._alike:
            endings += [(key, ending) for key in self._keys for ending in key.endings]
        return [one for key, ending in endings for one in self._allowed_in(key, ending)]

    def _allowed_in(self, key: VisitKey, ending: Ending) -> Iterator[Allowance]:
        for allowed in ending.allowed[len(self._outcome.world.allowances) :]:
            written = allowed.written
            where = self._translated(key, self._schema[written.table], written.where)
            yield written.model_copy(update={"where": where})

    def _nearest(self, change: Change) -> ExpectedRow:
        """For a decision that no key has, the row of a key that says most about this change."""
        table = self._schema[change.table]
        rows = [
            row
            for key in self._keys
            for ending in key.endings
            for row in ending.rows
            if (row.table, row.kind) == (table, change.kind)
        ]
        if not rows:
            return ExpectedRow(table, change.kind, dict.fromkeys(self._suite_keys.columns(change)))
        return max(rows, key=lambda row: self._suite_keys.agrees(row, change))

    def _row(
        self, model: ExpectedRow, change: Change
    ) -> tuple[ExpectedRow | None, Allowance | None]:
        """The expected row, and an allowance for the columns of an update that it leaves out."""
        table, written = model.table, dict(model.written)
        if change.kind == "updated":
            compared = self._suite_keys.columns(change)
            excused = set(change.fields) - set(unexcused(change, self._own.endings[0].allowed))
            more = (name for name in change.fields if name in compared and name not in excused)
            written = dict.fromkeys(more) | written
        row: Row = {}
        for column, old in written.items():
            if not self._is_the_agents_own(table, change, column, old):
                row |= self._cell(table, change, column, old)
        key = {}
        if change.kind != "added" and table.key and self._whole.before.row(table, change.place[1]):
            key = storable(change.key)
        left_out = [name for name in change.fields if name not in row]
        where: Any = {"where": key} if key else {}
        free = Allowance(table=table.name, fields=tuple(left_out), **where) if left_out else None
        if change.kind == "updated" and left_out == change.fields:
            return None, free
        return ExpectedRow(table, change.kind, key | row), free

    def _cell(self, table: Table, change: Change, column: str, old: Any) -> Row:
        value = storable(change.row[column])
        if not has_conditions(old):
            if isinstance(value, float) and len(repr(value)) > 14:  # its last digits are noise
                return {column: {"equals": value, "within": abs(value) * 1e-12}}
            return {column: {"equals": value} if has_conditions(value) else value}
        words = set(old) if is_condition(old) else set()
        if word := min(words & {"equals", "any_order"}, default=None):
            return {} if has_conditions(old[word]) else {column: old | {word: value}}
        about_text = bool(words & {"contains", "matches"})
        if about_text and not self._same_decision:
            return {}
        if self._new.any_moved and self._new.holds_a_value(old):
            if not about_text:
                return {}  # nothing says what has become of a range
            try:
                old = self._new.carried(old)
            except LookupError:
                return {}
        try:
            if not misses(ExpectedRow(table, change.kind, {column: old}), change):
                return {column: old}
        except InputError:
            return {}
        return {column: value} if self._suite_keys.is_label(table, column) else {}

    def _is_the_agents_own(self, table: Table, change: Change, column: str, old: Any) -> bool:
        """An id that depends on the order of calls, or words that the reference made up."""
        value = change.row[column]
        if value is None or has_conditions(old):
            return False
        sent = [leaf for call in self._whole.calls for leaf in leaves(storable(call.arguments))]
        links = [one for one in self._schema.links if one.child is table and column in one.columns]
        for link in links:
            where = {theirs: change.row[ours] for ours, theirs in link.columns.items()}
            if not self._whole.before.find(link.parent, where):
                return True
        if table.key == (column,) and not links and storable(value) not in sent:
            return self._whole.before.row(table, (value,)) is None
        if isinstance(value, str) and " " in value and value in sent and value != old:
            read = [call.result for call in self._whole.calls if not call.changes]
            is_copied = value in leaves(read) or (value in self._whole.task and old is not None)
            return not (is_copied or self._new.wordings(str(old)) == [value])
        return False

    def _other_outcomes(self) -> Iterator[Expect]:
        """Whatever a key in the suite accepts as well as this decision."""
        alike = [(key, ending) for key, (ending, _) in self._alike.items()]
        for key, taken in alike or [(self._own, self._own.endings[0])]:
            for ending in (one for one in key.endings if one is not taken):
                rows, allowances = [], list(self._allowed_in(key, ending))
                for table, kind, written in ending.rows:
                    row = self._translated(key, table, written)
                    if kind != "added" and any(c in written and c not in row for c in table.key):
                        raise Unfair("another right outcome cannot be carried over")
                    left_out = [column for column in written if column not in row]
                    self.left_out_amounts |= any(
                        self._new.holds_a_value(written[name]) for name in left_out
                    )
                    if kind == "updated" and left_out:
                        allowances.append(Allowance(table=table.name, fields=tuple(left_out)))
                    if kind != "updated" or row.keys() - table.key:
                        rows.append(ExpectedRow(table, kind, row))
                reply = key is self._own and ending.part.reply
                contains = reply.contains if reply else ()
                plain = [group for group in contains if not self._new.holds_a_value(group)]
                words = ReplyKey(contains=tuple(plain)) if plain else None
                yield _listing(rows, name=ending.part.name, may_change=allowances, reply=words)

    def _translated(self, key: VisitKey, table: Table, written: Row) -> Row:
        """Values from a key in the suite, as far as the reference shows what they are here."""
        is_own = key is self._own
        if is_own and not self._new.any_moved:
            return written
        in_column: dict[object, list[Any]] = defaultdict(list)
        ids: dict[str, list[Any]] = defaultdict(list)
        for model, change in self._alike[key][1] if key in self._alike else ():
            for column, old in model.written.items():
                new = storable(change.row[column])
                if not (has_conditions(old) or has_conditions(new)):
                    in_column[model.table, column, str(storable(old))].append(new)
                    ids[str(storable(old))].append(new)
        calls = reversed(self._outcome.calls)  # so that a tool's first call wins
        sent_now = {(tool, name): value for tool, name, value in sent_arguments(calls)}
        for tool, name, old in sent_arguments(key.outcome.calls):
            if (tool, name) in sent_now and str(old) not in ids:
                ids[str(old)].append(sent_now[tool, name])
        row = {}
        for column, old in written.items():
            text = str(storable(old))
            is_amount = self._new.holds_a_value(old) and not is_id(self._schema, table, column)
            found = in_column.get((table, column, text)) or (not is_amount and ids.get(text))
            if old is None or self._suite_keys.is_label(table, column):
                row[column] = old
            elif found and len(_distinct(found)) == 1:
                row[column] = found[0]
            elif is_own and not is_amount and not found:
                row[column] = old
        return row


def either(*keys: Expect) -> Expect:
    """A key that accepts the rows of any of these, whatever the agent says and calls."""
    endings = []
    for key in keys:
        for part in key.any_of or [Expect()]:
            both = key, part
            rows: dict[str, Any] = {kind: defaultdict(list) for kind in KINDS}
            for one, kind in product(both, KINDS):
                for table, listed in getattr(one, kind).items():
                    rows[kind][table] += listed
            joined = {
                name: getattr(key, name) + getattr(part, name)
                for name in ("like_calls", "ignore", "may_change")
            }
            unchanged = not any(one.lists_rows for one in both)
            endings.append(Expect(name=part.name, unchanged=unchanged, **rows, **joined))
    return Expect(any_of=tuple(_distinct(endings)))


def _answers(*keys: Expect) -> int:
    return sum(len(key.reply.contains) for key in keys if key.reply)


def _listing(rows: list[ExpectedRow], **more: Any) -> Expect:
    listed: dict[str, Any] = defaultdict(lambda: defaultdict(list))
    for table, kind, written in rows:
        listed[kind][table.name].append(written)
    return Expect(**listed, unchanged=not rows, **more)


def _rules_of(expect: Expect) -> dict[str, Any]:
    return {"path": expect.path, "checks": expect.checks, "reply": expect.reply}


def _joined(shared: Expect, part: Expect) -> Expect:
    replies = [one for one in (shared.reply, part.reply) if one]
    fields = {
        name: sum((getattr(one, name) for one in replies), ()) for name in ReplyKey.model_fields
    }
    return part.model_copy(
        update={
            "path": shared.path + part.path,
            "checks": shared.checks + part.checks,
            "reply": ReplyKey(**fields) if replies else None,
        }
    )


def _distinct(items: Iterable[Any]) -> list[Any]:
    kept: list[Any] = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept
