"""Whether SQL may store something, judged by its words alone."""

import re
from functools import lru_cache
from pathlib import Path

_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|("[^"]*"|`[^`]*`)|--[^\n]*|/\*.*?(?:\*/|\Z)""", re.S)
# The first words of statements that store nothing. Any other statement is taken for a write.
_READS = {
    *("select", "with", "values", "table", "show", "describe", "desc", "explain", "pragma"),
    *("set", "reset", "use", "begin", "start", "commit", "rollback", "savepoint", "release"),
    *("end", "attach", "detach"),
    *("close", "unlisten", "deallocate", "discard"),  # which a pool sends
}
_WRITES_INSIDE = {"into"}, {"update", "set"}, {"delete", "from"}  # as after WITH
_STORES_NO_ROW = re.compile(r"\s*create\s+(temp(orary)?\s|(table|index)\s+if\s+not\s+exists)")
# A word before brackets, unless they name the columns of an alias or of a WITH query.
_CALLED = re.compile(
    r"(?:\bas\s|\))\s*\w+\s*\((?=[\w\s,]*\))|(\w+)\s*\((?![\w\s,]*\)\s*as\s*(?:\(|mat|not))"
)
_KEYWORDS = re.compile(
    "against|all|and|any|array|as|between|by|case|cube|distinct|else|except|exists|filter|first"
    "|from|group|having|i?like|in|intersect|join|lateral|limit|match|materialized|next|not|offset"
    "|on|or|over|rollup|row|select|sets|some|then|union|using|values|when|where|zone"
)
# Types, and the functions of PostgreSQL, MySQL and common extensions that only read.
_FUNCTIONS = set(Path(__file__).with_name("reading_functions.txt").read_text().split())


@lru_cache(maxsize=256)
def possible_write(sql: str, has_functions: bool) -> str | None:
    """The words that may write, such as `INSERT`. Only a server `has_functions` that can."""
    bare = _QUOTED_OR_COMMENT.sub(lambda found: " quoted " if found[1] else " ", sql).lower()
    for statement in bare.split(";"):
        if not (words := re.findall(r"\w+", statement)) or _STORES_NO_ROW.match(statement):
            continue
        if words[0] not in _READS:
            return str(words[0]).upper()
        if any(map(set(words).issuperset, _WRITES_INSIDE)):
            return f"a {words[0].upper()} that writes"
        for name in _CALLED.findall(statement) if has_functions else ():
            known = name in _FUNCTIONS or name.startswith(("pg_", "st_"))
            if name and not (known or _KEYWORDS.fullmatch(name)):
                return f"a call of {name}(), which may write,"
    return None


def statements(sql: str) -> list[str]:
    """In lower case, and without their strings and comments."""
    return _QUOTED_OR_COMMENT.sub(lambda found: found[1] or " ", sql).lower().split(";")
