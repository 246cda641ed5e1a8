"""Within a listed column, work that one call does and another takes back is no way to the end."""

from copy import deepcopy
from typing import Any

import pytest
from sqlmodel import JSON, Field

from sandbox import Case, Context, Outage, World, run, table_base

PRICES = {"tea": 10, "jam": 7, "oil": 30}


class Cart(table_base(), table=True):
    id: int = Field(primary_key=True)
    data: Any = Field(sa_type=JSON)
    total: int = 0
    tags: list[str] = Field(default_factory=list, sa_type=JSON)


def draft(ctx):
    cart = ctx.db.get(Cart, 1)
    cart.data = deepcopy(cart.data)
    return cart


def line(sku, count, **more):
    return {"sku": sku, "count": count, "price": PRICES[sku], "status": "new"} | more


def cart_of(*lines, **more):
    total = sum(one["count"] * one["price"] for one in lines)
    return {"id": 1, "data": {"lines": list(lines), **more}, "total": total}


def set_lines(cart, lines):
    cart.data["lines"], cart.total = lines, cart_of(*lines)["total"]


def add(ctx: Context, sku: str, count: int):
    set_lines(cart := draft(ctx), [*cart.data["lines"], line(sku, count)])


def remove(ctx: Context, sku: str):
    set_lines(cart := draft(ctx), [one for one in cart.data["lines"] if one["sku"] != sku])


def edit(ctx: Context, sku: str, values: dict):
    cart = draft(ctx)
    set_lines(cart, [one | values if one["sku"] == sku else one for one in cart.data["lines"]])


def amend(ctx: Context, sku: str, count: int):
    edit(ctx, sku, {"count": count, "status": "amended"})


def shift(ctx: Context, source: str, target: str, count: int):
    data = draft(ctx).data
    data[source], data[target] = data[source] - count, data[target] + count


def work_out_fees(ctx: Context):
    cart = draft(ctx)
    cart.data["tax"] = cart.total // 5
    cart.data["fees"] = [{"name": "small order"}] if cart.total < 10 else []


def wrap(ctx: Context):
    draft(ctx).data["wrap"] = {"sheets": 10}


def set_sheets(ctx: Context, sheets: int):
    draft(ctx).data["wrap"] = {"sheets": sheets}


def tag(ctx: Context, name: str):
    cart = draft(ctx)
    cart.tags = [*cart.tags, name]


def untag(ctx: Context, name: str):
    cart = draft(ctx)
    cart.tags = [one for one in cart.tags if one != name]


TOOLS = [add, remove, edit, amend, shift, work_out_fees, wrap, set_sheets, tag, untag]
world = World("shop", [Cart], TOOLS)
TEA, JAM = line("tea", 2), line("jam", 1)
BOTH, STOCK = cart_of(TEA, JAM), {"id": 1, "data": {"a": 50, "b": 10, "c": 20}}
STRAY = [("add", "oil", 1), ("remove", "oil"), ("edit", "jam", {"count": 9})]


def trial_of(start, expect, calls, down=False):
    def agent(task, tools):
        for tool, *arguments in calls:
            getattr(tools, tool)(*arguments)
        if down:
            raise Outage("503")

    return run(world, Case(id="c", task="t", given={"cart": [start]}, expect=expect), agent)


def ending(start, end, **more):
    changed = {name: value for name, value in end.items() if start.get(name) != value}
    return {"updated": {"cart": [{"id": 1} | changed]}} | more


@pytest.mark.parametrize(
    ("start", "end", "calls"),
    [
        (BOTH, cart_of(TEA, line("jam", 9)), STRAY),
        (BOTH, cart_of(TEA, line("jam", 9)), [STRAY[0], STRAY[2], STRAY[1]]),
        (
            BOTH,
            cart_of(TEA, line("jam", 9)),
            [("edit", "tea", {"count": 3}), ("edit", "tea", {"count": 2}), STRAY[2]],
        ),
        (
            BOTH,
            cart_of(line("tea", 4, price=9), JAM),
            [("edit", "tea", {"count": 4, "price": 900}), ("edit", "tea", {"price": 9})],
        ),
        (
            BOTH,
            cart_of(line("tea", 5, status="amended"), JAM),
            [("amend", "tea", 50), ("amend", "tea", 5)],
        ),
        (
            STOCK,
            {"data": {"a": 45, "b": 15, "c": 20}},
            [("shift", "a", "c", 5), ("shift", "c", "a", 5), ("shift", "a", "b", 5)],
        ),
        (BOTH, {"tags": ["gift"]}, [("tag", "fraud"), ("untag", "fraud"), ("tag", "gift")]),
        (BOTH, {"tags": ["gift"]}, [("tag", "fraud"), ("tag", "gift"), ("untag", "fraud")]),
        (BOTH, cart_of(TEA, JAM, wrap={"sheets": 5}), [("set_sheets", 10), ("set_sheets", 5)]),
    ],
)
def test_the_call_that_was_taken_back_fails_even_if_an_outage_follows(start, end, calls):
    trial = trial_of(start, ending(start, end), calls)
    assert {(one.kind, one.call) for one in trial.findings} == {("unexpected", 1)}
    assert trial_of(start, ending(start, end), calls, down=True).wrong_write


def test_the_finding_names_what_was_added():
    calls = [("tag", "fraud"), ("untag", "fraud"), ("tag", "gift")]
    (found,) = trial_of(BOTH, ending(BOTH, {"tags": ["gift"]}), calls).findings
    assert found.message.startswith('The agent added "fraud" to the cart 1, in tags, which the')


@pytest.mark.parametrize(
    ("start", "end", "calls"),
    [
        (BOTH, cart_of(TEA, line("oil", 1)), [("add", "oil", 1), ("remove", "jam")]),
        (BOTH, cart_of(JAM, line("tea", 3)), [("remove", "tea"), ("add", "tea", 3)]),
        (
            BOTH,
            cart_of(line("tea", 4, price=9), JAM),
            [("edit", "tea", {"count": 4}), ("edit", "tea", {"price": 9})],
        ),
        (
            cart_of(TEA, JAM, tax=5, fees=[]),
            cart_of(JAM, line("oil", 1), tax=7, fees=[]),
            [("remove", "tea"), ("work_out_fees",), ("add", "oil", 1), ("work_out_fees",)],
        ),
        (BOTH, cart_of(TEA, JAM, wrap={"sheets": 5}), [("wrap",), ("set_sheets", 5)]),
        (BOTH, {"tags": ["a", "b"]}, [("tag", "b"), ("untag", "b"), ("tag", "a"), ("tag", "b")]),
        (
            BOTH,
            {"tags": {"one_of": [["a"], ["a", "b"]]}},
            [("tag", "a"), ("tag", "b"), ("untag", "b")],
        ),
        (BOTH | {"tags": ["new"]}, {"tags": ["gift"]}, [("tag", "gift"), ("untag", "new")]),
    ],
)
def test_what_comes_and_goes_with_listed_work_passes(start, end, calls):
    trial_of(start, ending(start, end), calls).assert_passed()


def test_the_reference_calls_or_an_allowance_may_permit_it():
    calls = [("tag", "held"), ("tag", "gift"), ("untag", "held")]
    like = {"like_calls": [{"tool": tool, "with": {"name": name}} for tool, name in calls]}
    for expect in like, ending(BOTH, {"tags": ["gift"]}, may_change="cart.tags"):
        trial_of(BOTH, expect, calls).assert_passed()
