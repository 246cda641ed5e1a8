"""Changes to the expressions in SQL that make SQLite work them out as a server does, or refuse."""

import re

from sandbox.backends.sqlite.kinds import (
    DECIMAL_TYPES,
    ENUM,
    FLOAT_TYPES,
    OPERATORS,
    ROWS,
    Size,
    decimal_kind,
    is_operand,
    is_query,
    kind_of,
    size_of,
)
from sandbox.backends.sqlite.sql_text import Kind, Token, sort_terms, split, walk, word_at, wrap

TIMES = ("date", "time", "zoned")
_TIGHTER = (".", "->", "->>", "COLLATE", "FILTER", "OVER")  # than arithmetic
_SQLITES_OWN = {"JULIANDAY", "STRFTIME", "UNIXEPOCH"}  # SQL with these means SQLite's casts too
_ONE_ROW = (  # around a subquery that gives a value, of which SQLite would take the first
    "SELECT * FROM (/*added*/",
    ") GROUP BY NULL HAVING count(*) = 1 OR sandbox_many_rows()",
)
_ADDED = re.compile(
    "|".join(map(re.escape, _ONE_ROW))
    + r"""|"sandbox_\w+"\(|/\*added\*/[^)]*\)| COLLATE sandbox_\w+|,'([-+*/%])',"""
    + r"| /\*sandbox_nulls\*/NULLS (?:FIRST|LAST)"
)


def rewrite_expressions(statement: list[Token]) -> None:
    _rewrite(statement, {token.word for token in walk(statement)})


def as_written(label: str) -> str:
    """The name of a result's column, which SQLite takes from the rewritten text."""
    return _ADDED.sub(r"\1", label)


def rounding(size: Size) -> tuple[str, str]:
    return calling("decimal", size[0], decimal_kind(size).scale)


def formatting(kind: Kind) -> tuple[str, str]:
    """SQLite would write 5.0 for 5.00, 1 for true, and a time in a format of its own."""
    if kind == Kind("decimal"):
        return calling("refuse_value", "a calculated decimal turned into text. Round it first")
    if kind.name in ("decimal", "float", "boolean", "time", "zoned"):
        return calling("format", kind.name, kind.scale)
    return "", ""


def calling(function: str, *arguments: str | int | None) -> tuple[str, str]:
    """What to put before and after a value."""
    rest = "".join(", NULL" if one is None else f", {one!r}" for one in arguments)
    return f'"sandbox_{function}"(', f"/*added*/{rest})"


def _rewrite(tokens: list[Token], words: set[str]) -> None:
    """`words` are those of the whole statement."""
    for at, token in enumerate(tokens):
        before, inner = tokens[at - 1].word if at else "", token.inner
        _rewrite(inner, words)
        if token.word == "CASE" or (before, token.word) == ("COALESCE", "("):
            if token.kind.name in ("decimal", "float"):
                _call(tokens[at - 1 : at + 1] if token.word == "(" else [token], "fraction")
        elif before == "CAST" and len(parts := split(inner, "AS")) == 2 and all(parts):
            _cast(parts[0], parts[1], words)
        elif before == "ROUND" and len(split(inner, ",")) == 1 and _may_be_float(inner):
            _call(inner, "whole", 1)
        elif is_query(token) and token.kind != ROWS and "LIMIT" not in [one.word for one in inner]:
            wrap(inner, *_ONE_ROW)
        elif token.word.startswith("'") and before == "=" and tokens[at - 2].kind.name == "boolean":
            _call([token], "boolean")
    start = 0
    while start < len(tokens):
        if end := _calculate(tokens, start):
            if "||" in (tokens[start - 1].word, word_at(tokens, end)):
                _format(tokens[start:end], words)
            else:
                _keep_order(tokens[start:end])
        start = end or start + 1
    _place_nulls(tokens)


def _place_nulls(tokens: list[Token]) -> None:
    """PostgreSQL sorts a null after every value, and SQLite before."""
    for term in (term for at in range(len(tokens)) for term in sort_terms(tokens, at)):
        if "NULLS" not in [one.word for one in term]:
            place = "FIRST" if term[-1].word == "DESC" else "LAST"
            term[-1].end += f" /*sandbox_nulls*/NULLS {place}"


def _keep_order(value: list[Token]) -> None:
    """In SQLite a column's collation does not outlast a call, a CASE or a subquery."""
    name = kind_of(value).name
    made = value[0].word == "CASE" or is_query(value[0]) or word_at(value, 1) == "("
    if made and (name.startswith(ENUM) or name in TIMES):
        value[-1].end += f" COLLATE {'sandbox_time' if name in TIMES else name}"


def _format(value: list[Token], words: set[str]) -> None:
    if (kind := kind_of(value)) != Kind("decimal") or words & {"INSERT", "UPDATE"}:
        wrap(value, *formatting(kind))


def _cast(value: list[Token], kind: list[Token], words: set[str]) -> None:
    name = kind[0].word
    if name in DECIMAL_TYPES:
        wrap(value, *rounding(size_of(kind)))
        kind[0].text = f"REAL {kind[0].text}"
    elif re.fullmatch(r"(BIG|SMALL)?INT(EGER|\d)?", name):
        if _mentions(value, "decimal") or not words & _SQLITES_OWN:
            _call(value, "whole", int(_may_be_float(value)))
    elif name in FLOAT_TYPES:
        _call(value, "float")
    elif name in ("BOOLEAN", "BOOL"):
        _call(value, "boolean")
    elif re.search("CHAR|TEXT|CLOB", name):
        _format(value, words)
        _call(value, "text", size_of(kind)[0])
    elif name != "BLOB" and name.isalnum():
        _call(value, "refuse_value", f"a cast to {name}")


def _calculate(tokens: list[Token], start: int) -> int:
    """`a + b` becomes `sandbox_calculate(a, '+', b)`. Returns its end, or 0 if no value starts."""
    end, signs = operand_end(tokens, start), []
    while end and word_at(tokens, end) in OPERATORS and operand_end(tokens, end + 1):
        signs.append(end)
        end = operand_end(tokens, end + 1)
    if signs and _mentions(tokens[start:end], "float"):
        for at in (at for at in signs if tokens[at].word == "/"):
            _call(tokens[at + 1 : operand_end(tokens, at + 1)], "divisor")
    elif signs:
        _call(tokens[start:end], "calculate")
        for at in signs:
            tokens[at].text = f",'{tokens[at].text}',"
    return end


def operand_end(tokens: list[Token], at: int) -> int:
    """The place after the operand that starts here, or 0 if none does."""
    while word_at(tokens, at) in ("+", "-"):
        at += 1
    if not is_operand(word_at(tokens, at)):
        return 0
    at += 2 if word_at(tokens, at + 1) == "(" else 1  # a function's arguments
    return (operand_end(tokens, at + 1) or at) if word_at(tokens, at) in _TIGHTER else at


def _call(value: list[Token], function: str, *arguments: str | int | None) -> None:
    wrap(value, *calling(function, *arguments))


def _may_be_float(value: list[Token]) -> bool:
    has_parameter = any(token.word.startswith(("?", ":")) for token in walk(value))
    return _mentions(value, "float") or (has_parameter and not _mentions(value, "decimal"))


def _mentions(tokens: list[Token], kind: str) -> bool:
    return any(token.kind.name == kind for token in walk(tokens))
