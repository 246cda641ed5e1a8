"""Keeping rows in the same order on disk for every trial.

A query without ORDER BY returns them in that order, and a row that is put back moves. So a small
table is rewritten in the order of its key. For a large one that would cost too much.
"""

from collections.abc import Iterable

from sandbox.backends.postgres.change_log import Relation
from sandbox.backends.postgres.server import Connection

MOST_ROWS = 1000
_SMALL = f"""
SELECT indrelid::regclass::text, format('CLUSTER %s USING %I', indrelid::regclass, i.relname)
FROM pg_index JOIN pg_class t ON t.oid = indrelid JOIN pg_class i ON i.oid = indexrelid
WHERE indisprimary AND t.relkind = 'r' AND t.reltuples <= {MOST_ROWS}"""
# A service may keep a transaction open that has read the table, and must not be waited for.
_FUNCTION = """
CREATE FUNCTION _sandbox.sort(leaf text, statement text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    EXECUTE format('LOCK ONLY %s NOWAIT; %s', leaf, statement);
EXCEPTION WHEN lock_not_available THEN NULL;
END $$"""


class RowOrder:
    """Make it once the starting rows have been counted by ANALYZE."""

    def __init__(self, connection: Connection) -> None:
        self._statements: dict[str, str] = dict(connection.execute(_SMALL).fetchall())
        connection.execute(_FUNCTION)

    def sort(self, connection: Connection, relations: Iterable[Relation]) -> None:
        small = [leaf for one in relations for leaf in one.leaves if leaf in self._statements]
        if small:
            connection.execute(
                "SELECT _sandbox.sort(a, b) FROM unnest(%s::text[], %s::text[]) AS each (a, b)",
                [small, [self._statements[leaf] for leaf in small]],
            )
