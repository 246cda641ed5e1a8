"""Finding a phrase or a number in prose, as a reader would."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from sandbox.core.currencies import DECIMALS, SIGNS
from sandbox.core.dates import with_plain_dates
from sandbox.core.long_numbers import has_long_number, may_have_long_number
from sandbox.core.readings import (
    COMMA,
    POINT,
    decodings,
    doubtful_readings,
    regrouped,
    without_list_markers,
    without_markup,
)
from sandbox.core.units import in_digits, one_spelling, scaled

_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2212\u066b\u066c", "''\"\"----.,"
)
_NARROW_SPACE = re.compile(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))")
# Not the `*` of 2*4, nor the `_` of snake_case.
_EMPHASIS = re.compile(
    r"(?<!\d)\*|\*(?!\d)|`|~~|(?<![^\W_])_|_(?![^\W_])|(?i:</?(?:b|i|u|em|strong|code|mark)>)"
    r"|\x1b\[[\d;]*m"  # a terminal's colours
)
_NUMBER = re.compile(
    rf"(?P<minus>(?<![\w)%-])-)?(?P<currency>[{SIGNS}]?)"
    r"(?P<digits>(?:(?<![\w.)\]])\.)?\d+(?:[.,']\d+)*)(?=(?P<euros> ?(?:\u20ac|eur))?)"
)
_CODE = "|".join(DECIMALS).lower()  # other letters that touch a number make it an id
_AMOUNT = re.compile(
    rf"(?:[a-z]{{3}} |(?:{_CODE}|[{SIGNS}]) ?)?(-?[\d.]+) ?(?:[a-z]{{3}}|[{SIGNS}])?"
)
# Only Latin, Greek and Cyrillic, since other scripts join ordinary words to a number.
_LETTERS = "a-z\u00df-\u00f6\u00f8-\u024f\u0370-\u04ff"
_TOKEN = re.compile(rf"[\d{_LETTERS}]++(?:(?:[-_]|(?<=\d)[.,':/](?=\d))[\d{_LETTERS}]++)*+")
_MEASURE = rf"(?!0\d)[\d.,']++(?:(?!x\d)[{_LETTERS}]++(?:(?<=m)[23])?)?"
_BETWEEN = r"-to-|-|x|(?<=\d{3})/(?=\d{3})"
# Such as 30kg, 20-30, 2x30 and 30-day. Any other token with a digit is an id, a date or a time.
_QUANTITIES = re.compile(
    rf"(?!\d{{4}}-\d\d$){_MEASURE}(?:(?:{_BETWEEN}){_MEASURE})?(?:-[{_LETTERS}]{{2,}}+)*+"
)
# A longer one is not in an id by chance, and may be an account's number that must not be said.
_SHORT_NUMBER = re.compile(rf"(?!0\d)\d{{1,5}}(?:\.\d+)?[{_LETTERS}]*")
# O-1 is another id in O-1-B, O-1-2 and X-O-1, but not in O-1-related or the range O-1-O-3. Nor is
# Q3, which has no hyphen of its own, in Q3-2025.
_ID = re.compile(rf"[{_LETTERS}]++[-_]?\d.*")
_ID_GOES_ON = re.compile(rf"[{_LETTERS}]|-(?!to\b)[{_LETTERS}]{{1,2}}\b(?!-\d)")
_NUMBER_GOES_ON = re.compile(r"-\d")
_ID_BEGAN = re.compile(rf"(?<=\b[{_LETTERS}]-)")
_SCALE = re.compile(r"k\b| (?:hundred|thousand|[mb]illion)\b")
# These make another word of the one that they are joined to: non-refundable, can't.
_NEGATED = re.compile(r"(?<=\b(?:un|no)-)|(?<=\b(?:non|not|dis)-)|(?<=\b(?:anti-|non- ))")
_NOT = re.compile(r"(?<=n)'t\b")
_DIGIT = re.compile(r"\d")
# These put no space between words, or join particles to them.
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HANGUL"),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"),
)


def normalised(text: str) -> str:
    """Text without the differences that a reader ignores: case, spacing, quote style, emphasis."""
    return _tidied(text).casefold()


@lru_cache(maxsize=32)
def _tidied(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _NARROW_SPACE.sub("'", text)).translate(_TYPOGRAPHY)
        text = text.translate({ord(one): _plain(one) for one in set(text)})
    return " ".join(_EMPHASIS.sub("", text).split())


def says(text: str, phrase: str, whole_ids: bool = True) -> bool:
    """Whether the phrase stands whole in the text: `30` is in `$30.00`, not in `130` or `O-30`."""
    # A phrase that holds an escape asks for that very escape.
    texts = decodings(text) if without_markup(phrase) == phrase else (text,)
    pairs = [(one, phrase) for one in (*texts, *([text] if "\\" in phrase else []))]
    as_written = pairs[:] if any(map(str.isalpha, phrase)) else []  # `2m` may count no millions
    if _DIGIT.search(in_digits(phrase)):
        pairs = [(without_list_markers(one), wanted) for one, wanted in pairs]
        if any(has_long_number(*map(normalised, pair)) for pair in pairs[: len(texts)]):
            return True
        pairs += [(regrouped(one), regrouped(phrase)) for one, _ in pairs[: len(texts)]]
        pairs = [(scaled(_tidied(one)), scaled(_tidied(wanted))) for one, wanted in pairs]
        pairs += [dated for pair in pairs for dated in with_plain_dates(*pair)]
        pairs += [(one_spelling(one), one_spelling(wanted)) for one, wanted in pairs]
    return any(_says(*pair, whole_ids) for pair in dict.fromkeys(as_written + pairs))


def may_say(text: str, phrase: str) -> bool:
    """Whether a doubtful reading has the phrase, as `1.200 CHF` has 1200 and `O-1-B` has O-1."""
    if not _DIGIT.search(phrase):
        return False
    if any(may_have_long_number(normalised(one), normalised(phrase)) for one in decodings(text)):
        return True
    dated = (with_plain_dates(_tidied(one), _tidied(phrase), guess=True) for one in decodings(text))
    if any(says(*pair) for pairs in dated for pair in pairs):
        return True
    readings = doubtful_readings(text, phrase.isdecimal())
    with_ids = [text] if any(map(str.isalpha, phrase)) else []
    return any(says(one, phrase, whole_ids=False) for one in (*with_ids, *readings))


def _says(text: str, phrase: str, whole_ids: bool) -> bool:
    text, phrase = _by_value(text), _by_value(phrase)
    numbers = [one.start() for one in _TOKEN.finditer(phrase) if _SHORT_NUMBER.fullmatch(one[0])]
    ids = [one.span() for one in _TOKEN.finditer(phrase) if whole_ids and _ID.fullmatch(one[0])]
    start = text.find(phrase)
    while start >= 0:
        cut = _cuts(text, start) or _cuts(text, start + len(phrase), ending=True)
        cut = cut or any(_in_a_longer_id(text, start + first, start + end) for first, end in ids)
        if not cut and all(_without_ids(text)[start + at] != " " for at in numbers):
            return True
        start = text.find(phrase, start + 1)
    return False


def _in_a_longer_id(text: str, start: int, end: int) -> bool:
    numbered = "-" in text[start:end] and _NUMBER_GOES_ON.match(text, end)
    return bool(numbered or _ID_BEGAN.match(text, start) or _ID_GOES_ON.match(text, end))


def numbers_in(text: str) -> list[Decimal]:
    decoded = map(without_list_markers, decodings(text))
    texts = dict.fromkeys(one for plain in decoded for one in (plain, regrouped(plain)))
    readings = (scaled(_tidied(one)).casefold() for one in texts)
    values = (_value(found) for one in readings for found in _NUMBER.finditer(_without_ids(one)))
    return [Decimal(value) for value in values if value]


def as_number(text: str) -> Decimal | None:
    """The number that a whole text is, such as `1,600.00` or `600 USD`."""
    found = len(text) < 100 and _AMOUNT.fullmatch(_by_value(text))
    numbers = numbers_in(found[1]) if found else []
    return numbers[0] if len(numbers) == 1 else None


@lru_cache(maxsize=32)
def _without_ids(text: str) -> str:
    """Normalised text with spaces in place of ids, dates and times, whose digits count nothing."""

    def blanked(token: re.Match[str]) -> str:
        keep = token[0].isalpha() or _QUANTITIES.fullmatch(token[0])
        return token[0] if keep else " " * len(token[0])

    return _TOKEN.sub(blanked, text)


def _plain(character: str) -> str:
    """Any script's digit as ASCII's, and nothing for a character that cannot be seen."""
    if character.isdecimal():
        return str(int(character))
    invisible = unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"
    return "" if invisible else character


@lru_cache(maxsize=32)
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
    for style in (COMMA,) if euro_groups else (POINT, COMMA):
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
    if _NOT.match(text, place) if ending else right.isalpha() and _NEGATED.match(text, place):
        return True
    if ending and left.isdigit():  # a unit may follow with no space
        goes_on = right.isdigit() or (right in ".," and text[place + 1 : place + 2].isdigit())
        return goes_on or bool(_SCALE.match(text, place))
    if ending and right.isdigit():
        return False
    if not ending and right == "-" and text[place + 1 : place + 2].isdigit():
        return _in_a_word(left)  # a hyphen, and no minus
    if not ending and right.isdigit() and left in ".,-":
        before = text[place - 2] if place > 1 else " "
        return not (before.isalnum() or before in ")%-") if left == "-" else before.isdigit()
    return _in_a_word(left) and _in_a_word(right)


def _in_a_word(character: str) -> bool:
    letter = unicodedata.category(character)[0] in "LMN"
    return letter and not unicodedata.name(character, "").startswith(_UNSPACED)
