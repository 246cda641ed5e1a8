"""Whether the world answers a trace's call as the real system did."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sandbox.core.records import Call, Change
from sandbox.core.state import State
from sandbox.core.values import jsonable, leaves, show, storable
from sandbox.core.wording import some
from sandbox.errors import Outage
from sandbox.grading.generated_values import TIME, WORD, is_plainly_random, label_of
from sandbox.grading.renaming import SHORT, Pair, Renaming, mapped, own_keys, tables_meant
from sandbox.imports.messages import NO_RESULT, as_text, bare
from sandbox.imports.printed import from_printed
from sandbox.imports.rules import comparable

_LONGEST = 2000  # an address that is cut in two would not be masked
_TIMEOUT = re.compile(r"timed?[ _-]?out", re.IGNORECASE)
_ID_LABELS = "id", "ids", "uuid", "key", "token", "ref", "reference", "number"


class Departure(NamedTuple):
    """How a result is unlike the recorded one."""

    text: str
    contradicts: bool  # so what the agent did next rests on something that is not so here


class RecordedResults:
    """Compares one trace's results in order, and learns which of the world's new ids stands for
    which of the real system's. `ignored` names the fields and tools whose results may differ."""

    def __init__(self, start: State, ignored: Collection[str]) -> None:
        self._schema, self._ignored = start.schema, ignored
        self._real = _RealDifferences()
        self.renaming = Renaming(start, steady=self._real)
        self._keys: dict[str, Any] = {}  # of the world's new rows, by their text
        self._taken: set[tuple[str, str]] = set()  # tables, with new keys unlike the real ones

    def arguments(self, recorded: Call) -> Any:
        """With the world's ids in place of the real system's, each of the world's type."""

        def typed(name: str, old: Any, new: Any) -> Any:
            if isinstance(new, dict):
                return dict(zip(new, map(typed, old, old.values(), new.values()), strict=False))
            if isinstance(new, list):
                return [typed(name, *pair) for pair in zip(old, new, strict=True)]
            if old != new:
                return self._keys.get(str(new), new)
            meant = tables_meant(self._schema, recorded.tool, name) if self._taken else []
            for table, key in self._taken:
                if key == str(old) and (len(key) >= SHORT or table in meant):
                    problem = f"its call of {recorded.tool} names the {table} {key}"
                    raise Outage(f"{problem}, which here is the id of another", owner="trace")
            return new

        sent = self.renaming.forward(recorded.arguments, recorded.tool)
        return typed("", recorded.arguments, sent)

    def note_writes(self, calls: Sequence[Call]) -> None:
        """Only an id or a time that the world itself made up may stand for another."""
        for call in calls:
            # A new row's number may be an amount too, by chance.
            sent = {leaf for leaf in leaves(call.arguments) if isinstance(leaf, str)}
            for change in call.changes:
                keys, row = own_keys(self._schema, change), jsonable(change.after) or {}
                for name in change.fields if change.before else row:
                    word = str(row[name])
                    is_link = self._schema[change.table].columns[name].foreign_keys
                    is_id = label_of(name) in _ID_LABELS and not is_link
                    made_up = is_id or TIME.fullmatch(word) or is_plainly_random(word)
                    if (name in keys or made_up) and word not in sent:
                        self._real.generated.add(word)

    def compare(self, recorded: Call, made: Call) -> Departure | None:
        if recorded.error and recorded.error.code == NO_RESULT:
            unknown = "the trace has no result for it"
            if made.error:
                return Departure(f"{unknown}, and here it failed with {made.error}", True)
            if made.changes and made.tool not in self._ignored:
                return Departure(f"{unknown}, so it may never have been made", True)
            return Departure(unknown, False)
        old = _decoded(bare(recorded.error.message if recorded.error else recorded.result))
        new = _decoded(bare(made.result))
        if made.error:
            message = self.renaming.backward(made.error.message)
            if message and any(message in as_text(leaf) for leaf in leaves(old)):
                return None
            text = f"the trace has {show(old, _LONGEST)}, and here it failed with {made.error}"
            # A tool that the world lacks may have done anything before it failed. After a timeout
            # on both sides, the agent had to allow for a write.
            timed_out = made.error.code == "timeout" and _TIMEOUT.search(as_text(old))
            unseen = bool(made.changes and not timed_out) or made.error.code == "unknown_tool"
            return Departure(text, unseen or not recorded.error)
        if recorded.error and _untyped(old) != _untyped(new):
            text = f"it failed in the trace, with {show(old, _LONGEST)}, and worked here"
            return Departure(text, True)
        if made.changes:
            self._learn_keys(old, new, made.changes)
        elif old == new:
            return None
        lone: list[str] = []
        sides = self._shared(_untyped(old), _untyped(new), lone)
        found = self.renaming.compare("", *sides, "result")
        if made.tool in self._ignored or (old in (None, "") and new is None):
            return None
        if found:
            was, now = (show(comparable(one), _LONGEST) for one in (found.old, found.new))
            return Departure(f"{found.place} is {was} in the trace, and {now} here", True)
        names = some(list(dict.fromkeys(lone)), 5)
        return Departure(f"only one of the two results has {names}", False) if lone else None

    def _learn_keys(self, old: Any, new: Any, changes: Sequence[Change]) -> None:
        """A trace has no rows, so a new row's real key is read from the call's result."""
        for name, was, now in _side_by_side("id", old, new):
            for change in changes:
                for key in own_keys(self._schema, change):
                    is_id = name == key or label_of(name) in _ID_LABELS
                    is_other = label_of(name) == "id" and name in change.row and name != key
                    if is_id and not is_other and now == str(jsonable(change.key[key])):
                        real = Change(change.table, change.key | {key: was}, None, change.after)
                        if now in self._real.generated:
                            self._real.keys.add((was, now))
                            self._keys[now] = jsonable(change.key[key])
                            if was != now:
                                self._taken.add((change.table, now))
                            self.renaming.compare_changes([real], [change])

    def _shared(self, old: Any, new: Any, lone: list[str]) -> tuple[Any, Any]:
        """Both values with only the fields that both have, if there are any."""
        if isinstance(old, dict) and isinstance(new, dict) and old.keys() & new.keys():
            names = [name for name in old | new if name not in self._ignored]
            lone += [name for name in names if name not in old or name not in new]
            both = {n: self._shared(old[n], new[n], lone) for n in names if n in old and n in new}
            return {n: pair[0] for n, pair in both.items()}, {n: p[1] for n, p in both.items()}
        if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            pairs = [self._shared(*pair, lone) for pair in zip(old, new, strict=True)]
            return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        return old, new


class _RealDifferences:
    """Holds every pair of words that is a real difference, however much like two ids they look."""

    def __init__(self) -> None:
        self.generated: set[str] = set()  # by the world, in this trial
        self.keys: set[Pair] = set()  # of new rows, as they were and as they are

    def __contains__(self, pair: Any) -> bool:
        is_short = len(pair[1]) < SHORT  # and so may be a quantity, unless it is a known key
        return pair not in self.keys and (is_short or pair[1] not in self.generated)


def _decoded(result: Any) -> Any:
    """A tool's message is text, which a program wrote with `json.dumps` or with `str`."""
    if isinstance(result, str):
        with suppress(ValueError, RecursionError):
            return _decoded(storable(json.loads(result)))
        return {"None": None, "True": True, "False": False}.get(result, from_printed(result))
    return result


def _untyped(value: Any) -> Any:
    """With numbers as text in one spelling, since an id may be a number on one side only."""
    return mapped(comparable(value), lambda _, one: one if isinstance(one, bool) else str(one))


def _side_by_side(name: str, old: Any, new: Any) -> Iterator[tuple[str, str, str]]:
    """Each field's name, with its value in both. Texts of one length go word by word."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() & new.keys():
            yield from _side_by_side(key, old[key], new[key])
    elif isinstance(old, list) and isinstance(new, list):
        for pair in zip(old, new, strict=False):
            yield from _side_by_side(name, *pair)
    elif isinstance(old, str | int) and isinstance(new, str | int):
        ours, theirs = WORD.findall(str(old)), WORD.findall(str(new))
        if len(ours) == len(theirs):
            yield from ((name, *pair) for pair in zip(ours, theirs, strict=True))
