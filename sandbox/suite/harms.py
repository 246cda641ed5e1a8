"""Where a trial left the work that a harm is about."""

from collections.abc import Iterable
from itertools import product

from sandbox.core.equality import equal
from sandbox.core.outcome import Outcome
from sandbox.core.records import Change, Row, net
from sandbox.core.state import State
from sandbox.core.table import Table
from sandbox.core.values import jsonable
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.world import World
from sandbox.errors import InputError, within
from sandbox.evidence.criteria import Criteria, Harm
from sandbox.evidence.results import NOWHERE
from sandbox.grading.expected import Wanted
from sandbox.grading.rows import RowKey


def check_harms(criteria: Criteria, world: World) -> None:
    for name, harm in criteria.harms.items():
        if harm.column:
            with within("harms", name, "column"):
                table, column = _column(harm, world)
            try:
                if harm.should_be:
                    table.read(column, harm.should_be)
            except InputError as error:
                raise InputError(error.message, "harms", name, "should_be") from None


def destinations(criteria: Criteria, prepared: PreparedCase, outcome: Outcome) -> dict[str, str]:
    """For each harm that the case tests and that names a column: its value at the end. It has none
    if no row of that table should change and none did."""
    found = {}
    for name in criteria.harms_of(prepared.case.tags):
        if (harm := criteria.harms[name]).column and (labels := _places(harm, prepared, outcome)):
            found[name] = " and ".join(sorted(labels))[:200]
    return found


def _places(harm: Harm, prepared: PreparedCase, outcome: Outcome) -> set[str]:
    """By the one of each visit's right outcomes that the trial came nearest to."""
    table, column = _column(harm, prepared.world)
    right = harm.should_be and table.read(column, harm.should_be)
    changes = net(change for visit in outcome.visits for change in visit.changes)
    written = [one for one in changes if one.table == table.name]

    def label(row: Row | None) -> str:
        if row and harm.should_be and equal(row[column], right):
            return harm.should_be
        return NOWHERE if not row or row[column] in (None, "") else str(jsonable(row[column]))

    def labels(keys: Iterable[RowKey]) -> set[str]:
        wanted = [one for key in keys for one in key.wanted if one.table is table]
        return set(map(label, _rows(wanted, column, written, outcome.after)))

    ways = product(*([rows for _, rows in visit.key.outcomes] for visit in prepared.visits))
    return min(map(labels, ways), key=lambda found: len(found - {harm.should_be}))


def _column(harm: Harm, world: World) -> tuple[Table, str]:
    name, _, column = (harm.column or "").rpartition(".")
    world.schema[name].require_column(column)
    return world.schema[name], column


def _rows(wanted: list[Wanted], column: str, written: list[Change], end: State) -> list[Row | None]:
    """Those in which the key expects this column to change or the trial changed it. If the key
    updates no row, they are those that the trial wrote, with None if it added too few."""
    if updated := [one for one in wanted if one.kind == "updated" and one.key]:
        moved = {one.place[1] for one in written if column in one.fields}
        every = {one.key for one in updated}
        keys = ({one.key for one in updated if column in one.pattern} or every) | (every & moved)
        return [end.row(updated[0].table, key) for key in keys if key]
    rows: list[Row | None] = [one.after for one in written if one.after]
    due = sum(one.kind != "removed" for one in wanted)
    return [*rows, None] if len(rows) < due else rows
