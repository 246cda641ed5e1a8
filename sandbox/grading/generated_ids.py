"""Which ids a world generates for new rows. They differ with the order of calls, so they are
never part of an outcome. They are found by making the same calls again, and twice over."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from string import digits
from typing import Any, NamedTuple

from sandbox.core.records import Change, Key
from sandbox.core.state import State
from sandbox.core.table import Table
from sandbox.core.values import jsonable, leaves
from sandbox.grading.generated_values import NUMBER, TIME, moved_with_the_clock
from sandbox.grading.renaming import Renaming, own_keys

Cell = tuple[str, Key, str]  # table, primary key, column
Column = tuple[str, str]  # table, column
IdSource = tuple[str, str, str]  # tool, table, column
_PREFIX = re.compile(r"(?:[A-Za-z]{2,}[_-])+")
_JOINT, _PIECE = re.compile("([_-])"), re.compile(r"[^\W_]+")
_LONG = 8  # a token of this length is in no other column by chance
AFTERWARDS = ""  # in place of a tool's name, for what the world does by itself


class Step(NamedTuple):
    """A call, and what it changed."""

    tool: str
    arguments: Any
    changes: list[Change]


class Pass(NamedTuple):
    """Some calls made in a fresh world. The last step is the world's own."""

    steps: list[Step]
    start: State
    end: State
    issued: Collection[str]  # by ctx.new_id
    began: float  # by the real clock


class Passes(NamedTuple):
    """The same calls, made in three fresh worlds."""

    first: Pass
    again: Pass
    doubled: Pass  # each call was made twice


@dataclass
class GeneratedIds:
    """The ids that the world generated in the first of some passes."""

    numbers: set[Cell] = field(default_factory=set)  # keys that count up
    names: dict[str, str | None] = field(default_factory=dict)  # id -> its prefix; None if random
    sources: set[IdSource] = field(default_factory=set)  # where they came from
    # By table and column, the times and the other words that differ on each pass.
    times: dict[Column, set[str]] = field(default_factory=lambda: defaultdict(set))
    tokens: dict[Column, set[str]] = field(default_factory=lambda: defaultdict(set))

    @classmethod
    def find(cls, passes: Passes) -> "GeneratedIds":
        first, schema = passes.first, passes.first.start.schema
        found = cls(names={id: id.rstrip(digits) for id in first.issued})
        same_keys: list[tuple[IdSource, Step, Change]] = []
        counted: set[IdSource] = set()
        renaming, varying = Renaming(first.start), []
        for step, again, doubled in zip(*(one.steps for one in passes), strict=True):
            sent = set(map(str, leaves(jsonable(step.arguments))))
            counting = _counting_up(step.changes, doubled.changes)
            renaming.compare_changes(step.changes, again.changes)
            for change, rerun in renaming.paired(step.changes, again.changes):
                table, own = schema[change.table], own_keys(schema, change)
                for column, value in change.row.items():
                    source = step.tool, table.name, column
                    if value != rerun.row.get(column):
                        if column in own:
                            found._add(source, change, prefix=None)
                        else:
                            varying.append(((table.name, column), value, rerun.row[column], sent))
                    elif column in own and value in found.names:
                        found.sources.add(source)
                    elif column in own:
                        same_keys.append((source, step, change))
                        if (table.name, column, _series(value)) in counting or (
                            str(value) not in sent and _is_next(table, column, value, first)
                        ):
                            counted.add(source)
        for source, step, change in same_keys:
            if source in counted and not was_chosen(step.arguments, change, source[2]):
                found._add(source, change, str(change.row[source[2]]).rstrip(digits))
        for cell in varying:
            found._add_words(*cell, first)
        return found

    def _add_words(
        self, column: Column, value: Any, again: Any, sent: set[str], first: Pass
    ) -> None:
        renaming = Renaming(first.start)
        renaming.compare(column[1], jsonable(value), jsonable(again))
        for pair in renaming.pairs:
            if pair[0] in self.names:
                continue
            old, new = pair if TIME.fullmatch(pair[0]) else _without_shared_words(*pair, sent)
            if old in self.names:
                continue
            if moved_with_the_clock(old, new, first.began):
                self.times[column].add(old)
                continue
            prefix = _PREFIX.match(old)
            token = old[prefix.end() :] if prefix and new.startswith(prefix[0]) else old
            if len(token) >= _LONG and not NUMBER.fullmatch(token):
                self.names[token] = None
            else:
                self.tokens[column].add(token)

    def _add(self, source: IdSource, change: Change, prefix: str | None) -> None:
        self.sources.add(source)
        # Bare digits are not looked for in other columns, where they could as well be an amount.
        if (text := str(change.row[source[2]])).isdigit():
            self.numbers.add((change.table, tuple(change.key.values()), source[2]))
        else:
            self.names[text] = prefix


def _without_shared_words(old: str, new: str, sent: set[str]) -> tuple[str, str]:
    """As `report` in 3f2a_report. Other shared pieces may be a clock's, as in a UUID."""
    given = {word.casefold() for text in sent for word in _PIECE.findall(text)}

    def is_fixed(one: str, other: str) -> bool:
        return one == other and (one.casefold() in given or (one.isalpha() and len(one) > 2))

    ours, theirs = _JOINT.split(old), _JOINT.split(new)
    while min(len(ours), len(theirs)) > 2 and is_fixed(ours[0], theirs[0]):
        del ours[:2], theirs[:2]
    while min(len(ours), len(theirs)) > 2 and is_fixed(ours[-1], theirs[-1]):
        del ours[-2:], theirs[-2:]
    return "".join(ours), "".join(theirs)


def was_chosen(arguments: Any, change: Change, column: str) -> bool:
    """Whether the caller named this key, of a tool that could also have generated one."""
    named = arguments if isinstance(arguments, dict) else {}
    given = named.get(column), named.get(f"{change.table}_{column}")
    return jsonable(change.row[column]) in jsonable(given)


def _is_next(table: Table, column: str, value: Any, made: Pass) -> bool:
    """Whether this is the number that the database gives to a row that has none."""
    automatic = table.columns[column] is table.core.autoincrement_column
    optional = not table.fields[column].is_required()
    follows = (value == 1 or state.row(table, (value - 1,)) for state in (made.start, made.end))
    return automatic and optional and any(follows)


def _counting_up(once: list[Change], twice: list[Change]) -> set[tuple[str, str, Any]]:
    """The series in which the very same call, made twice, numbered twice as many rows: then the
    number says when the call was made, and nothing about what was asked for."""

    def numbered(changes: list[Change]) -> Counter[tuple[str, str, Any]]:
        added = (change for change in changes if change.kind == "added")
        keys = {(one.table, column, value) for one in added for column, value in one.key.items()}
        return Counter((table, column, _series(value)) for table, column, value in keys)

    doubled = numbered(twice)
    return {one for one, count in numbered(once).items() if one[2] and doubled[one] == 2 * count}


def _series(value: Any) -> Any:
    """What numbered keys of one kind share. None if the key has no number."""
    if isinstance(value, str):
        return (value.rstrip(digits),) if value.rstrip(digits) != value else None
    return type(value) is int or None
