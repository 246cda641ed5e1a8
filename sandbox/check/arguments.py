"""What kind of thing each argument is, and the wrong values that lie nearest to it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import Any, Literal

from sandbox.check.free_text import is_address
from sandbox.check.script import Step, Steps, name_at, places, text_seen
from sandbox.check.tool_schemas import choices_of, schemas_at
from sandbox.core.argument_names import RETRY_KEY
from sandbox.core.outcome import Outcome
from sandbox.core.phrases import normalised, says
from sandbox.core.records import Call
from sandbox.core.table import Table
from sandbox.core.values import jsonable, leaves
from sandbox.core.wording import words_of
from sandbox.errors import InputError, Location
from sandbox.grading.renaming import tables_meant

ArgumentKind = Literal["choice", "id", "address", "amount", "date", "empty", "quotation", "own"]

# A number, perhaps with a currency or unit: 130, 1,300.50 USD, $5.
AMOUNT = re.compile(r"([^\w\s-]?|[A-Z]{3} )(-?\d+(?:,\d{3})*(?:\.\d+)?)( [A-Za-z]{1,3}|%)?")
DATE = re.compile(r"\d{4}-\d\d-\d\d(?=$|[T ]\d)")
_TIME = re.compile(r"\d\d?:\d\d(:\d\d)?")
_NUMBER = re.compile(r"\b\d+(\.\d+)?\b")
_CODE = re.compile(r"\S*[\d@/]\S*")
_NAME = re.compile(r"[^\W\d][\w'-]*( [^\W\d][\w'-]*){0,3}")
_MOST_CHOICES = 6


class Arguments:
    """Reads the arguments of one case's calls against that case's world."""

    def __init__(self, reference: Outcome, steps: Steps) -> None:
        self._world = world = reference.world
        self._start, self._state = reference.before, reference.after
        self._task = reference.task
        self._values = cache(self._sorted_values)
        self._columns, self._holds = cache(self._find_column), cache(self._is_held)
        self.own: set[str] = set()  # text that the reference made up: prose and retry keys
        # All that the agent has been told: the tools, the task and the results of its reads.
        self.heard = normalised(str([tool.spec() for tool in world.toolbox.values()]))
        self.heard += f" {normalised(reference.task)}"
        self.heard_words = _words(self.heard)
        for step in steps:
            for place, value in places(step.arguments):
                if self.kind_of(step, place, value) == "own":
                    self.own.add(value)
            if step.origin and not step.wrote:  # a write's result repeats its arguments
                told = normalised(text_seen("", [step.origin]))
                self.heard += f" {told}"
                self.heard_words |= _words(told)

    def kind_of(self, step: Step, place: Location, value: Any) -> ArgumentKind:
        name = name_at(place)
        if value is None or value == "":
            return "empty"
        if isinstance(value, bool) or self.choices(step.tool, place):
            return "choice"
        if isinstance(value, str) and RETRY_KEY.search(name):
            return "own"
        if isinstance(value, str) and self._is_address(step, place, value):
            return "address"
        if isinstance(value, str) and value in self.own:
            return "own"
        if self.column_of(step.tool, name, value):
            return "id"
        if not isinstance(value, str) or AMOUNT.fullmatch(value):
            return "amount"
        if DATE.match(value):
            return "date"
        heard = bool(normalised(value)) and says(self.heard, value)
        if _TIME.fullmatch(value) or (heard and _is_label(value)):
            return "id"
        if any(f"{mark}{value}{mark}" in self._task for mark in "\"'`"):
            return "id"  # the task dictates it to the letter
        return "quotation" if heard else "own"

    def wrong_values(self, step: Step, place: Location, value: Any) -> Iterator[tuple[str, Any]]:
        """Each kind of damage to this value, with what it becomes."""
        match self.kind_of(step, place, value):
            case "choice":
                choices = self.choices(step.tool, place) or [True, False]
                others = [choice for choice in choices if choice != value]
                yield from (("choice", other) for other in others[:_MOST_CHOICES])
            case "id" | "address" as kind:
                others = self.neighbours(step.tool, name_at(place), value) or [_misspelt(value)]
                yield from ((kind, other) for other in others)
            case "amount":
                yield from (("unit", rescaled(value, units=units)) for units in (1, -1))
                yield from (("scale", rescaled(value, times=times)) for times in (2, 100))
            case "date":
                with suppress(ValueError, OverflowError):
                    day = date.fromisoformat(value[:10])
                    yield from (("unit", f"{day + timedelta(n)}{value[10:]}") for n in (1, -1))
            case "empty" if value == "" and is_address(value, [words_of(*place)], heard=False):
                yield "address", "2"  # as in a second line that should stay empty
            case "empty":
                yield from (("id", id) for id in self.examples(step.tool, name_at(place)))
            case "quotation":
                yield "words", "something else"
            case "own" if _is_name(value) and not RETRY_KEY.search(name_at(place)):
                yield "words", "other"
            case "own" if " " in value and step.origin and not is_stored(value, step.origin):
                for found in islice(_NUMBER.finditer(value), _MOST_CHOICES):
                    moved = rescaled(found[0], units=1)
                    yield "unit", value[: found.start()] + moved + value[found.end() :]

    def choices(self, tool: str, place: Location) -> list[Any]:
        known = self._world.toolbox.get(tool)
        return choices_of(schemas_at(known, place)) if known else []

    def column_of(self, tool: str, name: str, value: Any) -> tuple[Table, str] | None:
        """The column in which this value picks out a row."""
        return self._columns(tool, name, value) if type(value) in (str, int) else None

    def neighbours(self, tool: str, name: str, value: Any) -> list[Any]:
        """The values on either side of it in its column."""
        if (column := self.column_of(tool, name, value)) is None:
            return []
        values = self._values(*column)
        at = values.index(value) if value in values else 0
        return [other for other in values[max(at - 1, 0) : at + 2] if other != value]

    def examples(self, tool: str, name: str) -> list[Any]:
        """Ids that an argument of this name could hold: the first and the last."""
        schema = self._world.schema
        for table in map(schema.__getitem__, tables_meant(schema, tool, name)):
            if len(table.key) == 1 and (values := self._values(table, table.key[0])):
                return list(dict.fromkeys([values[0], values[-1]]))
        return []

    def _is_address(self, step: Step, place: Location, text: str) -> bool:
        if DATE.match(text) or (AMOUNT.fullmatch(text) and not text.isdigit()):
            return False
        names = [words_of(*place)]
        for change in step.origin.changes if step.origin else ():
            written = {name: change.row[name] for name in change.fields or change.after or ()}
            names += [words_of(*at) for at, held in places(written) if held == text]
        words = _words(normalised(text))
        known = bool(words) and words <= self.heard_words
        # A name or an address is often put together from the fields of a row.
        return is_address(text, names, known and (text.istitle() or says(self.heard, text)))

    def _sorted_values(self, table: Table, column: str) -> list[Any]:
        """A JSON column may hold values of every type. Only text and numbers pick out a row."""
        held = (jsonable(row[column]) for row in self._state.find(table, {}))
        scalars = {value for value in held if isinstance(value, str | int | float)}
        return sorted(scalars, key=lambda value: (isinstance(value, str), value))

    def _find_column(self, tool: str, name: str, value: str | int) -> tuple[Table, str] | None:
        schema = self._world.schema
        meant = [schema[table] for table in tables_meant(schema, tool, name)]
        meant = [table for table in meant if table.key]
        columns = [(table, table.key[0]) for table in meant]
        if isinstance(value, str) and not AMOUNT.fullmatch(value):
            tables = schema.tables.values()
            columns += [(table, table.key[0]) for table in tables if len(table.key) == 1]
            if _is_label(value) and not DATE.match(value):
                columns += [(table, column) for table in tables for column in table.columns]
        for rank, (table, column) in enumerate(columns):
            # What a call merely stored is no reason to take its text for an id.
            if self._holds(table, column, value, rank < len(meant) or column in table.key):
                return table, column
        return None

    def _is_held(self, table: Table, column: str, value: str | int, at_the_end: bool) -> bool:
        try:
            typed = table.read(column, value)
            state = self._state if at_the_end else self._start
            return jsonable(typed) == value and bool(state.find(table, {column: typed}))
        except InputError:
            return False


def rescaled(amount: Any, times: Any = 1, units: int = 0) -> Any:
    """An amount multiplied, then moved by units of its last digit, and written the same way."""
    found = AMOUNT.fullmatch(amount) if isinstance(amount, str) else None
    number = Decimal(found[2].replace(",", "") if found else str(amount))
    unit = Decimal(1).scaleb(min(int(number.as_tuple().exponent), 0))
    moved = (int(number / unit * times) + units) * unit
    return f"{found[1]}{moved:f}{found[3] or ''}" if found else type(amount)(moved)


def reworded(text: str) -> str:
    """Other text to the same effect. A single word keeps its length, and a UUID stays one."""
    if " " in text:
        return f"{text} Thank you."
    return ("b" if text.startswith("a") else "a") + text[1:]


def _is_label(text: str) -> bool:
    """A code, one word or a proper name. Unlike prose, it cannot be put in other words."""
    named = _NAME.fullmatch(text) and (" " not in text or text.istitle())
    return bool(named or _CODE.fullmatch(text))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _is_name(text: str) -> bool:
    return text.replace(" ", "").isalpha() and (" " not in text or text.istitle())


def is_stored(text: str, call: Call) -> bool:
    """Prose is kept as it is. Text that is not, such as a SQL statement, says what to do."""
    cells = leaves([change.row for change in call.changes])
    opening = normalised(text)[:40]
    return any(opening in normalised(cell) for cell in cells if isinstance(cell, str))


def _misspelt(value: Any) -> Any:
    if not isinstance(value, str):
        return value + 1
    moved = re.sub(r"\d(?=\D*$)", lambda digit: str((int(digit[0]) + 1) % 10), value)
    return moved if moved != value else f"x{value}"
