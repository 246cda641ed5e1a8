"""Keeping keys out of whatever is stored or shown."""

import os
import re
from functools import cache

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"(?=.*[A-Za-z])[\w.~+/=:@!#$%^&*-]{12,}", re.ASCII)
MASK = "[redacted]"


@cache
def _secrets() -> list[bytes]:
    values = {value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    secrets = [v for v in values if _SECRET_VALUE.fullmatch(v) and not v.startswith("/")]
    return sorted(map(str.encode, secrets), key=len, reverse=True)


def redact(data: bytes) -> bytes:
    """JSON or text without the value of any environment variable that is named like a secret."""
    for secret in _secrets():
        data = data.replace(secret, MASK.encode())
    return data
