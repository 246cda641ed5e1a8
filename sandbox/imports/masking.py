"""Stand-ins for mail addresses, phone numbers and card numbers."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from sandbox.imports.numbers import STAND_IN, personal_numbers

_MAILS = re.compile(
    r"(?<![^\W_])[^\W_][\w.%+'-]{0,63}(?:@|%40|\uff20| ?[\[(]at[\])] ?)"
    r"(?:[^\W_][\w-]{0,62}(?:\.| ?[\[(]dot[\])] ?)){1,8}[^\W\d_]{2,24}",
    re.IGNORECASE,
)
_STAND_IN = re.compile(rf"person\d+@example\.com|{STAND_IN}")
_MAIL_SIGN = re.compile(r"@|%40|\uff20|(?:at|AT)[\])]")
_MAY_BE_PERSONAL = re.compile(rf"{_MAIL_SIGN.pattern}|\d(?:\D{{0,3}}\d){{6}}")
_ESCAPED_PLUS = re.compile(r"(?<!\w)%2B(?=\d{8})", re.IGNORECASE)
_WRAP = re.compile(r"(?<=[\d)])[ -]?\r?\n(?=[\d(])")  # where a mail program may have broken a line


class Masker:
    """The same value, however it is spelt, gets the same stand-in. Stand-ins are numbered in the
    order met, so nothing can be worked back from one."""

    def __init__(self, keep: Callable[[str], bool] = lambda _: False) -> None:
        self._keep = keep
        self._stand_ins: dict[tuple[str, str], str] = {}
        self.counts: Counter[str] = Counter()  # of different values
        self.replaced: dict[str, str] = {}  # a stand-in, and the first spelling that it stood for

    def all(self, values: Sequence[Any]) -> list[Any]:
        """A number that shows itself to be personal anywhere is replaced everywhere."""
        masked = [self(value) for value in values]
        numbers = self.counts.total() > self.counts["mail"]
        return [self(value) for value in masked] if numbers else masked

    def __call__(self, value: Any, label: str = "") -> Any:
        """Text, or any JSON value. A key tells what its value is, as the words before it would."""
        if isinstance(value, str):
            return self._text(value, label)
        if isinstance(value, dict):
            return {self(key): self(item, _words(key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item, label) for item in value]
        if type(value) is int and (masked := self._text(str(value), label)) != str(value):
            return masked
        return value

    def _text(self, text: str, label: str) -> str:
        if not _MAY_BE_PERSONAL.search(text):
            return text
        if _MAIL_SIGN.search(text):
            text = _MAILS.sub(self._mail, text)
        text = _ESCAPED_PLUS.sub("+", text)
        text = self._numbers(text, text, label)
        unwrapped = _WRAP.sub(lambda wrap: " " * len(wrap[0]), text)
        return text if unwrapped == text else self._numbers(text, unwrapped, label)

    def _numbers(self, text: str, read_as: str, label: str) -> str:
        """Both texts have one length. Numbers on three lines or more are a column of figures."""
        pieces, at = list[str](), 0
        for kind, start, end, spellings in personal_numbers(read_as, label, self._known):
            written = text[start:end]
            if written.count("\n") < 2 and not self._keep(written):
                pieces += text[at:start], self._stand_in(kind, spellings, written)
                at = end
        return "".join([*pieces, text[at:]])

    def _mail(self, found: re.Match[str]) -> str:
        if _STAND_IN.fullmatch(found[0]) or self._keep(found[0]):
            return found[0]
        address = re.sub(r"%40|\uff20| ?[\[(]at[\])] ?", "@", found[0].casefold())
        return self._stand_in("mail", [re.sub(r" ?[\[(]dot[\])] ?", ".", address)], found[0])

    def _known(self, digits: str) -> str | None:
        return next((kind for kind in ("card", "phone") if (kind, digits) in self._stand_ins), None)

    def _stand_in(self, kind: str, spellings: list[str], written: str) -> str:
        known = (self._stand_ins.get((kind, spelling)) for spelling in spellings)
        stand_in = next(filter(None, known), None)
        if stand_in is None:
            self.counts[kind] += 1
            n = f"{self.counts[kind]:012}"
            stand_in = {
                "mail": f"person{self.counts[kind]}@example.com",
                "phone": f"+1 555 {n[5:8]} {n[8:]}",  # no network has the area code 555
                "card": f"0000 {n[:4]} {n[4:8]} {n[8:]}",
            }[kind]
            self.replaced[stand_in] = written
        for spelling in spellings:
            self._stand_ins.setdefault((kind, spelling), stand_in)
        return stand_in


def stand_ins_in(text: str) -> list[str]:
    return [found[0] for found in _STAND_IN.finditer(text)]


def without_stand_ins(text: str, filler: str = "") -> str:
    return _STAND_IN.sub(filler, text)


def impersonal(id: str) -> str:
    """An id that is someone's address or number becomes one that is the same in every file."""
    if not _MAY_BE_PERSONAL.search(id):
        return id
    # In an id such as `call-20260316`, a word says nothing of the number beside it.
    bare = not any(map(str.isalpha, id)) and any(personal_numbers(id, "", lambda _: None))
    if bare or _MAILS.search(id) or re.search(r"(?<!\d)\+\d[\d ()-]{7,}", id):
        return f"id-{fingerprint(id.casefold())}"
    return id


def fingerprint(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=5).hexdigest()


@lru_cache(1024)
def _words(key: str) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", key)
