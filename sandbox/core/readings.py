"""The ways in which one text may have been meant: with escapes, as CSV, or with doubtful marks."""

import html
import json
import re
from functools import lru_cache, partial
from itertools import count
from urllib.parse import unquote

from sandbox.core.currencies import DECIMALS, SIGNS

POINT = re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}(?:[,']\d{2,3})*[,']\d{3}|)(?:\.(\d+))?")
COMMA = re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}(?:[.']\d{3})+)(?:,(\d+))?")

_MARKUP = re.compile(r"\\([!-/:-@\[\]^_`{-~])|&#?\w{1,32};")  # of Markdown and HTML
_JSON = re.compile(r'(?:\\(?:[nrt"/\\]|u[0-9a-fA-F]{4}))+')
_QUERY = re.compile(r"[?&]\w++=\S++")

_LIST = re.compile(r"\[[-\d.,]++]")
_GROUPS = re.compile(r"(?<![\w.,-])(?:\d{1,3}(?: \d{3}){1,9}|\d{4}(?:[ -]\d{4}){2,9})(?!\d)")
_CODE = re.compile(r"(?i)\b(?:usd|eur|gbp|jpy|chf|cad|aud|cny|inr|kwd|rs|rm)(?=\d)")
_COMMAS = re.compile(r"(?<![\d.])\d++(?:\.\d++)*+(?:,\d++(?:\.\d++)*+)++")
_CSV_HEADER = re.compile(r"^[^\W\d][\w ]*+(?:,[^\W\d][\w ]*+)++\r?$", re.MULTILINE)
_FIELD_BEFORE = re.compile(r"(?<=[^\s,],)|(?<=,,)|(?<=[A-Za-z]-)|(?<=\d:)|(?<=-\d\d-)")
_FIELD_AFTER = re.compile(r",[\w,]")
_WHOLE_LINE = re.compile(r"^[\d.,]++\r?$", re.MULTILINE)

_MARKER = re.compile(r"^[ >#*_]{0,12}+\(?(\d{1,3})[.)][*_]{0,3}(?=[ \t]+\S)", re.MULTILINE)
_BULLETS = re.compile(r"^[ ]*+-[*_]{0,3}[^\W\d_]{2}.*+(?:\n[ ]*+-\S.*+)++", re.MULTILINE)
_BULLET = re.compile(r"^[ ]*+-", re.MULTILINE)

_LEAD = rf"[*_]{{0,3}}[{SIGNS}]?"
_DASH = re.compile(
    rf"""(?:(?<![A-Z\d])\u2013|^[ ]*+-)(?={_LEAD}\d)  # an en dash, or a bullet
    |(?<=\d)\u2013(?=[a-z])
    |-(?={_LEAD}\d{{1,3}}(?:[,.']\d{{3}}|(?:\.\d\d?)?[kK]\b))|(?<=[,.']\d{{3}})-  # in no id
    |(?<!\w)-(?={_LEAD}\d{{4}})""",
    re.VERBOSE | re.MULTILINE,
)
_AROUND_DIGITS = re.compile(r"(?<=[A-Za-z*\u2022])(?=\d{4})|(?<=\S)[-/](?=\d{4})|(?<=\d{4})[-/]")
_ONE_MARK = re.compile(r"(?<!\d)(?<!\d[.,'])([1-9]\d{0,2})([.,])(\d{3})(?![.,']?\d)")
_IN_THOUSANDTHS = re.compile(
    rf"(?i)(?<![a-z])(?:kd|dinars?|{'|'.join(c for c in DECIMALS if DECIMALS[c] == 3)})(?![a-z])"
)


def without_markup(text: str) -> str:
    return _MARKUP.sub(lambda found: found[1] or html.unescape(found[0]), text)


@lru_cache(maxsize=32)
def decodings(text: str) -> tuple[str, ...]:
    r"""Without markup, and then also as JSON or a URL. `C:\new` shows why both are needed."""
    decoded = without_markup(_JSON.sub(lambda found: json.loads(f'"{found[0]}"'), text))
    decoded = unquote(_QUERY.sub(lambda found: found[0].replace("+", " "), decoded))
    return tuple(dict.fromkeys([without_markup(text), decoded]))


@lru_cache(maxsize=32)
def without_list_markers(text: str) -> str:
    """Numbers that count 1, 2 and on are markers. So is each dash under one before a word."""
    numbers = set(map(int, _MARKER.findall(text)))
    if numbers >= {1, 2}:
        last = next(number for number in count(2) if number + 1 not in numbers)
        text = _MARKER.sub(lambda found: "" if 1 <= int(found[1]) <= last else found[0], text)
    return _BULLETS.sub(lambda found: _BULLET.sub("", found[0]), text)


@lru_cache(maxsize=32)
def regrouped(text: str) -> str:
    """With the fields of a list or of CSV set apart, and digits in groups joined."""
    text = _LIST.sub(lambda found: found[0].replace(",", ", "), text)
    text = _COMMAS.sub(partial(_as_fields, bool(_CSV_HEADER.search(text))), text)
    text = _GROUPS.sub(lambda found: re.sub("[ -]", "", found[0]), text)
    return _CODE.sub(r"\g<0> ", text)


def _as_fields(has_header: bool, found: re.Match[str]) -> str:
    """Digits with commas, set apart if they stand in a row of CSV or are no usual number."""
    digits, text = found[0], found.string
    decimal = COMMA.fullmatch(digits)
    usual = POINT.fullmatch(digits) or (decimal and (len(decimal[2]) < 3 or decimal[1] == "0"))
    in_a_row = _FIELD_BEFORE.match(text, found.start()) or _FIELD_AFTER.match(text, found.end())
    if usual and not in_a_row and not (has_header and _WHOLE_LINE.match(text, found.start())):
        return digits
    return digits.replace(",", ", ")


@lru_cache(maxsize=32)
def doubtful_readings(text: str, in_ids: bool = False) -> tuple[str, ...]:
    """What its numbers may also mean: a minus may be a dash, and `1.200` has two values.

    With `in_ids`, `XXXX-4821` gives a card's last digits away as `4821` does.
    """
    found = []
    for one in decodings(text):
        apart = _DASH.sub(" ", one)
        found += [apart, _ONE_MARK.sub(_other_value, apart)]
        if in_ids:
            found.append(_AROUND_DIGITS.sub(" ", one))
    return tuple(one for one in dict.fromkeys(found) if one not in decodings(text))


def _other_value(found: re.Match[str]) -> str:
    """Its other value, unless nobody would write that one so: `$2,500` is never 2.5."""
    whole, mark, rest = found.groups()
    near = found.string[max(found.start() - 5, 0) : found.end() + 16]
    in_thousandths = _IN_THOUSANDTHS.search(near)
    if mark == ",":
        return f"{whole}.{rest}0" if in_thousandths or rest[-1] != "0" else found[0]
    return found[0] if in_thousandths else whole + rest
