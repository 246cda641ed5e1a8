"""Keys whose parts bear on each other: parents and children, repeats, allowances and sources."""

from dataclasses import replace

import pytest
from pydantic import ValidationError
from sqlmodel import Field

from sandbox import Case, Context, InputError, World, run, table_base

Table = table_base()


class Bill(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    name: str = ""
    status: str = "open"
    version: int = 0


class Line(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    bill_id: int = Field(foreign_key="bill.id")


class Audit(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    row_id: int


def create(ctx: Context, name: str):
    ctx.db.add(bill := Bill(name=name))
    ctx.db.flush()
    ctx.db.add(Audit(row_id=bill.id))


def attach(ctx: Context, bill_id: int):
    ctx.db.add(Line(bill_id=bill_id))


def edit(ctx: Context, id: int, values: dict[str, str]):
    bill = ctx.db.get(Bill, id)
    bill.sqlmodel_update(values | {"version": bill.version + 1})


def look(ctx: Context, id: int):
    return ctx.db.get(Bill, id).status


world = World("w", Table, [create, attach, edit, look], fixtures=[Bill(id=1), Bill(id=2)])
CREATE = [{"tool": "create", "with": {"name": name}} for name in "ab"]
TWO = {"bill": [{"name": "a"}, {"name": "b"}]}
RENAMED = {"updated": {"bill": [{"id": 1, "name": "a"}]}, "may_change": "bill.version"}


def verdict(expect, *calls, **more):
    case = Case(id="c", task="t", expect=expect, **more)
    return run(world, case, lambda task, tools: [getattr(tools, t)(*a) for t, *a in calls]).verdict


def edited(**values):
    return "edit", 1, values


def statuses(where):
    allowed = ["bill.version", {"table": "bill", "fields": "status", "where": {"status": where}}]
    return RENAMED | {"may_change": allowed}


@pytest.mark.parametrize(
    ("expect", "right", "wrong"),
    [
        (
            statuses({"one_of": ["open", "held"]}),
            [edited(name="a", status="held")],
            [edited(name="a", status="void")],
        ),
        (statuses("open"), [edited(name="a", status="void")], [edited(status="void")]),
        (
            {
                "like_calls": {"tool": "edit", "with": {"id": 1, "values": {"name": "a"}}},
                "ignore": "bill.name",
            },
            [edited(name="b")],
            [edited()],
        ),
        (
            {"like_calls": CREATE, "may_change": "audit"},
            [("create", "b"), ("create", "a")],
            [("create", "b"), ("create", "b")],
        ),
        (
            RENAMED | {"any_of": [{"updated": {"bill": {"id": 1, "status": s}}} for s in "xy"]},
            [edited(name="a", status="y")],
            [edited(status="y")],
        ),
        (
            {"added": {"bill": {"name": "a"}, "line": {"bill_id": 3}}, "may_change": "audit"},
            [("create", "a"), ("attach", 3)],
            [("create", "a"), ("attach", 1)],
        ),
        (
            {"reply": {"source": {"table": "bill", "where": {"id": 1}, "column": "status"}}},
            [("look", 2), ("look", 1)],
            [("look", 2)],
        ),
    ],
)
def test_it_tells_a_right_agent_from_a_wrong_one(expect, right, wrong):
    assert [verdict(expect, *calls) for calls in (right, wrong)] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("expect", "why"),
    [
        ({"added": TWO | {"line": {"bill_id": 3}}}, "may give to another new bill"),
        ({"like_calls": CREATE, "added": {"bill": {"name": "a"}}}, "also listed"),
        (RENAMED | {"any_of": {"updated": {"bill": {"id": 1, "name": "b"}}}}, "two values"),
        (RENAMED | {"removed": {"bill": {"id": 1}}}, "both updated and removed"),
        (RENAMED | {"may_change": {"table": "bill", "fields": []}}, "fields: is empty"),
        (RENAMED | {"may_change": {"table": "bill", "where": None}}, "where: is empty"),
    ],
)
def test_a_key_that_would_pass_a_wrong_agent_or_none_is_refused(expect, why):
    with pytest.raises((InputError, ValidationError), match=why):
        verdict(expect)


def test_a_later_visit_may_not_guess_an_id_either():
    later = {"task": "t", "expect": {"added": {"line": {"bill_id": 3}}}}
    with pytest.raises(InputError, match=r"then\[0\].expect: line.bill_id is 3"):
        verdict({"added": TWO}, then=later)


def test_an_amount_in_a_result_is_not_the_id_of_another_row():
    def first(ctx: Context, count: int):
        return {"status": ctx.db.get(Bill, 1).status, "left": count}

    source = {"table": "bill", "where": {"id": 1}, "column": "status"}
    case = Case(id="c", task="t", expect={"reply": {"source": source}})
    run(replace(world, tools=[first]), case, lambda task, tools: tools.first(2)).assert_passed()
