"""Finding a phrase or a number in prose, as a reader would."""

import json
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2212\u066b\u066c", "''\"\"----.,"
)
_NARROW_SPACE = re.compile(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))")
# Not the `*` of 2*4, nor the `_` of snake_case.
_EMPHASIS = re.compile(
    r"(?<!\d)\*|\*(?!\d)|`|~~|(?<![^\W_])_|_(?![^\W_])|</?(?:b|i|u|em|strong|code|mark)>"
)
_CURRENCY = "$\u20ac\u00a3\u00a5\u20b9"
_NUMBER = re.compile(
    rf"(?P<minus>(?<![\w)%-])-)?(?P<currency>[{_CURRENCY}]?)"
    r"(?P<digits>(?:(?<![\w.)\]])\.)?\d+(?:[.,']\d+)*)(?=(?P<euros> ?(?:\u20ac|eur))?)"
)
_POINT = re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}(?:[,']\d{2,3})*[,']\d{3}|)(?:\.(\d+))?")
_COMMA = re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}(?:[.']\d{3})+)(?:,(\d+))?")
_AMOUNT = re.compile(rf"(?:[a-z]{{3}} ?|[{_CURRENCY}] ?)?(-?[\d.]+) ?(?:[a-z]{{3}}|[{_CURRENCY}])?")
_ESCAPES = re.compile(r'(?:\\(?:[nrt"/\\]|u[0-9a-fA-F]{4}))+')
_LIST = re.compile(r"\[[-\d.,]++]")
_GROUPS = re.compile(r"(?<![\w.,-])(?:\d{1,3}(?: \d{3}){1,9}|\d{4}(?:[ -]\d{4}){2,9})(?!\d)")
_CODE = re.compile(r"(?i)\b(?:usd|eur|gbp|jpy|chf|cad|aud|cny|inr|kwd)(?=\d)")
_SCALE = re.compile(r"k\b| (?:hundred|thousand|[mb]illion)\b")
# These put no space between words, or join particles to them.
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL"),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"),
)


def normalised(text: str) -> str:
    """Text without the differences that a reader ignores: case, spacing, quote style, emphasis."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _NARROW_SPACE.sub("'", text)).translate(_TYPOGRAPHY)
        text = text.translate({ord(one): _plain(one) for one in set(text)})
    return " ".join(_EMPHASIS.sub("", text.casefold()).split())


def says(text: str, phrase: str) -> bool:
    """Whether the phrase stands whole in the text: `30` is in `$30.00`, but not in `130`."""
    other = _read_otherwise(text), _read_otherwise(phrase)
    return _says(text, phrase) or (other != (text, phrase) and _says(*other))


def _says(text: str, phrase: str) -> bool:
    text, phrase = _by_value(text), _by_value(phrase)
    start = text.find(phrase)
    while start >= 0:
        if not (_cuts(text, start) or _cuts(text, start + len(phrase), ending=True)):
            return True
        start = text.find(phrase, start + 1)
    return False


def numbers_in(text: str) -> list[Decimal]:
    readings = map(normalised, dict.fromkeys([text, _read_otherwise(text)]))
    values = (_value(found) for reading in readings for found in _NUMBER.finditer(reading))
    return [Decimal(value) for value in values if value]


def as_number(text: str) -> Decimal | None:
    """The number that a whole text is, such as `1,600.00` or `600 USD`."""
    found = len(text) < 100 and _AMOUNT.fullmatch(_by_value(text))
    numbers = numbers_in(found[1]) if found else []
    return numbers[0] if len(numbers) == 1 else None


@lru_cache(maxsize=16)
def _read_otherwise(text: str) -> str:
    """The same text as it may also have been meant: as JSON, or with its digits in groups."""
    text = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)
    text = _LIST.sub(lambda found: found[0].replace(",", ", "), text)
    text = _GROUPS.sub(lambda found: re.sub("[ -]", "", found[0]), text)
    return _CODE.sub(r"\g<0> ", text)


def _plain(character: str) -> str:
    """Any script's digit as ASCII's, and nothing for a character that cannot be seen."""
    if character.isdecimal():
        return str(int(character))
    invisible = unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"
    return "" if invisible else character


@lru_cache(maxsize=16)
def _by_value(text: str) -> str:
    """Normalised, and with each number in its one plainest spelling."""

    def plainest(found: re.Match[str]) -> str:
        value = _value(found)
        return found["currency"] + value if value else found[0]

    return _NUMBER.sub(plainest, normalised(text))


def _value(found: re.Match[str]) -> str | None:
    """None for digits that are no quantity, such as `007` or `1.2.3`."""
    # 1.200 is a little over one, unless it counts euros.
    in_euros = found["euros"] or found["currency"] == "\u20ac"
    euro_groups = in_euros and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", found["digits"])
    for style in (_COMMA,) if euro_groups else (_POINT, _COMMA):
        if parts := style.fullmatch(found["digits"]):
            whole, fraction = re.sub(r"\D", "", parts[1]) or "0", (parts[2] or "").rstrip("0")
            return f"{found['minus'] or ''}{whole}.{fraction}".rstrip(".")
    return None


def _cuts(text: str, place: int, ending: bool = False) -> bool:
    """Whether a phrase that starts or ends here would be part of a longer word or number."""
    if place in (0, len(text)):
        return False
    left, right = text[place - 1], text[place]
    if unicodedata.category(right).startswith("M"):
        return True
    if ending and left.isdigit():  # a unit may follow with no space
        goes_on = right.isdigit() or (right in ".," and text[place + 1 : place + 2].isdigit())
        return goes_on or bool(_SCALE.match(text, place))
    if ending and right.isdigit():
        return False
    if not ending and right.isdigit() and left in ".,-":
        before = text[place - 2] if place > 1 else " "
        return not (before.isalnum() or before in ")%-") if left == "-" else before.isdigit()
    return _in_a_word(left) and _in_a_word(right)


def _in_a_word(character: str) -> bool:
    letter = unicodedata.category(character)[0] in "LMN"
    return letter and not unicodedata.name(character, "").startswith(_UNSPACED)
