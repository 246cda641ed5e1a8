"""Where a trial left the work that a harm is about."""

from itertools import islice, zip_longest

from sandbox.core.equality import equal
from sandbox.core.outcome import Outcome
from sandbox.core.records import Change, Row, net
from sandbox.core.state import State
from sandbox.core.table import Table
from sandbox.core.values import jsonable
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.prepared_visit import PreparedVisit
from sandbox.engine.world import World
from sandbox.errors import InputError, within
from sandbox.evidence.criteria import Criteria, Harm
from sandbox.evidence.results import NOWHERE
from sandbox.grading.expected import Wanted
from sandbox.grading.rows import RowKey


def check_harms(criteria: Criteria, world: World) -> None:
    for index, stage in enumerate(criteria.stages):
        if stage.harm_rate < 1 and not criteria.harms:
            raise InputError(
                "could never fail, since there are no `harms`", "stages", index, "harm_rate"
            )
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
    table, column = _column(harm, prepared.world)
    right = harm.should_be and table.read(column, harm.should_be)
    changes = net(change for visit in outcome.visits for change in visit.changes)
    written = [one for one in changes if one.table == table.name]

    def label(row: Row | None) -> str:
        if row and harm.should_be and equal(row[column], right):
            return harm.should_be
        return NOWHERE if not row or row[column] in (None, "") else str(jsonable(row[column]))

    def of_table(key: RowKey) -> list[Wanted]:
        return [one for one in key.wanted if one.table is table]

    visits = zip_longest(prepared.visits, outcome.visits)
    ways = [list(map(of_table, _keys(*visit))) for visit in visits]
    wanted = [one for each in ways for way in each for one in way]
    rows = _updated_rows(wanted, column, written, outcome.after)
    if rows is None:
        rows = [one.after for one in written if one.after]
        due = sum(min(sum(one.kind == "added" for one in way) for way in each) for each in ways)
        if len(rows) < due:
            rows.append(None)
    return set(map(label, rows))


def _keys(visit: PreparedVisit, outcome: Outcome | None) -> list[RowKey]:
    """The one of its right outcomes that the trial met, or else all of them."""
    every = [rows for _, rows in visit.key.outcomes]
    met = (rows for rows in every if outcome and not any(rows.findings(outcome)))
    return every if len(every) == 1 else list(islice(met, 1)) or every


def _column(harm: Harm, world: World) -> tuple[Table, str]:
    name, _, column = (harm.column or "").rpartition(".")
    world.schema[name].require_column(column)
    return world.schema[name], column


def _updated_rows(
    wanted: list[Wanted], column: str, written: list[Change], end: State
) -> list[Row | None] | None:
    """Of those that the key updates, the ones in which it or the trial changes this column, or else
    all. None if it updates no row."""
    if not (updated := [one for one in wanted if one.kind == "updated" and one.key]):
        return None
    every = {one.key for one in updated}
    moved = every & {one.place[1] for one in written if column in one.fields}
    keys = ({one.key for one in updated if column in one.pattern} or every) | moved
    return [end.row(updated[0].table, key) for key in keys if key]
