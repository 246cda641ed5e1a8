"""State grading: the rows that changed against the rows that should have."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from sandbox.core.case import Allowance
from sandbox.core.outcome import Outcome
from sandbox.core.patterns import Pattern
from sandbox.core.records import Change, ChangeKind, Finding, FindingKind, Mismatch, Row
from sandbox.core.schema import Schema
from sandbox.core.state import State
from sandbox.core.table import Table
from sandbox.core.values import show, storable
from sandbox.errors import InputError, within
from sandbox.grading.id_matching import Linked, wrong_links


class Allowed:
    """An allowance, checked against the world's tables."""

    def __init__(self, written: Allowance, schema: Schema) -> None:
        self.written = written
        with within("table"):
            table = schema[written.table]
        with within("fields"):
            for column in written.fields:
                table.require_column(column)
        with within("where"):
            self._where = Pattern(written.where, table.read, table.require_column)
        every = ("updated",) if written.fields else ("added", "updated", "removed")
        self._kinds = written.change or every

    def frees(self, change: Change) -> set[str]:
        """The columns of this change that it excuses."""
        if change.table != self.written.table or change.kind not in self._kinds:
            return set()
        if not self._where.matches(change.before or change.row):
            return set()
        if self.written.fields and change.kind == "updated":
            return set(self.written.fields)
        # A row may not be moved out from under the allowance that covers it.
        return set(change.row) if self._where.matches(change.row) else set()


def unexcused(change: Change, allowances: Sequence[Allowed]) -> list[str]:
    """The columns of a change that no allowance covers."""
    names = change.fields or list(change.row)
    for allowed in allowances:
        if free := allowed.frees(change):
            names = [name for name in names if name not in free]
    return names


@dataclass(frozen=True)
class Wanted:
    """One expected change."""

    table: Table
    kind: ChangeKind
    pattern: Pattern

    @classmethod
    def read(cls, table: Table, kind: ChangeKind, written: Row, start: State) -> "Wanted":
        pattern = Pattern(written, table.read, table.require_column)
        if kind == "added":
            return cls(table, kind, pattern)
        if lacking := [column for column in table.key if column not in pattern.exact]:
            raise InputError(f"needs {lacking[0]!r}, the primary key, to say which row is meant")
        row = start.row(table, table.key_of(pattern.exact))
        if row is None:
            raise InputError(f"no {table.name} has this primary key when the case starts")
        if kind == "updated" and pattern.matches(row):
            raise InputError("the row starts with these values, so this is no change")
        if kind == "removed" and not pattern.matches(row):
            raise InputError(f"the row starts with another {pattern.misses(row)[0]}")
        return cls(table, kind, pattern)

    def same_row(self, other: "Wanted") -> bool:
        """Whether both are about one row that exists at the start."""
        if other.table is not self.table or "added" in (self.kind, other.kind):
            return False
        return self.table.key_of(self.pattern.exact) == self.table.key_of(other.pattern.exact)

    def mismatches(self, change: Change) -> list[Mismatch]:
        return [
            Mismatch(name, storable(change.row[name]), self.pattern.expects(name))
            for name in self.pattern.misses(change.row)
        ]

    def concerns(self, change: Change) -> bool:
        if change.table != self.table.name or change.kind != self.kind:
            return False
        return self.kind == "added" or self.table.key_of(self.pattern.exact) == tuple(
            change.key.values()
        )


class RowKey:
    """The expected and allowed changes of one outcome."""

    def __init__(
        self, wanted: list[Wanted], allowed: list[Allowed], linked: Sequence[Linked] = ()
    ) -> None:
        self.linked = linked
        self.wanted = wanted
        self.allowed = allowed
        # Expected rows are found by their exact values, so a long key costs no more per row.
        self._index: dict[tuple[str, str], dict[tuple[str, ...], dict[object, list[int]]]] = {}
        for number, one in enumerate(wanted):
            exact = {n: v for n, v in one.pattern.exact.items() if type(v) in (str, int)}
            shapes = self._index.setdefault((one.table.name, one.kind), {})
            shapes.setdefault(tuple(exact), defaultdict(list))[tuple(exact.values())].append(number)
        groups = sum(len(rows) for shapes in self._index.values() for rows in shapes.values())
        self._has_twins = groups < len(wanted)

    def findings(self, outcome: Outcome) -> list[Finding]:
        changes = outcome.changes
        loose = [unexcused(change, self.allowed) for change in changes]
        # Identical rows can be paired in very many ways, and the plainest is usually right.
        if self._has_twins:
            options = self._options(changes, in_turn=True)
            if sum(map(len, options)) >= len(self.wanted) and not self._graded(
                outcome, loose, options
            ):
                return []
        return self._graded(outcome, loose, self._options(changes))

    def _graded(
        self, outcome: Outcome, loose: list[list[str]], options: list[list[int]]
    ) -> list[Finding]:
        changes = outcome.changes
        partner = _pair(options, loose)
        taken = set(partner.values())
        spare = {i: change for i, change in enumerate(changes) if i not in taken}
        findings = []

        def report(kind: FindingKind, change: Change, message: str, *wrong: Mismatch) -> None:
            call = _last_writer(outcome, change)
            findings.append(
                Finding(kind, change.table, message, call, change=change.kind, mismatches=wrong)
            )

        for number, one in enumerate(self.wanted):
            index = partner.get(number)
            if index is None:
                index = _nearest(one, spare, loose)
                if index is None:
                    article = "an" if one.table.name.startswith(tuple("aeio")) else "a"
                    wish = (
                        f"expected {article} {one.table.name} row to be {one.kind}: {one.pattern}"
                    )
                    findings.append(
                        Finding("missing", one.table.name, wish.removesuffix(": "), change=one.kind)
                    )
                    continue
                change = spare.pop(index)
                wrong = one.mismatches(change)
                told = (f"{m.column} is {show(m.found)}, expected {m.expected}" for m in wrong)
                report("wrong", change, f"{'; '.join(told)}\n{change}", *wrong)
            if one.kind == "updated" and (
                also := [n for n in loose[index] if n not in one.pattern]
            ):
                report("unexpected", changes[index], f"{', '.join(also)} changed: {changes[index]}")
        for index, change in spare.items():
            if loose[index]:
                report("unexpected", change, str(change))
        if findings or not self.linked:
            return findings
        fitting = defaultdict(list)
        for index, numbers in enumerate(options):
            for number in numbers:
                fitting[number].append(index)
        return wrong_links(self.linked, fitting, changes)

    def has_stray_write(self, changes: list[Change]) -> bool:
        """Whether an unfinished trial has already made a change that it could not have needed."""
        loose = [unexcused(change, self.allowed) for change in changes]
        taken = set(_pair(self._options(changes), loose).values())
        for index, change in enumerate(changes):
            mine = [one for one in self.wanted if one.concerns(change)]
            if change.kind == "updated" and mine:  # it may be on its way to the right values
                if any(all(name not in one.pattern for one in mine) for name in loose[index]):
                    return True
            elif loose[index] and index not in taken:
                return True
        return False

    def _options(self, changes: list[Change], in_turn: bool = False) -> list[list[int]]:
        """The expected rows that each change fits. In turn, it tries only the next of its kind."""
        turns: dict[int, Iterator[int]] = {}
        options = []
        for change in changes:
            numbers: list[int] = []
            for alike in self._alike(change):
                numbers += islice(turns.setdefault(alike[0], iter(alike)), 1) if in_turn else alike
            options.append([n for n in numbers if self.wanted[n].pattern.matches(change.row)])
        return options

    def _alike(self, change: Change) -> Iterator[list[int]]:
        """Each group of expected rows whose indexed values the change has."""
        row = change.row
        for columns, rows in self._index.get((change.table, change.kind), {}).items():
            values = tuple([row[column] for column in columns])
            if not any(isinstance(value, dict | list) for value in values) and values in rows:
                yield rows[values]


def _pair(options: list[list[int]], loose: list[list[str]]) -> dict[int, int]:
    """A largest one-to-one matching of expected rows to changes. Changes that nothing
    allows go first, and an augmenting path never drops a change that is matched."""
    partner: dict[int, int] = {}
    for start in sorted(range(len(options)), key=lambda index: not loose[index]):
        _augment(start, options, partner)
    return partner


def _augment(start: int, options: list[list[int]], partner: dict[int, int]) -> None:
    reached: dict[int, tuple[int, int | None]] = {}  # expected row -> (change, the row it leaves)
    queue: deque[tuple[int, int | None]] = deque([(start, None)])
    while queue:
        change, held = queue.popleft()
        for number in options[change]:
            if number in reached:
                continue
            reached[number] = change, held
            if number in partner:
                queue.append((partner[number], number))
                continue
            step: int | None = number
            while step is not None:
                partner[step], step = reached[step]
            return


def _nearest(one: Wanted, spare: dict[int, Change], loose: list[list[str]]) -> int | None:
    """The unmatched change that was most likely an attempt at this expected one."""
    tries = [index for index, change in spare.items() if one.concerns(change)]
    return min(
        (index for index in tries if loose[index] or one.kind == "updated"),
        key=lambda index: len(one.pattern.misses(spare[index].row)),
        default=None,
    )


def _last_writer(outcome: Outcome, change: Change) -> int | None:
    for call in reversed(outcome.calls):
        if any(made.key == change.key and made.table == change.table for made in call.changes):
            return call.number
    return None
