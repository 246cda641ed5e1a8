"""Finding the columns that an import needs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sandbox.errors import InputError, unknown
from sandbox.files.table_formats import read_rows
from sandbox.files.tables import TextTable, folded


def read_columns(
    path: Path,
    sheet: str | None,
    usual: Mapping[str, Sequence[str]],
    named: Mapping[str, str | None],
    others: Sequence[str] = (),
) -> tuple[TextTable, dict[str, str]]:
    """A table, and its column for each role: the one that the user named, or else the first of
    the role's usual names that it has. `others` are further names that help to find the header."""
    chosen = {role: name for role, name in named.items() if name is not None}
    taken = set(map(folded, chosen.values()))
    wanted = {role: [n for n in names if folded(n) not in taken] for role, names in usual.items()}
    wanted |= {role: [name] for role, name in chosen.items()}
    expected = [name for names in wanted.values() for name in names]
    known = set(map(folded, expected))
    expected += {folded(name): name for name in others if folded(name) not in known}.values()
    table, found = read_rows(path, expected, sheet), {}
    for role, names in wanted.items():
        if present := [name for name in names if name in table.columns]:
            found[role] = present[0]
        elif role in chosen:
            problem = unknown("column", names[0], table.columns)
            raise InputError(problem, source=f"{path}:{table.header_line}")
    return table, found
