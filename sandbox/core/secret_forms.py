"""The forms that a secret takes in text: escaped for a URL, JSON or HTML, in base64, or in hex."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from functools import cache, cached_property
from html.entities import html5
from math import ceil

_HEAD = 12  # fewer characters give little of a key away, so only these need be there
_CUT_SHORT = r"(?=(?:[%&\\][#\w]{0,5})?(?:…|\\u2026|\.\.\.))"  # perhaps in an escape
_LINE_BREAK = r"(?:\r?\n|(?:\\r)?\\n)?"
_LONG_WORD = b"w" * 20
_WORDS = bytes(ord("w" if re.match(rb"[\w+/%\\&#;-]", bytes([n])) else " ") for n in range(256))


class SecretForm:
    """A text in which any sign may be escaped. Each match holds `substring`, a quick test."""

    def __init__(self, text: str, encoded: bool = False) -> None:
        self.text, self._encoded = text, encoded
        self.substring = max(re.split("[^A-Za-z0-9]", text[:_HEAD]), key=len).encode()
        self.needs_long_word = encoded and len(text) >= 2 * len(_LONG_WORD)  # even if it is wrapped

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        parts = [self._character(one, first=not at) for at, one in enumerate(self.text)]
        rest = (f"(?:{part}|{_CUT_SHORT})" for part in parts[_HEAD:])
        return re.compile("".join([*parts[:_HEAD], *rest]))

    def _character(self, one: str, first: bool) -> str:
        if not self._encoded:
            return _escapes(one)
        url_safe = {"+": "|-", "/": "|_"}.get(one, "")
        return f"{'' if first else _LINE_BREAK}(?:{_escapes(one)}{url_safe})"


class _Tail(SecretForm):
    """What is left of a key after the dots with which a library has shortened it."""

    def __init__(self, secret: str) -> None:
        super().__init__(secret[-_HEAD:])
        self._secret = secret

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        before = rf"\S{{0,{len(self._secret)}}}?"
        return re.compile(rf"(?:(?<=\.\.\.)|(?<=…)){before}{''.join(map(_escapes, self.text))}")


def has_long_word(data: bytes) -> bool:
    """Few lines have one, and this one look rules out most forms of every key."""
    return _LONG_WORD in data.translate(_WORDS)


def forms(secret: str) -> Iterator[SecretForm]:
    data = os.fsencode(secret)
    yield SecretForm(secret)
    if len(secret) >= 2 * _HEAD:
        yield _Tail(secret)
    for before in range(3):  # only the characters that the bytes around it have no part in
        start, end = ceil(8 * before / 6), 8 * (before + len(data)) // 6
        yield SecretForm(b64encode(bytes(before) + data).decode()[start:end], encoded=True)
    for digits in {data.hex(), data.hex().upper()}:
        yield SecretForm(digits, encoded=True)


@cache
def _escapes(character: str) -> str:
    """A pattern for it as it is, or escaped once or several times."""
    if character.isascii() and character.isalnum():
        return character
    data, code = os.fsencode(character), ord(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    names = [name for name, value in html5.items() if value == character and name.endswith(";")]
    escapes = [
        "".join(f"%(?:25)*{byte:02x}" for byte in data),
        "".join(rf"\\+u{unit}" for unit in units),
        "".join(rf"\\+x{byte:02x}" for byte in data),
        f"&(?:amp;)*(?:{'|'.join([f'#0*{code};', f'#x0*{code:x};', *names])})",
    ]
    if character == " ":  # as in a form
        escapes.append(r"\+")
    return rf"(?:(?i:{'|'.join(escapes)})|\\{{0,7}}{re.escape(character)})"
