"""One spelling for each amount of money, percentage, period and time of day in a text."""

import re
from decimal import Decimal
from functools import lru_cache

from sandbox.core.currencies import DECIMALS, NAMES, SIGNS

_POWERS = {"hundred": 2, "k": 3, "thousand": 3, "m": 6, "million": 6, "bn": 9, "billion": 9}
_NAMES = "|".join(NAMES.values())
# Other codes count only in capitals, since some are words: ALL, TRY, TOP.
_UNIT = rf"(?:(?i:{_NAMES})|{'|'.join(DECIMALS)})(?![A-Za-z])"
_START = r"(?<![0-9A-Za-z_])(?<!\d[.,':/])(?<![A-Za-z]-)"  # of a number that is in no id
_RESOLUTION = (
    rf"(?<![{SIGNS}])(?i:[2458]k[ -](?:(?:monitor|display|screen|tv|camera|webcam)s?"
    r"|video|resolution|ultra|uhd|hdr|oled)\b)"
)
_SCALED = re.compile(
    rf"(?P<sign>[{SIGNS}] ?|\b[A-Z]{{3}} )?{_START}(?<!\.)"
    rf"(?!{_RESOLUTION})(?P<digits>\d{{1,9}}(?:,\d{{3}})?(?:[.,]\d{{1,6}})?)"
    r"(?P<scale>(?i:k|m| ?bn|(?: (?:hundred|thousand|[mb]illion)){1,2}))\b"
    rf"(?=(?P<unit> ?{_UNIT})?)"
)
_DIGITS = r"\d++(?:[.,']\d++)*+"
_MINUS = r"(?P<minus>(?<![\w)%-])-)?"
_MONEY = re.compile(
    # `$72 CAD` names its currency twice, but `$72 EUR 65` is two amounts.
    rf"{_MINUS}(?<![A-Za-z])(?P<before>{_UNIT}|[A-Z]{{1,2}}\$)(?: ?\$)? ?"
    rf"(?P<digits>-?{_DIGITS})(?![A-Za-z])(?: ?(?P<after>{_UNIT})(?! ?\d))?"
    # In `1001 USD 72.00`, the currency goes with what looks like money.
    rf"|{_START}(?P<bare>{_DIGITS}) ?(?P<unit>{_UNIT})(?!\d| [\d,]++\.\d\d(?! ?{_UNIT}))"
)
_PERCENT = re.compile(r"(?i)(?<=\d) ?(?:%|per ?cent\b|pct\b)")
_LENGTH = (
    r"(?:(?:business|working|calendar)[- ])?(?:second|minute|hour|day|night|week|month|year)s?\b"
)
_PERIOD = re.compile(rf"(?i){_START}\d++[- ]{_LENGTH}")
_RANGE = re.compile(
    rf"(?i){_START}(?:between (\d++) and |(\d++)(?:[- ]to[- ]| - | ?\u2014 ?))(?=\d++[- ]{_LENGTH})"
)
_ONES = "one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_VALUES = {word: n for n, word in enumerate(f"{_ONES}|{_TEENS}".split("|"), 1)}
_VALUES |= {word: 10 * n for n, word in enumerate(_TENS.split("|"), 2)}
_WORDS = rf"(?:{_TENS})(?:[- ](?:{_ONES}))?+|{_TEENS}|{_ONES}"
# Only before a unit, since "one" and "two" are mostly no quantity that a key means.
_COUNT = re.compile(
    rf"(?i)\b(?!one second\b)(?P<larger>(?:hundred|thousand|point)(?: and)?[- ])?"
    rf"(?P<words>{_WORDS})"
    rf"(?=(?:(?:[- ]to[- ]| and |-)(?:{_WORDS}))?[- ](?:{_LENGTH}|per ?cent\b|(?:{_NAMES})\b))"
)
_CENTS = re.compile(
    rf"(?i)(?<![\w.,])(\d++) ({_NAMES}),? (?:and )?(\d\d?|{_WORDS}) (?:cents?|pence)\b"
)
_TIME = re.compile(
    r"(?i)(?<![\w:.,+])(?P<hour>[01]?\d)(?P<minutes>(?::[0-5]\d){0,2})"
    r"(?: ?(?P<half>[ap])(?:m\b|\.m\b\.?))?(?!\d)"
)


@lru_cache(maxsize=32)
def scaled(text: str) -> str:
    """`$1.2k` as `$1200`."""
    return _SCALED.sub(_in_full, text)


@lru_cache(maxsize=32)
def one_spelling(text: str) -> str:
    """`$72` as `72 USD`, `15 percent` as `15%`, `9am` as `9:00`, `30-day` as `30 days`, and
    `five to seven days` as `5-7 days`."""
    text = _RANGE.sub(lambda found: f"{found[1] or found[2]}-", in_digits(text))
    text = _PERIOD.sub(lambda found: f"{found[0].replace('-', ' ').rstrip('sS')}s", text)
    return _TIME.sub(_time, _PERCENT.sub("%", _MONEY.sub(_money, text)))


@lru_cache(maxsize=32)
def in_digits(text: str) -> str:
    """`twenty-one days` as `21 days`. Words for a hundred or more stay as they are."""

    def count(found: re.Match[str]) -> str:
        return found[0] if found["larger"] else str(_value(found["words"]))

    text = _COUNT.sub(count, text)
    return _CENTS.sub(lambda found: f"{found[1]}.{_value(found[3]):02} {found[2]}", text)


def _value(number: str) -> int:
    words = re.split("[- ]", number.casefold())
    return int(number) if number.isdecimal() else sum(_VALUES.get(word, 0) for word in words)


def _in_full(found: re.Match[str]) -> str:
    sign, words = found["sign"] or "", found["scale"].casefold().split()
    if words == ["m"] and not (found["unit"] or _code(sign.strip()) in DECIMALS):
        return found[0]  # metres or minutes
    digits = re.sub(r",(?=\d{3})", "", found["digits"]).replace(",", ".")
    return f"{sign}{Decimal(digits).scaleb(sum(_POWERS.get(word, 0) for word in words)):f}"


def _money(found: re.Match[str]) -> str:
    if found["bare"]:
        return f"{found['bare']} {_code(found['unit'])}"
    # The space keeps `Refund-$30` from becoming an id.
    space = " " if found.string.endswith("-", 0, found.start()) else ""
    code = _code(found["after"] or found["before"])
    return f"{space}{found['minus'] or ''}{found['digits']} {code}"


@lru_cache(maxsize=256)
def _code(unit: str) -> str:
    return next((code for code, names in NAMES.items() if re.fullmatch(names, unit, re.I)), unit)


def _time(found: re.Match[str]) -> str:
    hour, half = int(found["hour"]), (found["half"] or "").lower()
    if not (half or found["minutes"]):
        return found[0]
    if half:
        hour = hour % 12 + (12 if half == "p" else 0)
    return f"{hour}{found['minutes'] or ':00'}"
