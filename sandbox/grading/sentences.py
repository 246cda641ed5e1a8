"""The words of a finding about a row. The first line says what is wrong, and others give detail."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from sandbox.core.conditions import is_condition
from sandbox.core.descriptions import Descriptions, is_empty, plain, words
from sandbox.core.matchers import ABSENT, Condition, Difference, Matcher, Value, part_at
from sandbox.core.patterns import Pattern
from sandbox.core.records import Change, Row
from sandbox.core.values import same, shortened, show, show_apart
from sandbox.errors import Location, dotted
from sandbox.files.document import settle_types
from sandbox.grading.expected import Wanted
from sandbox.grading.histories import Move

MOST_MISMATCHES = 20  # of one row
_MOST_ON_THE_FIRST_LINE = 3
_VERBS = {
    "equals": "be",
    "not": "not be",
    "one_of": "be one of",
    "at_least": "be at least",
    "at_most": "be at most",
    "any_order": "hold, in any order,",
    "contains": "contain",
    "matches": "match",
}
_AMOUNT = re.compile(r"be -?[\d,.]+ [A-Z]{3}")


class Sentences:
    """For the rows of one world."""

    def __init__(self, described: Descriptions) -> None:
        self._described = described

    def missing(self, one: Wanted, before: Row | None, now: Row | None, another: bool) -> str:
        """`before` and `now` are of the row that is meant, if its key is known. It is `another`
        if some row of the table did change as it should."""
        table, verb = one.table.name, "changed" if one.kind == "updated" else one.kind
        if one.key is None:
            name = self._described.name(table, {}, {})
            article = "Another" if another else "An" if name.startswith(tuple("aeio")) else "A"
            return _with(f"{article} {name} should have been {verb}, but was not", self._asked(one))
        key = dict(zip(one.table.key, one.key, strict=True))
        name = self._described.name(table, now or before or key, key)
        if one.kind == "removed" and now:
            return f"The {name} should have been removed, but is still there."
        if now and (wrong := list(one.pattern.differences(now))):
            return self._differences(name, table, one.pattern, wrong, before, now)
        outcome = "the agent did not do so" if now or one.kind == "removed" else "it is gone"
        return _with(f"The {name} should have been {verb}, but {outcome}", self._asked(one))

    def wrong(self, change: Change, pattern: Pattern, wrong: Sequence[Difference]) -> str:
        # The id of a new row means nothing to a reader, so it is left to the detail.
        is_new = change.kind == "added"
        name = self._described.name(change.table, {}, {}) if is_new else self._name(change)
        told = self._differences(name, change.table, pattern, wrong, change.before, change.row)
        return f"{told}\n{self._detail(change)}"

    def wrong_row(self, change: Change, meant: Row) -> str:
        verb = "changed" if change.kind == "updated" else change.kind
        name = self._described.name(change.table, meant, meant)
        told = f"The {name} should have been {verb}, but the {self._name(change)} was instead."
        return f"{told}\n{self._detail(change)}"

    def wrong_link(self, change: Change, columns: Sequence[str], fault: str) -> str:
        held = self._holding(change, columns)
        told = f"The {self._name(change)} has {held}, which {fault} than the reference calls do."
        return f"{told}\n{self._detail(change)}"

    def unexpected(self, change: Change, columns: Sequence[str], remark: str = "") -> str:
        """Of an update, `columns` are those that should not have changed."""
        name, remarks = self._name(change), [remark] if remark else []
        if change.kind != "updated":
            summary = self._described.summary(change, also=change.row)
            told = _with(f"The {name} was {change.kind}, but should not have been", summary)
            return " ".join([told, *remarks])
        sentences: list[str] = []
        for column in columns:
            label, old, new = self._described.move(change, column)
            subject = f"Its {label}" if sentences else f"The {label} of the {name}"
            sentences.append(f"{subject} should have stayed {old}, but was changed to {new}.")
        detail = [self._detail(change)] if len(columns) < len(change.fields) else []
        return "\n".join([_paragraph(sentences, *remarks), *detail])

    def overshoot(self, step: Move, path: Location, remark: str) -> str:
        change = step.change
        if path[1:]:
            label, old, new = dotted(path), show(step.old), show(step.new)
        else:
            label, old, new = self._described.move(change, str(path[0]))
        told = f"The {label} of the {self._name(change)} went from {old} to {new}"
        return f"{told}, which is not on the way to the right value. {remark}".strip()

    def withdrawn(self, change: Change, path: Location, value: Any, remark: str) -> str:
        told = f"The agent added {show(value)} to the {self._name(change)}, in {dotted(path)}"
        return f"{told}, which the case does not list. {remark}"

    def overruling(self, change: Change) -> str:
        told = f"The agent undid another person's change to the {self._name(change)}"
        return _with(told, self._described.summary(change))

    def _name(self, change: Change) -> str:
        return self._described.name(change.table, change.before or change.row, change.key)

    def _detail(self, change: Change) -> str:
        """All of the change, with the table's own name."""
        if change.kind == "updated":
            return f"The {change.table} row changed: {self._described.summary(change)}."
        filled = [column for column, value in change.row.items() if not is_empty(value)]
        held = self._holding(change, filled) or "no values"
        return f"The {change.table} row that was {change.kind} has {held}."

    def _holding(self, change: Change, columns: Sequence[str]) -> str:
        label, value, table = self._described.label, self._described.value, change.table
        return ", ".join(f"{label(table, n)} {value(table, n, change.row)}" for n in columns)

    def _asked(self, one: Wanted) -> str:
        """Every column that the key lists, in the world's words where it has some."""
        table, matchers = one.table.name, one.pattern.matchers
        values = {name: it.value for name, it in matchers.items() if isinstance(it, Value)}
        parts, shown = self._described.details(table, values)
        for name in matchers:
            is_free = one.pattern.conditions.get(name) == ()
            if name in shown or is_free or (one.key and name in one.table.key):
                continue
            if name in values:
                value = self._described.value(table, name, values)
                parts.append(f"{self._described.label(table, name)} {value}")
            else:
                parts.append(f"{words(name)} {one.pattern.expects(name)}")
        return ", ".join(parts)

    def _differences(
        self,
        name: str,
        table: str,
        pattern: Pattern,
        wrong: Sequence[Difference],
        before: Row | None,
        row: Row,
    ) -> str:
        sentences: list[str] = []
        for difference in wrong[:MOST_MISMATCHES]:
            path, found, expected, _ = difference
            label, wish, held = self._sides(table, pattern, difference, row)
            is_text = isinstance(expected, Value) and isinstance(expected.value, str)
            is_status = label in ("status", "state") and is_text and isinstance(found, str)
            if sentences:
                subject = f"Its {label}"
            elif is_status or (label == "amount" and _AMOUNT.fullmatch(wish)):
                subject = f"The {name}"
            else:
                subject = f"The {label} of the {name}"
            still = "still " if before and same(part_at(before, path), found) else ""
            sentences.append(f"{subject} should {wish}, but is {still}{held}{_hint(difference)}.")
        return _paragraph(sentences)

    def _sides(
        self, table: str, pattern: Pattern, difference: Difference, row: Row
    ) -> tuple[str, str, str]:
        """The place, what it should do, and what it holds. Inside JSON, all three are exact."""
        path, found, expected, _ = difference
        column, inside = str(path[0]), len(path) > 1
        label = dotted(path) if inside else words(column)
        held = "absent" if found is ABSENT else show(found)
        if not isinstance(expected, Value):
            exact = inside or isinstance(found, str)
            return label, _wish(expected), held if exact else plain(found)
        wanted, texts = expected.value, isinstance(found, str) + isinstance(expected.value, str)
        if inside or (texts == 1 and found is not None and wanted is not None):
            wish, held = show_apart(wanted, found) if texts == 2 else (str(expected), held)
            return label, f"be {wish}", held
        right = row | pattern.exact | {column: wanted}
        wish, held = self._described.apart(table, column, right, row)
        return self._described.label(table, column), f"be {wish}", held


def _wish(expected: Matcher) -> str:
    if isinstance(expected, Condition) and expected.written:
        return _condition(expected.written)
    return f"be {shortened(str(expected))}"


def _condition(written: Mapping[str, Any]) -> str:
    """As in `be at least 5 and at most 10`."""
    phrases: list[str] = []
    for word, operand in written.items():
        if word == "within":
            continue
        if word == "not" and is_condition(operand):
            inner = _condition(operand)
            phrases.append(f"not {inner}" if len(operand) == 1 else f"not ({inner})")
            continue
        operand, verb = settle_types(operand), _VERBS[word]
        if word == "equals" and "within" in written:
            verb = f"be within {plain(settle_types(written['within']))} of"
        if phrases and phrases[-1].startswith("be "):
            verb = verb.removeprefix("be ") if word.startswith("at_") else verb
        is_bound = word.startswith("at_") or operand is None
        phrases.append(f"{verb} {plain(operand) if is_bound else show(operand)}")
    return " and ".join(phrases)


def _hint(difference: Difference) -> str:
    """For a difference that the eye may miss."""
    found, wanted = difference.found, getattr(difference.expected, "value", None)
    if isinstance(found, str) and isinstance(wanted, str):
        if found.casefold() == wanted.casefold():
            return ", which differs in letter case"
        if "".join(found.split()) == "".join(wanted.split()):
            return ", which differs in spacing"
    return ""


def _paragraph(sentences: list[str], *remarks: str) -> str:
    first, rest = sentences[:_MOST_ON_THE_FIRST_LINE], sentences[_MOST_ON_THE_FIRST_LINE:]
    return "\n".join([" ".join([*first, *remarks]), *rest])


def _with(statement: str, detail: str) -> str:
    return f"{statement}: {detail}." if detail else f"{statement}."
