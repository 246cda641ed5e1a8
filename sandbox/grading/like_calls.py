"""`like_calls`: the changes that reference calls make, as the rows that an agent must leave."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from operator import ne
from typing import Any

from sandbox.core.case import ReferenceCall
from sandbox.core.patterns import Pattern
from sandbox.core.records import Change, Key, net
from sandbox.core.table import Table
from sandbox.core.values import jsonable, leaves
from sandbox.errors import InputError, Location
from sandbox.grading.expected import Allowed, Wanted, unexcused
from sandbox.grading.generated_ids import Cell, GeneratedIds, Passes
from sandbox.grading.generated_values import RANDOM_UUID, TIME, WORD, is_the_real_time
from sandbox.grading.id_matching import ClockReading, Linked, Slot, Symbol, as_text

_WORD_START, _WORD_END = re.compile(r"(?<![^\W_])"), re.compile(r"(?![^\W_])")
_JOINED_TIME = re.compile(r"(?<![^\W_])\d{8}[T_-]?\d{2,11}(?=[_-])")  # as in 1767000000_report
_IDEMPOTENCY = re.compile("idempoten", re.IGNORECASE)
_BOOKKEEPING = re.compile(
    r"(?i)(last_?)?(updated|modified)(_?(at|on|by|date|time))?|((row|lock)_?)?(version|revision)|etag"
)
WrittenCalls = Sequence[tuple[Location, ReferenceCall]]  # each call, and where it is written
MakeCalls = Callable[[WrittenCalls], Passes | None]  # None if they cannot be made yet


class LikeCalls:
    """`wanted` leaves each generated id open; `linked` says which of them must be the same one."""

    def __init__(
        self,
        passes: Passes,
        ignored: set[tuple[str, str]],
        allowed: Sequence[Allowed],
    ) -> None:
        self._passes, self._ignored, self._allowed = passes, ignored, allowed
        self._start, self._end = passes.first.start, passes.first.end
        self._began = passes.first.began
        self._sent = as_text([jsonable(step.arguments) for step in passes.first.steps])
        self._schema = self._end.schema
        self._changes = net(change for step in passes.first.steps for change in step.changes)
        self._ids = GeneratedIds.find(passes)
        self._numbers = self._ids.numbers - self._pinned()
        words = self._ids.names, *self._ids.tokens.values(), *self._ids.times.values()
        self._longest = max((len(word) for kind in words for word in kind), default=0)
        self.wanted: list[Wanted] = []
        self.linked: list[Linked] = []
        self._keys = {str(value) for change in self._changes for value in change.key.values()}
        self._random: dict[tuple[str, Key], set[str]] = defaultdict(set)  # columns with tokens
        retry_keys = {
            value
            for step in passes.first.steps
            for name, value in (step.arguments or {}).items()
            if _IDEMPOTENCY.search(name) and isinstance(value, str)
        }
        for change in self._changes:
            if columns := unexcused(change, allowed):
                table = self._schema[change.table]
                free = [
                    column
                    for column, value in change.row.items()
                    if (table.name, column) in ignored
                    or column == table.version
                    or (change.kind == "added" and _is_retry_key(column, value, retry_keys))
                ]
                self._expect(table, change, columns, free)

    def adds(self, listed: Wanted) -> bool:
        """Whether the calls add a row that is this one, apart from its ignored columns."""
        return listed.kind == "added" and any(
            all((one.table, name) in self._ignored for name in listed.pattern.misses(one.row))
            for one in self._changes
            if listed.concerns(one) and unexcused(one, self._allowed)
        )

    def refuse_hidden_arguments(self) -> None:
        """A salted or encrypted value looks like a random token, and would pass for any other."""
        for step, again in zip(self._passes.first.steps, self._passes.again.steps, strict=True):
            random = {column for change in step.changes for column in self._random[change.place]}
            if not (columns := ", ".join(sorted(random))):
                continue
            held = leaves([jsonable([one.before, one.after]) for one in step.changes])
            rows = "\n".join(map(str, held)).casefold()
            for name, value in (step.arguments or {}).items():
                texts = (leaf.casefold() for leaf in leaves(value) if isinstance(leaf, str))
                chosen = value == again.arguments[name] and not _IDEMPOTENCY.search(name)
                if chosen and not all(text in rows for text in texts):
                    raise InputError(
                        f"the `{name}` of {step.tool} shows in no column, unless in one that is new"
                        f" on each run, so a wrong one could pass. Write `ignore: [{columns}]`, and"
                        f" demand `{name}` with a `called` rule if it matters."
                    )

    def _expect(self, table: Table, change: Change, columns: list[str], free: list[str]) -> None:
        graded = [] if change.kind == "removed" else [c for c in columns if c not in free]
        # An event may have added the row meanwhile, and then its key is not known.
        is_new = change.before and table.key and not self._start.row(table, change.place[1])
        known = [] if change.kind == "added" or is_new else table.key or columns
        exact = {column: change.row[column] for column in known}
        slots = []
        for column in graded:
            if slot := self._slot(table, change, column):
                slots.append(slot)
            else:
                exact[column] = change.row[column]
        pattern = Pattern.of(exact)
        for slot in slots:
            pattern.require(slot.column, slot.fits, slot.shown)
        if change.before and change.after:
            # Any wording will do, but where wording is all the work, some is needed.
            work = [
                c for c in columns if not _BOOKKEEPING.fullmatch(c) and c != table.version
            ] or columns
            for column in free:
                if column == work[0] and set(work).isdisjoint(graded):
                    pattern.require(column, partial(ne, change.before[column]), "(a new value)")
                else:
                    pattern.accept_any(column)
        self.wanted.append(Wanted(table, change.kind, pattern, self._start if is_new else None))
        if slots:
            self.linked.append(Linked(len(self.wanted) - 1, tuple(slots)))

    def _slot(self, table: Table, change: Change, column: str) -> Slot | None:
        if (value := change.row[column]) is None:
            return None
        if number := self._number(table, change.row, column):
            return Slot(column, re.compile(r"(\d+)"), (number,), f"(a new {number[0]}'s id)")
        text, names = as_text(value), self._ids.names
        tokens = self._ids.tokens[table.name, column]
        times, readings = self._ids.times[table.name, column], self._clock_readings(change, text)
        kinds = [kind for kind in (names, tokens, times, readings) if kind]
        longest = max([self._longest, *map(len, readings)])
        parts = _split_at(text, lambda word: any(word in kind for kind in kinds), longest)
        if len(parts) == 1:
            return None
        shape, shown = re.escape(parts[0]), parts[0]
        symbols: list[Symbol | ClockReading] = []
        for word, after in zip(parts[1::2], parts[2::2], strict=True):
            if word in names:
                random, prefix = names[word] is None, names[word] or ""
                shape += rf"(\S{{1,{2 * len(word)}}}?)" if random else rf"({re.escape(prefix)}\d+)"
                shown += f"{prefix}(a new id)"
                symbols.append(word)
                if random and not (word in self._keys or RANDOM_UUID.fullmatch(word)):
                    self._random[change.place].add(f"{table.name}.{column}")
            elif word in times or word in readings:
                shape += rf"({TIME.pattern}|\S+?)"
                shown += f"(a time like {word})"
                symbols.append(ClockReading(word, self._began))
            else:
                shape += r"\S+?"
                shown += "(a random value)"
                self._random[change.place].add(f"{table.name}.{column}")
            shape, shown = shape + re.escape(after), shown + after
        return Slot(column, re.compile(shape), tuple(symbols), shown)

    def _clock_readings(self, change: Change, text: str) -> set[str]:
        """A clock in whole seconds or days shows the same in every pass."""
        words = [*WORD.findall(text), *_JOINED_TIME.findall(text)]
        now = [word for word in words if is_the_real_time(word, self._began)]
        return {
            word for word in now if word not in self._sent and word not in as_text(change.before)
        }

    def _number(self, table: Table, row: dict[str, Any], column: str, hops: int = 0) -> Cell | None:
        """The generated number that this cell holds, followed through foreign keys to its row."""
        if (cell := (table.name, table.key_of(row), column)) in self._numbers:
            return cell
        for link in self._schema.links if hops < len(self._schema.tables) else ():
            if link.child is table and column in link.columns:
                where = {target: row[source] for source, target in link.columns.items()}
                for parent in self._end.find(link.parent, where):
                    if found := self._number(link.parent, parent, link.columns[column], hops + 1):
                        return found
        return None

    def _pinned(self) -> set[Cell]:
        """A column such as `parent_id` with no foreign key may point at a new row, or may not.
        Such numbers stay as they are, because to free them could pass a wrong link."""
        declared = {(link.child.name, c) for link in self._schema.links for c in link.columns}
        numbers, skipped = self._ids.numbers, declared | self._ignored
        generated = {(t, str(key[self._schema[t].key.index(c)])) for t, key, c in numbers}
        suspect = set()
        for change in self._changes:
            key = tuple(change.key.values())
            for column in unexcused(change, self._allowed) if change.after else ():
                if (change.table, key, column) in numbers or (change.table, column) in skipped:
                    continue
                tables = [table for table in self._schema.tables if table in column.lower()]
                if not tables and column.lower().endswith(("id", "ids")):
                    tables = list(self._schema.tables)
                held = list(map(str, leaves(change.row[column])))
                suspect |= {t for t in tables if any((t, value) in generated for value in held)}
        return {cell for cell in numbers if cell[0] in suspect}


def _is_retry_key(column: str, value: Any, sent: set[str]) -> bool:
    """An idempotency key is the agent's to make up."""
    return bool(_IDEMPOTENCY.search(column)) or (isinstance(value, str) and value in sent)


def _split_at(text: str, is_word: Callable[[str], bool], longest: int) -> list[str]:
    """Splits a text so that the words, where they stand whole, are at the odd places."""
    ends = [found.start() for found in _WORD_END.finditer(text)]
    parts, done = [], 0
    for start in (found.start() for found in _WORD_START.finditer(text)):
        reach = ends[bisect_right(ends, start) : bisect_right(ends, start + longest)]
        fitting = (end for end in reversed(reach) if is_word(text[start:end]))
        if start >= done and (end := next(fitting, None)):
            parts += [text[done:start], text[start:end]]
            done = end
    return [*parts, text[done:]]
