"""SQL as nested tokens, to which text can be added without changing the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_TOKEN = re.compile(
    r"""((?:\s|--[^\n]*|/\*.*?\*/)*+)"""
    r"""([xX]?'(?:[^']|'')*+'|"(?:[^"]|"")*+"|`[^`]*`|\[[^]]*]"""
    r"""|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w*|[?:@$]?[\w$]+|->>|->|<[<>]|>>|\|\||.|\Z)""",
    re.DOTALL,
)
VIRTUAL_TABLE = re.compile("CREATE VIRTUAL", re.IGNORECASE)
_CLOSERS = {"(": ")", "CASE": "END"}


class Kind(NamedTuple):
    """What is known of a value's type."""

    name: str = ""  # such as "decimal"
    scale: int | None = None  # the places with which a server would write a decimal
    column: int | None = None  # the number of the column that a text is taken from


Results = list[tuple[str, Kind]]  # the columns of a table or query, with their names


@dataclass
class Token:
    """A word or sign. One that opens brackets or a CASE holds all up to its end."""

    gap: str  # the spaces and comments in front of it
    text: str
    word: str  # in capitals, to compare with keywords
    name: str  # without quotes and in lower case, as SQLite compares names
    inner: list["Token"] = field(default_factory=list)
    end: str = ""
    kind: Kind = Kind()  # noqa: RUF009
    results: Results = field(default_factory=list)  # of a SELECT


def parse(sql: str) -> list[Token]:
    opened, last = [Token("", "", "", "")], ""
    for gap, text in _TOKEN.findall(sql):
        word = "_" if last == "." else text.upper()  # after a dot, even END is a name
        last = text
        if word == _CLOSERS.get(opened[-1].word):
            opened.pop().end = gap + text
        elif text:
            name = text[1:-1] if text.startswith(('"', "`", "[")) else text
            opened[-1].inner.append(token := Token(gap, text, word, name.lower()))
            if word in _CLOSERS:
                opened.append(token)
    return opened[0].inner


def as_sql(tokens: list[Token]) -> str:
    return "".join(one.gap + one.text + as_sql(one.inner) + one.end for one in tokens)


def wrap(tokens: list[Token], before: str, after: str) -> None:
    if tokens:
        tokens[0].text = before + tokens[0].text
        tokens[-1].end += after


def split(tokens: list[Token], *separators: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.word in separators:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def walk(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from walk(token.inner)


def until(tokens: list[Token], *ends: str) -> list[Token]:
    for at, token in enumerate(tokens):
        found = token.word in ends or f"{token.word} {word_at(tokens, at + 1)}" in ends
        if found and tokens[at - 1].word != "DISTINCT":  # as in IS DISTINCT FROM
            return tokens[:at]
    return tokens


def sort_terms(tokens: list[Token], at: int) -> list[list[Token]]:
    """If an ORDER BY starts here, each thing that it sorts by, with its direction."""
    if (tokens[at].word, word_at(tokens, at + 1)) != ("ORDER", "BY"):
        return []
    terms = until(tokens[at + 2 :], "LIMIT", "RETURNING", "ON CONFLICT")
    if terms and terms[-1].word in ("PRECEDING", "FOLLOWING", "ROW", "OTHERS", "TIES", "GROUP"):
        terms = until(terms, "ROWS", "RANGE", "GROUPS")  # a window's frame
    return [term for term in split(terms, ",") if term]


def number_parameters(tokens: list[Token]) -> None:
    """So that `given` can find their values."""
    for number, token in enumerate(one for one in walk(tokens) if one.word == "?"):
        token.name = f"?{number}"


def given(token: Token | None, parameters: Any) -> Any:
    """The value of a parameter or of text in quotes, or else None."""
    if token is None:
        return None
    if token.word.startswith("'"):
        return token.text[1:-1].replace("''", "'")
    return None if (key := parameter_key(token, parameters)) is None else parameters[key]


def parameter_key(token: Token, parameters: Any) -> str | int | None:
    """Its name or place among the parameters, if it is one of them."""
    if isinstance(parameters, dict):
        name = token.text[1:]
        return name if token.word.startswith(":") and name in parameters else None
    place = int(token.name[1:]) if token.word == "?" else len(parameters)
    return place if place < len(parameters) else None


def word_at(tokens: list[Token], at: int) -> str:
    return tokens[at].word if at < len(tokens) else ""
