"""Whether SQL may store something, judged by its words alone."""

import re
from functools import lru_cache

_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|("[^"]*"|`[^`]*`)|--[^\n]*|/\*.*?(?:\*/|\Z)""", re.S)
# The first words of statements that store nothing. Any other statement is taken for a write.
_READS = {
    *("select", "with", "values", "table", "show", "describe", "desc", "explain", "pragma"),
    *("set", "reset", "use", "begin", "start", "commit", "rollback", "savepoint", "release"),
    *("close", "unlisten", "deallocate", "discard"),  # which a pool sends
}
_WRITES_INSIDE = {"into"}, {"update", "set"}, {"delete", "from"}  # as after WITH
# A word before brackets, unless it names the columns of an alias or of a WITH query.
_CALLED = re.compile(r"\bas\s+\w+\s*\(|(\w+)\s*\((?![\w\s,]*\)\s*as\s*(?:\(|materialized|not))")
# Keywords, types and the servers' own functions. A function of the user's can write.
_HARMLESS = re.compile(
    r"all|and|any|array|as|between|by|case|cube|distinct|else|except|exists|filter|from|group"
    r"|having|i?like|in|intersect|join|lateral|limit|materialized|not|offset|on|or|over|rollup|row"
    r"|select|some|then|union|using|values|when|where|against|match"
    r"|(var)?char|varying|decimal|numeric|time(stamp)?(tz)?|vector"
    r"|abs|age|avg|[blr]?trim|cast|ceil(ing)?|coalesce|concat(_ws)?|convert|count|database|date"
    r"|datediff|day|(dense_)?rank|extract|floor|format|greatest|if|ifnull|lag|lead|least|left"
    r"|length|lower|[lr]pad|max|md5|min|mod|month|now|nullif|position|power|random|replace|right"
    r"|round|similarity|sqrt|strpos|substr(ing)?|sum|trunc|unaccent|unnest|upper|version|year"
    r"|(array|bool|current|date|format|generate|group|jsonb?|make|pg|regexp|row|split|st|string"
    r"|to|ts)_\w+|\w+_to_tsquery|set_config"
)


@lru_cache(maxsize=256)
def possible_write(sql: str, has_functions: bool) -> str | None:
    """The words that may write, such as `INSERT`. Only a server `has_functions` that can."""
    bare = _QUOTED_OR_COMMENT.sub(lambda found: " quoted " if found[1] else " ", sql).lower()
    for statement in bare.split(";"):
        if not (words := re.findall(r"\w+", statement)):
            continue
        if words[0] not in _READS:
            return str(words[0]).upper()
        if any(map(set(words).issuperset, _WRITES_INSIDE)):
            return f"a {words[0].upper()} that writes"
        for name in _CALLED.findall(statement) if has_functions else ():
            if name and not _HARMLESS.fullmatch(name):
                return f"a call of {name}(), which may write,"
    return None
