"""Where a trial left the work that a harm is about."""

from collections.abc import Iterator
from typing import Any

from sandbox.core.equality import equal
from sandbox.core.outcome import Outcome
from sandbox.core.records import net
from sandbox.core.table import Table
from sandbox.core.values import jsonable
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.world import World
from sandbox.errors import InputError, within
from sandbox.evidence.criteria import Criteria, Harm
from sandbox.evidence.results import NOWHERE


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
    """For each harm that the case tests and that names a column: its value at the end."""
    found = {}
    for name in criteria.harms_of(prepared.case.tags):
        if (harm := criteria.harms[name]).column:
            table, column = _column(harm, prepared.world)
            right = harm.should_be and table.read(column, harm.should_be)
            labels = {
                harm.should_be
                if harm.should_be and equal(row[column], right)
                else _label(row[column])
                for row in _rows(table, prepared, outcome)
            }
            found[name] = " and ".join(sorted(labels))[:200] or NOWHERE
    return found


def _column(harm: Harm, world: World) -> tuple[Table, str]:
    name, _, column = (harm.column or "").rpartition(".")
    world.schema[name].require_column(column)
    return world.schema[name], column


def _rows(table: Table, prepared: PreparedCase, outcome: Outcome) -> Iterator[dict[str, Any]]:
    """The rows that the answer key expects to be updated, or else those that the trial wrote."""
    keys = {
        wanted.key
        for visit in prepared.visits
        for _, rows in visit.key.outcomes
        for wanted in rows.wanted
        if wanted.table is table and wanted.kind == "updated" and wanted.key
    }
    if keys:
        return filter(None, (outcome.after.row(table, key) for key in keys))
    written = net(change for visit in outcome.visits for change in visit.changes)
    return filter(None, (one.after for one in written if one.table == table.name))


def _label(value: Any) -> str:
    return NOWHERE if value in (None, "") else str(jsonable(value))
