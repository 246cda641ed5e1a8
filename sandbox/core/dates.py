"""One spelling for each date in a text."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import product

from sandbox.core.currencies import SIGNS
from sandbox.files.spellings import MONTHS

_NUMBER_OF = {name[:3]: number for number, name in enumerate(MONTHS, 1)}
_MONTH = rf"(?:{'|'.join([*MONTHS, *_NUMBER_OF])}|sept)\b"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:19|20)\d\d"
_DATE = re.compile(
    rf"""(?=[\dadfjmnos])(?<![\w:/{SIGNS}])(?<!\d[.,])(?<![a-z]-)(?:
        (?P<iso>{_YEAR}(?P<mark>[-/.])\d\d?(?P=mark)\d\d?|{_YEAR}\u5e74\d\d?\u6708\d\d?\u65e5)
        |(?P<digits>\d\d?(?P<sign>[-/.])\d\d?(?P=sign){_YEAR}|\d\d?/\d\d?/\d\d)
        |(?P<words>{_DAY}(?:[ ]of[ ]|\.?[ ]|-)?{_MONTH}|{_MONTH}\.?[ ](?:the[ ])?{_DAY})
            (?:(?:\.?,?[ ]|-)(?P<year>{_YEAR}))?
    )(?:(?P<timed>(?:t|,?[ ]at[ ]|,?[ ])(?=\d\d?(?::\d\d|[ ]?[ap]\.?m\b)))
        |(?![\da-z%]|[.,:/]\d))""",
    re.VERBOSE | re.IGNORECASE,
)
_LEAP_YEAR = 2000

Day = tuple[int, int, str]  # a month, a day, and as much of the year as is written


def with_plain_dates(text: str, phrase: str, guess: bool = False) -> list[tuple[str, str]]:
    """The text and the phrase with each date as `16 march 2026`, or nothing if the phrase has none.

    A date without a year is taken to be in the phrase's. One that can be read in two ways, such as
    3/4/2026, is left as it is, and `guess` gives the readings of those instead.
    """
    years = [year for found in _DATE.finditer(phrase) for *_, year in _readings(found)]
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
        # The century is often left out, so it does not count.
        year = f" 20{(year or usual_year)[-2:]}" if usual_year else ""
        return f"{day} {MONTHS[month - 1]}{year}{' ' if found['timed'] else ''}"

    return _DATE.sub(plainest, text)


def _readings(found: re.Match[str]) -> list[Day]:
    numbers = re.findall(r"\d+", found["iso"] or found["digits"] or found["words"])
    if found["iso"]:
        options = [(int(numbers[1]), int(numbers[2]), numbers[0])]
    elif found["digits"]:
        first, second, year = int(numbers[0]), int(numbers[1]), numbers[2]
        options = [(second, first, year), (first, second, year)][: 1 if found["sign"] == "." else 2]
    elif re.fullmatch(r"\d+ may|may \d+", found["words"]) and not found["year"]:
        options = []  # as in "2 may fail"
    else:
        name = re.findall(_MONTH, found["words"].lower())[0]
        options = [(_NUMBER_OF[name[:3]], int(numbers[0]), found["year"] or "")]
    return [one for one in dict.fromkeys(options) if _exists(*one[:2])]


def _exists(month: int, day: int) -> bool:
    with suppress(ValueError):
        return bool(date(_LEAP_YEAR, month, day))
    return False
