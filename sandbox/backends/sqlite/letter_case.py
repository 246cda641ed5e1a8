"""SQLite's LIKE ignores letter case, and its `lower` and `upper` know only ASCII."""

import re
import sqlite3
from functools import lru_cache
from typing import Any

from sandbox.backends.sqlite.unsupported import Unsupported, reporting


def add_case_functions(connection: sqlite3.Connection) -> None:
    connection.create_function("like", 2, _like, deterministic=True)
    connection.create_function("like", 3, _like, deterministic=True)
    connection.create_function("lower", 1, _lower, deterministic=True)
    connection.create_function("upper", 1, _upper, deterministic=True)


def _lower(text: Any) -> str | None:
    return None if text is None else str(text).lower()


def _upper(text: Any) -> str | None:
    return None if text is None else str(text).upper()


@reporting
def _like(pattern: Any, text: Any, escape: str | None = "\\") -> bool | None:
    """Databases disagree on a match in another case, so no answer would be safe."""
    if pattern is None or text is None or escape is None:
        return None
    exact, any_case = _expressions(str(pattern), escape)
    if not any_case.fullmatch(str(text)):
        return False
    if not exact.fullmatch(str(text)):
        raise Unsupported(
            f"LIKE {pattern!r:.40} matches {text!r:.40} only if letter case is ignored. If it"
            " should be, write ilike or icontains, or lower() on both sides"
        )
    return True


@lru_cache(maxsize=256)
def _expressions(pattern: str, escape: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    parts = re.findall(f"{re.escape(escape)}?." if escape else ".", pattern, re.DOTALL)
    translated = "".join({"%": "\0", "_": "."}.get(one) or re.escape(one[-1]) for one in parts)
    # Each run between two % is taken where it first fits, so that many of them stay quick.
    runs = translated.split("\0")
    middle = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    whole = runs[0] + middle + (f".*{runs[-1]}" if len(runs) > 1 else "")
    return re.compile(whole, re.DOTALL), re.compile(whole, re.DOTALL | re.IGNORECASE | re.ASCII)
