"""State grading: the rows that changed against the rows that should have."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import islice, product

from sandbox.core.equality import index_key, lookup_keys
from sandbox.core.matchers import ABSENT, Difference, part_at
from sandbox.core.outcome import Outcome
from sandbox.core.pairing import pair
from sandbox.core.patterns import Pattern
from sandbox.core.records import Change, Finding, FindingKind, Key, Mismatch, Row
from sandbox.core.values import shortened, storable
from sandbox.errors import Location, dotted
from sandbox.grading.expected import Allowed, Wanted, unexcused
from sandbox.grading.id_matching import Linked, wrong_links
from sandbox.grading.sentences import MOST_MISMATCHES, Sentences

_MOST_CANDIDATES = 10  # for each value, of the rows that may have been meant for an expected one
Index = dict[tuple[Hashable, ...], list[int]]


class RowKey:
    """The expected and allowed changes of one outcome."""

    def __init__(
        self,
        wanted: list[Wanted],
        allowed: list[Allowed],
        say: Sentences,
        linked: Sequence[Linked] = (),
    ) -> None:
        self.say = say
        self.linked = linked
        self.wanted = wanted
        self.allowed = allowed
        self.keyed = {(one.table.name, one.key): one for one in wanted if one.key}
        self.unkeyed = [one for one in wanted if one.newer_than]
        # Identical expected rows are one group, and groups are found by their exact values. So a
        # long key costs no more for each row.
        alike = defaultdict(list)
        for number, one in enumerate(wanted):
            alike[one.table.name, one.kind, one.pattern.signature].append(number)
        self._groups = list(alike.values())
        self._index: dict[tuple[str, str], dict[tuple[Location, ...], Index]] = {}
        for group, (number, *_) in enumerate(self._groups):
            keys = _index_keys(wanted[number].pattern)
            shapes = self._index.setdefault((wanted[number].table.name, wanted[number].kind), {})
            shapes.setdefault(tuple(keys), {}).setdefault(tuple(keys.values()), []).append(group)

    def findings(self, outcome: Outcome) -> Iterator[Finding]:
        changes = outcome.changes
        # For each change, its columns that no allowance covers.
        uncovered = [unexcused(change, self.allowed) for change in changes]
        options = [self._options(change) for change in changes]
        partner = self._partners(options, uncovered)
        finding = None
        for finding in _Report(outcome, uncovered, partner, self.say).findings(self.wanted):
            yield finding
        if self.linked and not finding:
            yield from self._wrong_links(changes, options, partner)

    def unmatched(self, changes: list[Change]) -> list[Change]:
        """The changes that are neither expected nor allowed as they stand."""
        uncovered = [unexcused(change, self.allowed) for change in changes]
        taken = set(self._partners(list(map(self._options, changes)), uncovered).values())
        return [one for index, one in enumerate(changes) if uncovered[index] and index not in taken]

    def listing(self, first: Change, last: Change) -> Wanted | None:
        """What is expected of the row that the agent changed first and last like this, if any."""
        if listed := self.keyed.get(first.place):
            return listed
        whole = Change(last.table, last.key, first.before, last.after)
        if groups := self._options(whole):
            return self.wanted[self._groups[groups[0]][0]]
        possible = (one for one in self.unkeyed if one.concerns(whole))
        return min(possible, key=lambda one: len(one.pattern.misses(whole.row)), default=None)

    def _options(self, change: Change) -> list[int]:
        """The groups of expected rows that a change fits."""
        row, options = change.row, []
        for paths, groups in self._index.get((change.table, change.kind), {}).items():
            for keys in product(*(lookup_keys(part_at(row, path)) for path in paths)):
                for group in groups.get(keys, ()):
                    one = self.wanted[self._groups[group][0]]
                    if one.concerns(change) and one.pattern.matches(row):
                        options.append(group)
        return options

    def _partners(self, options: list[list[int]], uncovered: list[list[str]]) -> dict[int, int]:
        """The change that meets each expected row. Changes that nothing allows go first."""
        order = sorted(range(len(options)), key=lambda index: not uncovered[index])
        held = pair(options, list(map(len, self._groups)), order)
        return {
            number: index
            for numbers, indexes in zip(self._groups, held, strict=True)
            for number, index in zip(numbers, sorted(indexes), strict=False)
        }

    def _wrong_links(
        self, changes: list[Change], options: list[list[int]], partner: dict[int, int]
    ) -> list[Finding]:
        # Identical rows can be paired in very many ways, and the plainest is usually right.
        plainest = {number: [index] for number, index in partner.items()}
        if not wrong_links(self.linked, plainest, changes, self.say):
            return []
        fitting: list[list[int]] = [[] for _ in self._groups]
        for index, groups in enumerate(options):
            for group in groups:
                fitting[group].append(index)
        by_number = {n: fitting[group] for group, ns in enumerate(self._groups) for n in ns}
        return wrong_links(self.linked, by_number, changes, self.say)


def _index_keys(pattern: Pattern) -> dict[Location, Hashable]:
    """Inside a JSON value, a decimal or a date is found as text, so it is no use as a key."""
    return {
        path: index_key(value)
        for path, value in pattern.literals()
        if (len(path) == 1 and isinstance(value, Hashable)) or type(value) in (str, int, float)
    }


class _Report:
    """Says what is missing, wrong and unexpected, once the changes that fit have been paired."""

    def __init__(
        self, outcome: Outcome, uncovered: list[list[str]], partner: dict[int, int], say: Sentences
    ) -> None:
        self._say = say
        self._outcome, self._changes = outcome, outcome.changes
        self._uncovered, self._partner = uncovered, partner
        self._taken = set(partner.values())
        self._writers: dict[tuple[str, Key], int] = {}
        self._spare: dict[tuple[str, str, Location], dict[Hashable, deque[int]]] = {}

    def findings(self, wanted: list[Wanted]) -> Iterator[Finding]:
        for number, one in enumerate(wanted):
            index = self._partner.get(number)
            if index is None:
                if (index := self._nearest(one)) is None:
                    yield self._missing(one)
                    continue
                self._taken.add(index)
                change = self._changes[index]
                wrong = list(islice(one.pattern.differences(change.row), MOST_MISMATCHES))
                told = self._say.wrong(change, one.pattern, wrong)
                yield self._about("wrong", change, told, *map(_mismatch, wrong))
            elif one.newer_than and (meant := self._nearer_row(one, self._changes[index])):
                change = self._changes[index]
                yield self._about("wrong", change, self._say.wrong_row(change, meant))
            if one.kind == "updated" and (
                also := [name for name in self._uncovered[index] if name not in one.pattern]
            ):
                change = self._changes[index]
                yield self._about("unexpected", change, self._say.unexpected(change, also))
        for index, change in enumerate(self._changes):
            if self._uncovered[index] and index not in self._taken:
                told = self._say.unexpected(change, self._uncovered[index])
                yield self._about("unexpected", change, told)

    def _missing(self, one: Wanted) -> Finding:
        states = self._outcome.before, self._outcome.after
        before, now = (state.row(one.table, one.key) if one.key else None for state in states)
        told = self._say.missing(one, before, now, (one.table.name, one.kind) in self._met)
        return Finding("missing", one.table.name, told, change=one.kind)

    @cached_property
    def _met(self) -> set[tuple[str, str]]:
        """Each table and kind of change of which an expected one was made."""
        paired = (self._changes[index] for index in self._partner.values())
        return {(change.table, change.kind) for change in paired}

    def _about(self, kind: FindingKind, change: Change, message: str, *wrong: Mismatch) -> Finding:
        if not self._writers:
            calls = self._outcome.calls
            self._writers = {one.place: call.number for call in calls for one in call.changes}
        call = self._writers.get(change.place)
        return Finding(kind, change.table, message, call, change=change.kind, mismatches=wrong)

    def _nearer_row(self, one: Wanted, change: Change) -> Row | None:
        """With no key, the row that is meant is the one that had most of the listed values. So no
        other can be rewritten to look like it. Returns its key, unless it is the changed one."""
        assert one.newer_than and change.before
        misses, table = len(one.pattern.misses(change.before)), one.table
        if misses < 2:
            return None
        paired = {self._changes[index].place for index in self._partner.values()}
        for row in self._outcome.after.find(table, {}):
            key = table.key_of(row)
            is_new = (table.name, key) not in paired and not one.newer_than.row(table, key)
            if is_new and 0 < len(one.pattern.misses(row)) < misses:
                return dict(zip(table.key, key, strict=True))
        return None

    def _nearest(self, one: Wanted) -> int | None:
        """The unmatched change that was most likely an attempt at this expected one."""
        keys = {(): None, **_index_keys(one.pattern)}
        tries = {index for path, key in keys.items() for index in self._holding(one, path, key)}
        return min(
            (index for index in sorted(tries) if one.concerns(self._changes[index])),
            key=lambda index: len(one.pattern.misses(self._changes[index].row)),
            default=None,
        )

    def _holding(self, one: Wanted, path: Location, key: Hashable) -> list[int]:
        """The first few unmatched changes with this value at this place. With no path, any."""
        if (by_key := self._spare.get((one.table.name, one.kind, path))) is None:
            by_key = self._spare[one.table.name, one.kind, path] = defaultdict(deque)
            for index, change in enumerate(self._changes):
                if (change.table, change.kind) == (one.table.name, one.kind) and (
                    self._uncovered[index] or one.kind == "updated"
                ):
                    for held in lookup_keys(part_at(change.row, path)) if path else [None]:
                        by_key[held].append(index)
        queue, found = by_key[key], list[int]()
        while queue and len(found) < _MOST_CANDIDATES:
            if (index := queue.popleft()) not in self._taken:
                found.append(index)
        queue.extendleft(reversed(found))
        return found


def _mismatch(difference: Difference) -> Mismatch:
    found = None if difference.found is ABSENT else storable(difference.found)
    return Mismatch(dotted(difference.path), found, shortened(str(difference.expected)))
