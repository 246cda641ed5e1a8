"""Reading SQL only as far as its statements, and what each of them is for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

FLAGS = re.IGNORECASE | re.VERBOSE | re.DOTALL
# Where a word is not a keyword: in comments, which may hold one other, text and quoted names.
QUOTED = r"""
    --[^\n]*
  | /\*(?:/\*.*?\*/|.)*?\*/
  | (?<![\w$])E'(?:[^'\\]|\\.|'')*+'
  | '[^']*'
  | "[^"]*"
"""
DOLLAR_QUOTED = r"(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)"
# These outlast a database, or change another one.
SERVER_WIDE = re.compile(
    r"""(CREATE|ALTER|DROP|COMMENT\s+ON)\s+(DATABASE|SYSTEM|TABLESPACE|SUBSCRIPTION)\b
      | (GRANT|REVOKE)\b.*\bON\s+(DATABASE|TABLESPACE|PARAMETER)\b | (REASSIGN|DROP)\s+OWNED\b""",
    FLAGS,
)
ABOUT_ROLES = re.compile(
    r"(CREATE|ALTER|DROP)\s+(ROLE|GROUP|USER(?!\s+MAPPING))\b | (GRANT|REVOKE)\b(?!.*\bON\b)", FLAGS
)
_TOKEN = re.compile(rf"{QUOTED} | {DOLLAR_QUOTED} | \\[^\n]* | BEGIN\s+ATOMIC\b | \w+ | \S", FLAGS)
_COPY = re.compile(r"COPY\b.*\bFROM\s+STDIN\b", FLAGS)
_END_OF_COPY = re.compile(r"^\\\.\r?$|\Z", re.MULTILINE)


class Statement(NamedTuple):
    start: int
    sql: str  # or one of psql's commands, which begin with a backslash
    rows: str | None = None  # of COPY FROM stdin


def statements(text: str) -> Iterator[Statement]:
    start, position, brackets, blocks = None, 0, 0, 0
    while found := _TOKEN.search(text, position):
        token, position = found[0].upper(), found.end()
        if token.startswith(("--", "/*")):
            continue
        if token.startswith("\\"):
            yield Statement(found.start(), found[0])
            continue
        start = found.start() if start is None else start
        # A rule has semicolons between brackets, and a function between BEGIN ATOMIC and END.
        if token in ("(", ")"):
            brackets += 1 if token == "(" else -1
        elif token.split() == ["BEGIN", "ATOMIC"] or (blocks and token == "CASE"):
            blocks += 1
        elif blocks and token == "END":
            blocks -= 1
        elif token == ";" and brackets <= 0 and not blocks:
            sql, rows = text[start:position], None
            if _COPY.match(sql) and (end := _END_OF_COPY.search(text, position)):
                rows, position = text[position : end.start()].partition("\n")[2], end.end()
            yield Statement(start, sql, rows)
            start = None
    if start is not None:
        yield Statement(start, text[start:])
