"""Rows of a query, as a table or as CSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain, islice
from typing import Any

from pydantic_core import to_json

from sandbox.core.wording import counted
from sandbox.output.text import inert, table

_MOST_TABLE_ROWS = 1000
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    shown = [list(map(_text, row)) for row in islice(rows, _MOST_TABLE_ROWS + 1)]
    if len(shown) <= _MOST_TABLE_ROWS:
        return [*table(shown, columns), f"({counted(len(shown), 'row')})"]
    more = f"(the first {_MOST_TABLE_ROWS:,} rows; --csv and --json give all)"
    return [*table(shown[:-1], columns), more]


def as_csv_lines(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    for row in chain([columns], rows):
        line = StringIO()
        csv.writer(line, lineterminator="\n").writerow(map(_cell, row))
        yield line.getvalue()


def _text(value: Any) -> str:
    if isinstance(value, list | dict | bool):
        return to_json(value, fallback=str).decode()
    return "" if value is None else str(value)


def _cell(value: Any) -> str:
    """A spreadsheet would run text that starts like a formula, unless a quote comes first."""
    text = inert(_text(value))
    formula = isinstance(value, str) and _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if formula else text
