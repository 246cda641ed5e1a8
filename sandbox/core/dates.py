"""One spelling for each date in a text."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import product

from sandbox.core.currencies import NAMES, SIGNS
from sandbox.files.spellings import MONTHS

_NUMBER_OF = {name[:3]: number for number, name in enumerate(MONTHS, 1)}
_MONTH = rf"(?:{'|'.join([*MONTHS, *_NUMBER_OF])}|sept)\b"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:19|20)\d\d"
_NAMED = rf"(?:(?:{'|'.join(_NUMBER_OF)}|sept)(?<!may)\.|{_MONTH})"  # a stop may end a sentence
_START = rf"(?=[\dadfjmnos])(?<![\w:/{SIGNS}])(?<!\d[.,])(?<![a-z]-)"
_CURRENCY = "|".join(NAMES.values()).replace(" ", "[ ]")
_TIME = r"\d\d?(?::\d\d|[ ]?[ap]\.?m\b)"
_LED_IN = r"(?:(?<=\b(?:on|by|to)[ ])|(?<=\bthe[ ])|(?<=\bfrom[ ])|(?<=\b(?:until|since)[ ]))"
_DATE = re.compile(
    rf"""{_START}(?:
        (?P<iso>{_YEAR}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?|{_YEAR}\u5e74\d\d?\u6708\d\d?\u65e5)
        |(?P<digits>\d\d?(?P<sign>[-/.])\d\d?(?P=sign){_YEAR}|\d\d?/\d\d?/\d\d)
        # The 2 of "Quantity: 2 March 16" is no day.
        |(?:{_LED_IN}|(?!\d+[ ]{_MONTH}[ ](?!{_TIME}){_DAY}\b))
            (?P<words>{_DAY}(?:[ ]of[ ]|[ ]|-|\.[ ](?={_MONTH}[ ]{_YEAR}))?{_MONTH}
                |{_NAMED}[ ](?:the[ ])?{_DAY}(?![ ](?:{_CURRENCY})\b(?![ ]?\d)))
            (?:(?:\.?,?[ ]'?|-|[ ]of[ ]|[ ]\((?={_YEAR}\)))
                (?P<year>{_YEAR}|(?:(?<=')|(?<=-[a-z]{{3}}-))\d\d))?
    )(?:(?P<timed>(?:t|,?[ ]at[ ]|,?[ ])(?={_TIME}))|(?![\da-z%]|[.,:/]\d))""",
    re.VERBOSE | re.IGNORECASE,
)
_TO = r"(?:[ ]?-[ ]?|[ ](?:to|through|until|and)[ ])"
_RANGE_END = rf"(?:,?[ ](?P<year>{_YEAR}))?(?![\w%]|[-.,:/]\d)"
# Where the month is named once, only a close hyphen or a year shows that both numbers are days.
_RANGES = [
    re.compile(rf"{_START}{pattern}{_RANGE_END}", re.IGNORECASE)
    for pattern in (
        rf"(?P<month>{_NAMED}) (?P<day>{_DAY})(?:-|{_TO}(?={_NAMED} |{_DAY},? {_YEAR}))"
        rf"(?:(?P<last_month>{_NAMED}) )?(?!{_TIME})(?P<last_day>{_DAY})",
        rf"(?P<day>{_DAY})(?:-| (?P<month>{_MONTH}){_TO})(?P<last_day>{_DAY})"
        rf" (?P<last_month>{_MONTH})",
    )
]
_TIME_FIRST = re.compile(
    rf"(?i)(?<![\w:.])({_TIME}(?: ?[ap]\.?m\b)?)\.? on (?:[a-z]+day,? )?(\d+ {_MONTH} {_YEAR})"
)
_LEAP_YEAR = 2000

Day = tuple[int, int, str]  # a month, a day, and as much of the year as is written


def with_plain_dates(text: str, phrase: str, guess: bool = False) -> list[tuple[str, str]]:
    """The text and the phrase with each date as `16 march 2026`, or nothing if the phrase has none.

    A date without a year is taken to be in the phrase's. One that can be read in two ways, such as
    3/4/2026, is left as it is, and `guess` gives the readings of those instead.
    """
    dates = _DATE.finditer(_with_whole_ranges(phrase))
    years = [year for found in dates for *_, year in _readings(found)]
    if not years:
        return []
    year = max(years)
    sure = _respelt(text, year, None), _respelt(phrase, year, None)
    if not guess:
        return [sure]
    texts, phrases = ({_respelt(one, year, 0), _respelt(one, year, 1)} for one in (text, phrase))
    return [pair for pair in product(texts, phrases) if pair != sure]


@lru_cache(maxsize=32)
def _respelt(text: str, usual_year: str, choice: int | None) -> str:
    def plainest(found: re.Match[str]) -> str:
        readings = _readings(found)
        if not readings or (len(readings) > 1 and choice is None):
            return found[0]
        month, day, year = readings[-1 if choice else 0]
        # The century is often left out, so it does not count. Without a year, `2 may` is no date.
        year = (year or usual_year)[-2:] if usual_year else "00"
        return f"{day} {MONTHS[month - 1]} 20{year}{' ' if found['timed'] else ''}"

    return _TIME_FIRST.sub(r"on \2 \1", _DATE.sub(plainest, _with_whole_ranges(text)))


def _with_whole_ranges(text: str) -> str:
    """`March 16-18, 2026` as `March 16 2026 to March 18 2026`."""

    def whole(found: re.Match[str]) -> str:
        names = found["month"] or found["last_month"], found["last_month"] or found["month"]
        months = [_NUMBER_OF[name[:3].lower()] for name in names]
        first, last = (int(re.sub(r"\D", "", found[one])) for one in ("day", "last_day"))
        if "may" in names or (months[0] == months[1] and first >= last):
            return found[0]
        year = found["year"] or ""
        earlier = year and str(int(year) - (months[0] > months[1]))
        ends = f"{names[0]} {first} {earlier}", f"{names[1]} {last} {year}"
        return " to ".join(map(str.strip, ends))

    for pattern in _RANGES:
        text = pattern.sub(whole, text)
    return text


def _readings(found: re.Match[str]) -> list[Day]:
    numbers = re.findall(r"\d+", found["iso"] or found["digits"] or found["words"])
    if found["iso"]:
        options = [(int(numbers[1]), int(numbers[2]), numbers[0])]
    elif found["digits"]:
        first, second, year = int(numbers[0]), int(numbers[1]), numbers[2]
        options = [(second, first, year), (first, second, year)][: 1 if found["sign"] == "." else 2]
    elif re.fullmatch(r"\d+[a-z]* may|may \d+", found["words"]) and not found["year"]:
        options = []  # as in "2 may fail"
    else:
        name = re.findall(_MONTH, found["words"].lower())[0]
        options = [(_NUMBER_OF[name[:3]], int(numbers[0]), found["year"] or "")]
    return [one for one in dict.fromkeys(options) if _exists(*one[:2])]


def _exists(month: int, day: int) -> bool:
    with suppress(ValueError):
        return bool(date(_LEAP_YEAR, month, day))
    return False
