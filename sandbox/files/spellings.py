"""Numbers and dates in a column of a table, however they are spelt. Nothing is guessed: a column
is read in each convention, and refused if two of them fit and disagree."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from functools import partial

from sandbox.files.tables import TextTable

Reading = Callable[[str], str | None]  # a cell in the standard spelling, or None if it is not one

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MOMENT = re.compile(
    r"(\w{1,9})([-/.]|\.?,? )(\w{1,9})(?:[-/.]|\.?,? )(\d{1,4})"
    r"(?:(?:T|,? +)(\d\d?):(\d\d)(:\d\d(?:[.,]\d+)?)? ?([AP]M)?"
    r" ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE | re.ASCII,
)
_NUMBERS = {
    point: re.compile(
        rf"([-+]?)(\d*|[1-9]\d{{0,2}}(?:[{groups} '\u2019]\d{{3}})+"
        rf"|[1-9]\d?(?:{groups}\d\d)+{groups}\d{{3}})"  # in lakhs
        rf"(?:[{point}](\d*))?([eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )
    for point, groups in ((".", ","), (",", r"\."))
}
_SIGNS = str.maketrans("\u00a0\u202f\u2009\u2212", "   -")


def numbers(table: TextTable, column: str, whole: bool = False) -> list[str]:
    """Each cell as `-1234.5`. An empty cell stays empty."""
    cells = [row[column] for row in table.rows]
    # Where commas divide the cells, a point is a decimal point. Semicolons hint that it is not.
    plain = r"-?\d+" if whole or table.delimiter == ";" else r"-?\d+(\.\d+)?"
    if all(map(re.compile(plain, re.ASCII).fullmatch, filter(None, cells))):
        return cells
    readings = [partial(_number, point=point, whole=whole) for point in ".,"]
    fix = "Write it like 1234." if whole else "Write it like 1234 or 1.2340."
    return _agreed(table, column, readings, "a whole number" if whole else "a number", fix)


def dates(table: TextTable, column: str) -> list[str]:
    """Each cell as `2026-01-31`, with `T09:30:00` and an offset if it has them."""
    readings = [partial(_moment, day_first=day_first) for day_first in (True, False)]
    return _agreed(table, column, readings, "a date", "Write it like 2026-01-31.")


def _agreed(
    table: TextTable, column: str, readings: Sequence[Reading], what: str, fix: str
) -> list[str]:
    cells = [row[column] for row in table.rows]
    distinct = list(dict.fromkeys(filter(None, cells)))
    tried = [{cell: read(cell) for cell in distinct} for read in readings]
    fitting = [values for values in tried if None not in values.values()]
    if not fitting:
        for cell in distinct:
            if not any(values[cell] for values in tried):
                raise table.refuse(cells.index(cell), column, f"is not {what}. {fix}")
        misfits = (next(cell for cell in distinct if not values[cell]) for values in tried)
        first, second = sorted(map(cells.index, misfits))
        problem = f"is spelt unlike {cells[first]!r} on line {table.lines[first]}. {fix}"
        raise table.refuse(second, column, problem)
    one, other = fitting[0], fitting[-1]
    for cell in distinct:
        if one[cell] != other[cell]:
            problem = f"could be {one[cell]} or {other[cell]}. {fix}"
            raise table.refuse(cells.index(cell), column, problem)
    return [one.get(cell) or "" for cell in cells]


def _number(cell: str, point: str, whole: bool) -> str | None:
    found = _NUMBERS[point].fullmatch(cell.translate(_SIGNS))
    if not found or not (found[2] or found[3]):
        return None
    sign, units, fraction, exponent = found.groups("")
    if exponent and units and not units.isdigit():  # 1.305E+02 has no thousands
        return None
    value = Decimal(f"{sign}{''.join(filter(str.isdigit, units))}.{fraction}{exponent}")
    if not whole:
        return f"{value:f}"
    # A spreadsheet that shows a long number as 1.23E+15 has already lost its digits.
    return None if exponent or fraction.strip("0") else f"{value.to_integral_value():f}"


def _moment(cell: str, day_first: bool) -> str | None:
    if not (found := _MOMENT.fullmatch(cell.replace("\u202f", " "))):
        return None
    first, mark, second, last, hour, minute, seconds, half, zone = found.groups("")
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, last
    elif first.isalpha() or not (second.isalpha() or day_first or mark[0] == "."):
        year, month, day = last, first, second
    else:
        year, month, day = last, second, first
    named = [n for n, name in enumerate(MONTHS, 1) if name.startswith(month.lower())]
    try:
        number = named[0] if named and len(month) > 2 else int(month)
        written = date(int(year), number, int(day.rstrip("stndrh"))).isoformat()
    except ValueError:
        return None
    if len(year) < 4 or (half and int(hour) > 12):
        return None
    if not hour:
        return written
    hours = int(hour) % 12 if half else int(hour)
    if half.upper() == "PM":
        hours += 12
    zone = "Z" if zone.isalpha() else f"{zone}:00" if len(zone) == 3 else zone
    return f"{written}T{hours:02}:{minute}{seconds.replace(',', '.') or ':00'}{zone}"
