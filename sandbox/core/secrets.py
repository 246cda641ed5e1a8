"""Keeping keys out of whatever is stored or shown."""

import hmac
import json
import os
import re
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from hashlib import pbkdf2_hmac, shake_256
from operator import xor
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from sandbox.core.secret_forms import SecretForm, forms, has_long_word

if TYPE_CHECKING:
    from sandbox.core.model_spec import ModelSpec

MASK = "[redacted]"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|_(PWD|PASS|PAT)$", re.I)
_SURE_NAME = re.compile("(PASSW(OR)?D|PASSPHRASE|_PWD|_PASS|SECRET|TOKEN|(API|ACCESS)_KEY)$", re.I)
_URL_NAME = re.compile("(URL|URI|DSN|ENDPOINT|PROXY)$", re.IGNORECASE)
# A value is masked wherever it appears only if it could not be an ordinary word or number.
_DISTINCTIVE = re.compile(r"(?!/)(?=.*[A-Za-z])(?=.{12}|.*\d)[^\s,{\[]{8,}")
_NO_WORD = re.compile(r"(?=.{12}|.*[^\w.-]).{8,200}")  # which is enough under a sure name
_PART = re.compile(r"(?<![\w+/=.-])(?=[\w+/=.-]*\d)[\w+/=.-]{16,}")
_VALUE = r"""(?P<value>(?<=")[^"\\]+(?=")|(?<=')[^'\\]+(?=')|[^\s"'\\&]+)"""
_SIGN = r"""(?:["']?\s*[=:]\s*|\s+)["']?"""
_SURE = r"(?:api|access|auth|secret|subscription)[-_]?(?:key|token)|secret|passw(?:or)?d"
_PLACES = [
    re.compile(r"""://(?:[^\s/:@"']*:)?(?P<value>[^\s/"'\\]+)@"""),
    re.compile(rf"(?i)[?&][\w-]*(?:key|token|secret|password|sig|signature|auth|code)={_VALUE}"),
    re.compile(rf"(?i)(?:\s--?[\w-]*?(?:{_SURE}){_SIGN}|(?:{_SURE})[\"']?[=:]\s*[\"']?){_VALUE}"),
    re.compile(rf"(?i)\b(?:bearer|authorization\W+basic) {_VALUE}"),
    re.compile(rf"(?:\s-u|--user)[ =][\"']?[^\s:]+:{_VALUE}"),
]
# These words also name things that are no secret, as in `--max-token 100` or `--sort-key name`.
_LIKELY_PLACES = [
    re.compile(rf"(?i)(?:key|token|credentials?|authorization){_SIGN}{_VALUE}"),
    re.compile(r"\b(?P<value>(?:sk-|AIza|gsk_|hf_|gh[ps]_|xox[bp]-|xai-)[\w-]{16,})"),
]
_FUNCTION = re.compile(r"[\w./-]+:[\w.]+")
_VARIABLE = re.compile(r"(?:\w+=)?\$\{?[A-Z_]+\}?")
_LOGIN = re.compile(r"""://([^\s/:@"']*):?([^\s/"'\\]*)@""")
_FILE = re.compile(r".*\.[a-z]{2,4}")
_SEALED = re.compile(r"\[redacted(?P<hex> hex)?:(?P<tag>[0-9a-f]{16})(?P<body>(?:[0-9a-f]{2})+)\]")
# In a record, the keys of an object are names that reading needs, except under these.
_FREE_PARTS = {"arguments", "sent", "result", "messages", "found"}
_ROW_PARTS = {"key", "before", "after"}  # their own keys are columns


class _Mask(NamedTuple):
    """One form of a secret, and what is shown in its place."""

    form: SecretForm
    secret: str
    shown: str


_masks: list[_Mask] = []  # what this process has learnt to hide, longest first
_public: set[str] = set()
_learning = threading.Lock()


def masked(text: str) -> str:
    """Without the keys in the environment, or any that `concealed` has seen. Do it before cutting
    text short: a part of a key may not be known."""
    return _hidden(text, _suspected(text.encode(errors="replace")))


def may_hold_secret(data: bytes) -> bool:
    return bool(_suspected(data))


def redact(data: bytes, seal: bool = False, indent: int | None = None) -> bytes:
    """`masked` for JSON, which keeps its structure, or else for text.

    With `seal`, each mask is one that `unsealed` can undo, and different values stay different."""
    if not (masks := _suspected(data)):
        return data
    try:
        value = json.loads(data)
    except ValueError:
        return os.fsencode(_hidden(os.fsdecode(data), masks, seal))
    if (hidden := _each_text(value, lambda text: _hidden(text, masks, seal))) == value:
        return data
    gaps = None if indent else (",", ":")
    return json.dumps(hidden, ensure_ascii=data.isascii(), indent=indent, separators=gaps).encode()


def unsealed(value: Any) -> Any:
    """A JSON value as it was before it was sealed, as far as this process knows its secrets."""

    def original(found: re.Match[str]) -> str:
        _read_environment()
        tag, body = bytes.fromhex(found["tag"]), bytes.fromhex(found["body"])
        for secret in {mask.secret for mask in _masks}:
            if _tag(secret, data := _cipher(secret, tag, body)) == tag:
                return os.fsdecode(data)
        return found["tag"] + found["body"] if found["hex"] else found[0]  # bytes must stay hex

    return _each_text(value, lambda text: _SEALED.sub(original, text))


def is_sealed(value: Any) -> bool:
    """Whether a JSON value holds a secret that this process does not know."""
    return bool(_SEALED.search(json.dumps(value)))


def keep_public(names: Iterable[str]) -> None:
    """A run must store these as they are, so no part of one is a secret."""
    global _masks
    if new := set(names) - _public:
        with _learning:
            _public.update(new)
            text = "\n".join(new)
            _masks = [mask for mask in _masks if mask.secret not in text]


def concealed(text: str) -> str:
    """A URL or a command line as it may be stored. Its keys are masked elsewhere too, from now."""
    for encoded in _basic_logins(text):
        keep_secret(encoded)
    for found in _found(text):
        if _DISTINCTIVE.fullmatch(value := found["value"]):
            keep_secret(value)
            keep_secret(unquote(value))
        elif value != MASK:  # a short password is known only by what stands around it
            start, end = found.span("value")
            shown = text[found.start() : start] + MASK + text[end : found.end()]
            _learn(found[0], shown, [SecretForm(found[0])])
    return os.fsencode(masked(text)).decode(errors="replace")


def secrets_in(text: str) -> list[str]:
    """The keys in a URL or a command line that can be told from ordinary text."""
    values = (
        spelt for found in _found(text) for spelt in (found["value"], unquote(found["value"]))
    )
    spellings = dict.fromkeys([*values, *_basic_logins(text)])
    return [value for value in spellings if _DISTINCTIVE.fullmatch(value)]


def keep_secret(value: str) -> None:
    if _DISTINCTIVE.fullmatch(value := value.strip()):
        _learn(value, MASK, forms(value))


def hide_keys(model: "ModelSpec") -> None:
    """From now on, mask any key in a model's address, its settings or its `key_env`."""
    concealed(f"{model.base_url} {model.settings}")
    keep_secret(os.getenv(model.key_env or "", ""))


def _basic_logins(text: str) -> Iterator[str]:
    """Each `user:password@` as it is sent in a header, which an error page may repeat."""
    for user, password in _LOGIN.findall(text):
        yield b64encode(os.fsencode(unquote(f"{user}:{password}"))).decode()


def _found(text: str) -> Iterator[re.Match[str]]:
    if _FUNCTION.fullmatch(text):
        return
    for place in *_PLACES, *_LIKELY_PLACES:
        for found in place.finditer(text):
            value = found["value"]
            likely = _DISTINCTIVE.fullmatch(value) and not _FILE.fullmatch(value)
            if (likely or place in _PLACES) and not _VARIABLE.fullmatch(value):
                yield found


def _learn(secret: str, shown: str, spellings: Iterable[SecretForm]) -> None:
    global _masks  # replaced whole, since other threads are reading it
    with _learning:
        if any(mask.secret == secret for mask in _masks) or any(secret in n for n in _public):
            return
        known = [*_masks, *(_Mask(form, secret, shown) for form in spellings)]
        _masks = sorted(known, key=lambda mask: -len(mask.form.text))


def _suspected(data: bytes) -> list[_Mask]:
    _read_environment()
    possible = _masks and has_long_word(data)
    return [
        m for m in _masks if (possible or not m.form.needs_long_word) and m.form.substring in data
    ]


def _hidden(text: str, masks: list[_Mask], seal: bool = False) -> str:
    for mask in masks:
        text = mask.form.pattern.sub(partial(_replacement, mask, seal), text)
    return text


def _replacement(mask: _Mask, seal: bool, found: re.Match[str]) -> str:
    """A sealed text is encrypted with the secret that it holds, so it tells others nothing."""
    if not seal:
        return mask.shown
    tag = _tag(mask.secret, data := os.fsencode(found[0]))
    kind = " hex" if mask.form.text == os.fsencode(mask.secret).hex() else ""
    return f"[redacted{kind}:{tag.hex()}{_cipher(mask.secret, tag, data).hex()}]"


def _tag(secret: str, data: bytes) -> bytes:
    return hmac.digest(_stretched(secret), data, "sha256")[:8]


def _cipher(secret: str, tag: bytes, data: bytes) -> bytes:
    return bytes(map(xor, data, shake_256(_stretched(secret) + tag).digest(len(data))))


@cache
def _stretched(secret: str) -> bytes:
    """Slow, so that a weak password is hard to guess from a sealed text."""
    return pbkdf2_hmac("sha256", os.fsencode(secret), b"sandbox steps", 100_000)


def _each_text(value: Any, change: Callable[[str], str], part: str = "") -> Any:
    """A JSON value with each string changed, and each key that is not a name of ours."""
    if isinstance(value, list | tuple):
        return [_each_text(one, change, part) for one in value]
    if not isinstance(value, dict):
        return change(value) if isinstance(value, str) else value
    changed: dict[str, Any] = {}
    for key, one in value.items():
        name = change(key) if part in _FREE_PARTS else key
        while name in changed:
            name += "*"
        within = "result" if part in _FREE_PARTS or part in _ROW_PARTS else key
        changed[name] = _each_text(one, change, within)
    return changed


def _read_environment() -> None:
    """At every use, since an agent may set or replace a key, as by loading a .env file."""
    for name in _watched_variables(len(os.environ), round(time.monotonic(), 2)):
        _read_variable(name, os.environ.get(name, ""))


@lru_cache(maxsize=1)
def _watched_variables(count: int, moment: float) -> list[str]:
    """Listing the environment is slow, so it is done when the count of variables changes, and
    otherwise once in a hundredth of a second."""
    return [name for name in os.environ if _SECRET_NAME.search(name) or _URL_NAME.search(name)]


@cache
def _read_variable(name: str, value: str) -> None:
    if _SECRET_NAME.search(name):
        keep_secret(value := value.strip())
        if not _DISTINCTIVE.fullmatch(value):  # it may hold several, or be JSON
            if _SURE_NAME.search(name) and _NO_WORD.fullmatch(value) and not _is_path(value):
                _learn(value, MASK, forms(value))
            for part in _PART.findall(value.replace("\\n", " ")):
                keep_secret(part)
    else:
        for secret in secrets_in(value):
            keep_secret(secret)


def _is_path(value: str) -> bool:
    """An AWS key, too, may begin with a slash."""
    return value.startswith("/") and os.path.exists(value)  # noqa: PTH110 (it never raises)
