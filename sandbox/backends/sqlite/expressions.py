"""Changes to the expressions in SQL that make SQLite work them out as a server does, or refuse."""

import re

from sandbox.backends.sqlite.columns import ENUM, Columns
from sandbox.backends.sqlite.sql_text import Token, split, until, walk, word_at, wrap

Size = tuple[int | None, int | None]  # a decimal column's precision and scale

DECIMAL_TYPES = ("NUMERIC", "DECIMAL")
_OPERATORS = ("+", "-", "*", "/", "%")
_TIGHTER = (".", "||", "->", "->>", "COLLATE", "FILTER", "OVER")  # than arithmetic
_KEYWORDS = re.compile(
    "ALL|AND|AS|BETWEEN|BY|CHECK|DEFAULT|DISTINCT|ELSE|ESCAPE|FROM|GLOB|HAVING|IN|IS|LIKE|LIMIT"
    "|NOT|OFFSET|ON|OR|RETURNING|SELECT|SET|THEN|VALUES|WHEN|WHERE"
)
_OPERAND = re.compile(r"""[\w'"`[(?:@$]|\.\d""")
_FRACTION = re.compile(r"\d+\.\d*|\.\d+")
_COMPARISONS = ("=", "<", ">", "IS", "IN", "BETWEEN")
_KEEP_TYPE = ("COALESCE", "NULLIF", "SUM", "MIN", "MAX", "ABS", "ROUND")
_SQLITES_OWN = {"JULIANDAY", "STRFTIME", "UNIXEPOCH"}  # SQL with these means SQLite's casts too
_ONE_ROW = (  # around a subquery that gives a value, of which SQLite would take the first
    "SELECT * FROM (/*added*/",
    ") GROUP BY NULL HAVING count(*) = 1 OR sandbox_many_rows()",
)
_ADDED = re.compile(
    "|".join(map(re.escape, _ONE_ROW))
    + rf"""|"sandbox_\w+"\(|/\*added\*/[^)]*\)| COLLATE {ENUM}\d+|,'([-+*/%])',"""
)


def find_kinds(statement: list[Token], columns: Columns) -> None:
    columns.mark(statement)
    aliases: dict[str, str] = {}
    for _ in range(2):  # an alias is often used before it is given
        _infer_kinds(statement, aliases)


def rewrite_expressions(statement: list[Token], columns: Columns) -> None:
    find_kinds(statement, columns)
    _rewrite(statement, {token.word for token in walk(statement)})


def as_written(label: str) -> str:
    """The name of a result's column, which SQLite takes from the rewritten text."""
    return _ADDED.sub(r"\1", label)


def round_to(value: list[Token], size: Size | None) -> None:
    wrap(value, *rounding(size))


def rounding(size: Size | None) -> tuple[str, str]:
    if size is None:
        return "", ""
    scale = size[1] or 0 if any(size) else "NULL"
    return '"sandbox_decimal"(', f"/*added*/, {size[0] or 'NULL'}, {scale})"


def size_of(kind: list[Token]) -> Size:
    numbers = [int(one.text) for one in walk(kind[1:2]) if one.text.isdigit()]
    precision, scale, *_ = *numbers, None, None
    return precision, scale


def _infer_kinds(tokens: list[Token], aliases: dict[str, str]) -> None:
    """A server gives all the branches of a CASE or coalesce one type. SQLite types each value."""
    for at, token in enumerate(tokens):
        _infer_kinds(inner := token.inner, aliases)
        before = tokens[at - 1].word if at else ""
        if token.word == "CASE":
            starts = [n + 1 for n, one in enumerate(inner) if one.word in ("THEN", "ELSE")]
            token.kind = _common_kind([until(inner[n:], "WHEN", "ELSE") for n in starts])
        elif token.word == "(" and before == "CAST":
            token.kind = "decimal" if word_at(split(inner, "AS")[-1], 0) in DECIMAL_TYPES else ""
        elif token.word == "(" and (before in _KEEP_TYPE or not _is_operand(before)):
            token.kind = _common_kind(split(until(inner, "FROM"), ","))
        elif before == "AS":
            item = split(split(tokens[: at - 1], ",")[-1], "SELECT")[-1]
            aliases[token.name] = _common_kind([item])
        elif _FRACTION.fullmatch(token.word) or before == "AVG":
            token.kind = "decimal"
        elif word_at(tokens, at + 1) not in ("(", "."):
            token.kind = token.kind or aliases.get(token.name, "")


def _common_kind(values: list[list[Token]]) -> str:
    values = [one for one in values if not any(token.word in _COMPARISONS for token in one)]
    kinds = [token.kind for value in values for token in value]
    enums = [kind for kind in kinds if kind.startswith(ENUM)]
    return next((kind for kind in ("float", "decimal", *enums) if kind in kinds), "")


def _rewrite(tokens: list[Token], words: set[str], in_list: bool = False) -> None:
    """`words` are those of the whole statement. In a list, each item must be a single value."""
    for at, token in enumerate(tokens):
        before, inner = tokens[at - 1].word if at else "", token.inner
        _rewrite(inner, words, before in ("COALESCE", "VALUES"))
        if token.word == "CASE" or (before, token.word) == ("COALESCE", "("):
            if token.kind in ("decimal", "float"):
                _call(tokens[at - 1 : at + 1] if token.word == "(" else [token], "fraction")
            elif token.kind.startswith(ENUM):
                token.end += f" COLLATE {token.kind}"
        elif before == "CAST" and len(parts := split(inner, "AS")) == 2 and all(parts):
            _cast(parts[0], parts[1], words)
        elif before == "ROUND" and len(split(inner, ",")) == 1 and _may_be_float(inner):
            _call(inner, "whole", "1")
        elif word_at(inner, 0) == "SELECT" and "LIMIT" not in [one.word for one in inner]:
            if in_list or before in (*_OPERATORS, "=", "<", ">", "SELECT", "THEN", "ELSE"):
                wrap(inner, *_ONE_ROW)
        elif token.word.startswith("'") and before == "=" and tokens[at - 2].kind == "boolean":
            _call([token], "boolean")
    for at in (at for at, token in enumerate(tokens[1:-1], 1) if token.word == "||"):
        right = at + {".": 3, "(": 2}.get(word_at(tokens, at + 2), 1)
        if problem := _text_problem([tokens[at - 1], *tokens[right : right + 1]], words):
            _call(tokens[at + 1 : right + 1], "refuse_value", problem)
    _calculate(tokens)


def _cast(value: list[Token], kind: list[Token], words: set[str]) -> None:
    name = kind[0].word
    if name in DECIMAL_TYPES:
        round_to(value, size_of(kind))
        kind[0].text = f"REAL {kind[0].text}"
    elif re.fullmatch(r"(BIG|SMALL)?INT(EGER|\d)?", name):
        if _mentions(value, "decimal") or not words & _SQLITES_OWN:
            _call(value, "whole", str(int(_may_be_float(value))))
    elif name in ("REAL", "FLOAT", "DOUBLE"):
        _call(value, "float")
    elif name in ("BOOLEAN", "BOOL"):
        _call(value, "boolean")
    elif re.search("CHAR|TEXT|CLOB", name):
        if problem := _text_problem(value[-1:], words):
            _call(value, "refuse_value", problem)
        _call(value, "text", str(size_of(kind)[0] or "NULL"))
    elif name != "BLOB" and name.isalnum():
        _call(value, "refuse_value", f"'a cast to {name}'")


def _text_problem(values: list[Token], words: set[str]) -> str | None:
    """SQLite would store 5.0 for 5.00, 1 for true, and a time in a format of its own."""
    kinds = [one.kind for one in values if one.kind in ("decimal", "float", "boolean", "time")]
    if kinds and words & {"INSERT", "UPDATE"}:
        return f"'a {kinds[0]} turned into text. Format it in Python'"
    return None


def _calculate(tokens: list[Token]) -> None:
    """`a + b` becomes `sandbox_calculate(a, '+', b)`."""
    start = 0
    while start < len(tokens):
        end, signs = _operand_end(tokens, start), []
        while end and word_at(tokens, end) in _OPERATORS and _operand_end(tokens, end + 1):
            signs.append(end)
            end = _operand_end(tokens, end + 1)
        if signs and _mentions(tokens[start:end], "float"):
            for at in (at for at in signs if tokens[at].word == "/"):
                _call(tokens[at + 1 : _operand_end(tokens, at + 1)], "divisor")
        elif signs:
            _call(tokens[start:end], "calculate")
            for at in signs:
                tokens[at].text = f",'{tokens[at].text}',"
        start = end or start + 1


def _is_operand(word: str) -> bool:
    return bool(_OPERAND.match(word)) and not _KEYWORDS.fullmatch(word)


def _operand_end(tokens: list[Token], at: int) -> int:
    """The place after the operand that starts here, or 0 if none does."""
    while word_at(tokens, at) in ("+", "-"):
        at += 1
    if not _is_operand(word_at(tokens, at)):
        return 0
    at += 2 if word_at(tokens, at + 1) == "(" else 1  # a function's arguments
    return (_operand_end(tokens, at + 1) or at) if word_at(tokens, at) in _TIGHTER else at


def _call(value: list[Token], function: str, *arguments: str) -> None:
    wrap(value, f'"sandbox_{function}"(', f"/*added*/{''.join(f', {one}' for one in arguments)})")


def _may_be_float(value: list[Token]) -> bool:
    has_parameter = any(token.word.startswith(("?", ":")) for token in walk(value))
    return _mentions(value, "float") or (has_parameter and not _mentions(value, "decimal"))


def _mentions(tokens: list[Token], kind: str) -> bool:
    return any(token.kind == kind for token in walk(tokens))
