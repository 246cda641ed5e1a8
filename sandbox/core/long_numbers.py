"""Phone, card and account numbers, which are the same however their digits are grouped."""

import re
from functools import lru_cache

_LEAST_DIGITS = 9  # a date has fewer
_GAP = r"[ ().-]{0,3}+"
_GROUPED = re.compile(rf"[+(]{{0,2}}\d(?:{_GAP}\d){{{_LEAST_DIGITS - 1},29}}")
_IBAN = re.compile(r"[a-z]{2}\d\d(?: ?[a-z\d]){11,30}")
_IP_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_COUNTRY_CODE = re.compile(r"\+[1-9]\d{0,2}")
_BEGAN_EARLIER = re.compile(r"(?<=-)|(?<=\d )")
_AFTER_COUNTRY_CODE = re.compile(r"(?<=\+\d[ -])|(?<=\+\d\d[ -])|(?<=\+\d{3}[ -])")
_GOES_ON = re.compile(r"[ -]\d|-\w")
_INTERNATIONAL = re.compile(rf"\+(?:{_GAP}\d){{{_LEAST_DIGITS},15}}")


def has_long_number(text: str, phrase: str) -> bool:
    """Both are normalised. A country code is in every phone number that begins with it."""
    if _COUNTRY_CODE.fullmatch(phrase):
        return any(one.startswith(phrase) for one in _INTERNATIONAL.findall(text))

    def stands_alone(start: int, end: int) -> bool:
        began = _BEGAN_EARLIER.match(text, start) and not _AFTER_COUNTRY_CODE.match(text, start)
        return not (began or _GOES_ON.match(text, end))

    return any(stands_alone(*found.span()) for found in _spellings(text, phrase))


def may_have_long_number(text: str, phrase: str) -> bool:
    """Among other digits, or as a phone number that has its country code on one side only."""
    if not (characters := _characters(phrase)):
        return False
    # Only +1 and +7 are sure to be a whole country code. Others have up to three digits.
    code = 1 if phrase.startswith(("+1", "+7")) else 3 if "+" in phrase else 0
    national = characters[min(code, len(characters) - _LEAST_DIGITS) :].lstrip("0") or characters
    if "+" in phrase and re.search(rf"{_GAP.join(national)}(?!\d)", text):
        return True
    abroad = (re.sub(r"\D", "", one) for one in _INTERNATIONAL.findall(text))
    return any(national in one for one in abroad) or bool(_spellings(text, phrase))


def _spellings(text: str, phrase: str) -> list[re.Match[str]]:
    if not (characters := _characters(phrase)):
        return []
    pattern = rf"(?<![^\W_])(?<!\d[.,]){_GAP.join(characters)}(?![^\W_]|[.,]\d)"
    return [found for found in re.finditer(pattern, text) if not _dots_matter(found[0])]


@lru_cache(maxsize=1024)
def _characters(phrase: str) -> str:
    """Nothing unless the whole phrase is such a number."""
    is_one = _IBAN.fullmatch(phrase) or (_GROUPED.fullmatch(phrase) and not _dots_matter(phrase))
    return re.sub(r"\W", "", phrase) if is_one else ""


def _dots_matter(number: str) -> bool:
    return number.count(".") == 1 or bool(_IP_ADDRESS.fullmatch(number))
