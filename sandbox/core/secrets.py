"""Keeping keys out of whatever is stored or shown."""

import json
import os
import re
import threading
from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    from sandbox.core.model_spec import ModelSpec

MASK = "[redacted]"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
# A value is masked wherever it appears only if it could not be an ordinary word or number.
_DISTINCTIVE = re.compile(r"(?!/)(?=.*[A-Za-z])(?=.{12}|.*\d)[^\s,{\[]{8,}")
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
_VARIABLE = re.compile(r"\$\{?[A-Z_]+\}?")
_LOGIN = re.compile(r"""://([^\s/:@"']*):?([^\s/"'\\]*)@""")
_HEAD_BYTES = 12  # fewer give little of a key away
_FILE = re.compile(r".*\.[a-z]{2,4}")

_masks: dict[bytes, bytes] = {}  # what this process has learnt to hide, longest first
_learning = threading.Lock()


def redact(data: bytes) -> bytes:
    """JSON or text without the keys in the environment, or any that `concealed` has seen."""
    _read_environment(len(os.environ))
    for secret, mask in _masks.items():
        data = data.replace(secret, mask)
        if len(secret) > _HEAD_BYTES and secret[:_HEAD_BYTES] in data:
            for end in range(len(secret) - 1, _HEAD_BYTES - 1, -1):  # a finding cut it short
                for ellipsis in "…".encode(), rb"\u2026":
                    data = data.replace(secret[:end] + ellipsis, mask + ellipsis)
    return data


def masked(text: str) -> str:
    """`redact` for text. Do it before cutting text short: a part of a key may not be known."""
    return redact(text.encode()).decode()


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
            _learn(found[0], text[found.start() : start] + MASK + text[end : found.end()])
    return redact(os.fsencode(text)).decode(errors="replace")


def secrets_in(text: str) -> list[str]:
    """The keys in a URL or a command line that can be told from ordinary text."""
    values = (
        spelt for found in _found(text) for spelt in (found["value"], unquote(found["value"]))
    )
    spellings = dict.fromkeys([*values, *_basic_logins(text)])
    return [value for value in spellings if _DISTINCTIVE.fullmatch(value)]


def keep_secret(value: str) -> None:
    if _DISTINCTIVE.fullmatch(value := value.strip()):
        # As it stands in plain text, and in JSON with and without escapes.
        escaped = (json.dumps(value, ensure_ascii=flag)[1:-1] for flag in (False, True))
        for spelling in {value, *escaped}:
            _learn(spelling, MASK)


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


def _learn(secret: str, mask: str) -> None:
    global _masks  # replaced whole, since other threads are reading it
    with _learning:
        known = _masks | {os.fsencode(secret): os.fsencode(mask)}
        _masks = dict(sorted(known.items(), key=lambda pair: -len(pair[0])))


@cache
def _read_environment(size: int) -> None:
    """Again whenever it grows, as when an agent loads a .env file."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name):
            keep_secret(value)
        elif name.upper().endswith(("URL", "URI", "ENDPOINT", "PROXY")):
            for secret in secrets_in(value):
                keep_secret(secret)
