"""The values that a statement compares with enums. PostgreSQL refuses one that is no label."""

import re
from collections.abc import Iterator

from sandbox.backends.sqlite.expressions import operand_end
from sandbox.backends.sqlite.kinds import ENUM, find_kinds, is_query, kind_of
from sandbox.backends.sqlite.sql_text import (
    Results,
    Token,
    number_parameters,
    parse,
    split,
    word_at,
)

Label = tuple[str, Token]  # the kind of an enum, and what may be a literal or a parameter

_COMPARISON = re.compile("[<>=!]+|IS(NOT)?(DISTINCTFROM)?|(NOT)?BETWEEN")


def compared_labels(sql: str, tables: dict[str, Results]) -> list[Label]:
    find_kinds(tokens := parse(sql), tables)
    number_parameters(tokens)
    return list(_labels(tokens))


def _labels(tokens: list[Token], in_case: bool = False) -> Iterator[Label]:
    for token in tokens:
        yield from _labels(token.inner, token.word == "CASE")
    signs, values = _operands(tokens)
    assigns = any(token.word == "SET" for token in tokens)
    for at in range(1, len(values)):
        before, sign, after = signs[at - 1 : at + 2]
        left, right = values[at - 1 : at + 1]
        if "||" in (before, after) or (assigns and before in ("SET", ",")):
            continue
        if sign in ("IN", "NOTIN") and not is_query(right[0]):
            listed = right[0].inner[word_at(right[0].inner, 0) == "VALUES" :]
            for one in split(listed, ","):
                yield from _pair(left, one)
        elif sign == "WHEN" and in_case and not signs[0]:  # as in CASE level WHEN 'low'
            yield from _pair(values[0], right)
        elif sign == "AND" and before.endswith("BETWEEN"):
            yield from _pair(values[at - 2], right)
        elif _COMPARISON.fullmatch(sign):
            yield from _pair(left, right)
            yield from _pair(right, left)


def _operands(tokens: list[Token]) -> tuple[list[str], list[list[Token]]]:
    """The signs and keywords around the operands, of which there is one more, and the operands."""
    signs, values, at = [""], [], 0
    while at < len(tokens):
        if end := operand_end(tokens, at):
            values.append(tokens[at:end])
            signs.append("")
        else:
            signs[-1] += tokens[at].word
        at = end or at + 1
    return signs, values


def _pair(value: list[Token], other: list[Token]) -> Iterator[Label]:
    if len(other) != 1:
        return
    row = split(value[0].inner, ",") if word_at(value, 0) == "(" else []
    if len(row) > 1 and not is_query(value[0]):
        for part, other_part in zip(row, split(other[0].inner, ","), strict=False):
            yield from _pair(part, other_part)
    elif (kind := kind_of(value).name).startswith(ENUM):
        yield kind, other[0]
