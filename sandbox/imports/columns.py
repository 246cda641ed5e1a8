"""Reading a table in any format, and finding the columns that an import needs."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sandbox.errors import InputError, unknown
from sandbox.files.json_lines import read_objects
from sandbox.files.tables import TextTable, folded, read_table

_NO_READER = (".xls", ".xlsb", ".ods", ".numbers")


def read_rows(path: Path, expected: Iterable[str], sheet: str | None = None) -> TextTable:
    """CSV, Excel or JSON Lines, by the file's ending."""
    suffix = path.suffix.lower()
    if suffix in _NO_READER:
        raise InputError(f"{suffix} files cannot be read. Save it as .xlsx.", source=str(path))
    if suffix in (".xlsx", ".xlsm"):
        from sandbox.files.sheets import read_sheet

        table = read_sheet(path, expected, sheet)
    elif sheet is not None:
        raise InputError("--sheet is for Excel workbooks", source=str(path))
    elif suffix in (".jsonl", ".ndjson", ".json"):
        table = read_objects(path, expected)
    else:
        table = read_table(path, expected)
    if not table.rows:
        raise InputError("has no rows below its header", source=f"{path}:{table.header_line}")
    return table


class Columns:
    """The column for each role: the one that the user named, or the first of its usual names."""

    def __init__(self, usual: Mapping[str, Sequence[str]], named: Mapping[str, str | None]) -> None:
        self._named = {role: name for role, name in named.items() if name is not None}
        taken = set(map(folded, self._named.values()))
        self._wanted = {
            role: [name for name in names if folded(name) not in taken]
            for role, names in usual.items()
        } | {role: [name] for role, name in self._named.items()}

    @property
    def names(self) -> list[str]:
        return [name for names in self._wanted.values() for name in names]

    def found_in(self, table: TextTable) -> dict[str, str]:
        found = {}
        for role, names in self._wanted.items():
            if present := [name for name in names if name in table.columns]:
                found[role] = present[0]
            elif role in self._named:
                problem = unknown("column", names[0], table.columns)
                raise InputError(problem, source=f"{table.path}:{table.header_line}")
        return found


def lacking(table: TextTable, what: str, option: str) -> InputError:
    columns = ", ".join(table.columns[:25])
    problem = f"has no {what}. Its columns are: {columns}. Name the right one with {option}."
    return InputError(problem, source=f"{table.path}:{table.header_line}")
