"""What a check means by a class or a table's name."""

from collections.abc import Sequence
from typing import Any

from sandbox.core.records import Row
from sandbox.core.table import Table


class Model:
    """The rows of one table. A subclass has only some of them, and may have more columns in the
    tables of its parents, under the same primary key."""

    def __init__(
        self, table: Table, parents: Sequence[Table] = (), only: tuple[str, set[Any]] | None = None
    ) -> None:
        self.table, self.parents = table, parents
        self.is_subclass = bool(parents or only)
        self._only = only  # the column that says which class a row is, and this class's values

    def includes(self, row: Row) -> bool:
        return self._only is None or row[self._only[0]] in self._only[1]

    def read(self, where: Row) -> Row:
        """A misspelt column or ill-typed value raises: matching nothing would let a check pass."""
        return {name: self._holder(name).read(name, value) for name, value in where.items()}

    def _holder(self, name: str) -> Table:
        if name in self.table.columns:
            return self.table
        return next((parent for parent in self.parents if name in parent.columns), self.table)
