"""Plain text for a terminal."""

import re
from collections.abc import Sequence

import click

from sandbox.core.secrets import masked

# Control characters, and those that reorder or break a line, are shown and never obeyed.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_COLOURS = {
    **dict.fromkeys(["pass", "passed"], "green"),
    **dict.fromkeys(["fail", "failed", "breached"], "red"),
    **dict.fromkeys(["inconclusive", "errored", "pending"], "yellow"),
}


def inert(text: object) -> str:
    """Text from a user or an agent, safe to print. It may still have several lines."""
    escaped = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))
    return masked(escaped)


def one_line(text: object, limit: int = 240) -> str:
    line = " ".join(inert(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def indented(text: object, spaces: int, most_lines: int = 12) -> list[str]:
    lines = inert(text).splitlines()
    if len(lines) > most_lines:
        lines[most_lines:] = [f"… and {len(lines) - most_lines} more lines"]
    return [" " * spaces + (line if len(line) <= 400 else line[:399] + "…") for line in lines]


def coloured(status: str, width: int = 0) -> str:
    """The word says it all; the colour only helps."""
    word = status.upper() if status in _COLOURS else status
    return click.style(word.ljust(width), fg=_COLOURS.get(status), bold=status in _COLOURS)


def table(rows: Sequence[Sequence[object]], header: Sequence[str] = ()) -> list[str]:
    cells = [[one_line(cell) for cell in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return [click.style(lines[0], bold=True), *lines[1:]] if header else lines
