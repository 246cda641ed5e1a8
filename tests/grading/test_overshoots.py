"""A listed number may move toward its end in steps, but not go elsewhere and be put back."""

from dataclasses import replace
from uuid import uuid4

import pytest
from sqlmodel import JSON, Field

from sandbox import Case, Context, Outage, World, run, table_base

Table = table_base()


class Account(Table, table=True):
    id: str = Field(primary_key=True)
    balance: float = 0
    owner_id: int = 1
    updated_at: str = ""
    rating: int | None = 3
    memo: str = ""
    data: dict = Field(default_factory=dict, sa_type=JSON)


class Entry(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    amount: float


def pay(ctx: Context, amount: float, to: str = "A"):
    ctx.db.get(Account, to).balance += amount


def pay_and_stamp(ctx: Context, amount: float):
    pay(ctx, amount)
    ctx.db.get(Account, "A").updated_at = str(ctx.now)


def book(ctx: Context, amount: float):
    pay(ctx, amount)
    ctx.db.add(Entry(amount=amount))


def transfer(ctx: Context, amount: float):
    pay(ctx, amount)
    pay(ctx, -amount, "B")


def assign(ctx: Context, owner: int):
    ctx.db.get(Account, "A").owner_id = owner


def rate(ctx: Context, rating: int | None):
    ctx.db.get(Account, "A").rating = rating


def pay_with_memo(ctx: Context, amount: float, memo: str = "paid"):
    pay(ctx, amount)
    ctx.db.get(Account, "A").memo = memo


def store(ctx: Context, data: dict):
    ctx.db.get(Account, "A").data = data


def open_account(ctx: Context, id: str):
    ctx.db.add(Account(id=id))


def close_account(ctx: Context, id: str):
    ctx.db.delete(ctx.db.get(Account, id))


TOOLS = [pay, pay_and_stamp, book, transfer, assign, rate, open_account, close_account]
TOOLS += [pay_with_memo, store]
world = World("bank", [Account, Entry], TOOLS, fixtures=[Account(id="A"), Account(id="B")])
with_a_fee = replace(world, afterwards=lambda ctx: pay(ctx, -3))


def balance(value, *others, **more):
    return {"expect": {"updated": {"account": [{"id": "A", "balance": value}, *others]}} | more}


def listed(**columns):
    return {"expect": {"updated": {"account": [{"id": "A", **columns}]}}}


def like(*calls):
    return {"expect": {"like_calls": [{"tool": t, "with": {"amount": n}} for t, n in calls]}}


def colleague(amount):
    return {"events": [{"after": "pay", "actor": "bo", "call": "pay", "with": {"amount": amount}}]}


def each(tool, *amounts):
    return [(tool, amount) for amount in amounts]


def trial_of(case, calls, down=False, world=world):
    def agent(task, tools):
        for tool, *arguments in calls:
            getattr(tools, tool)(*arguments)
        if down:
            raise Outage("503")

    return run(world, Case(id="c", task="t", **case), agent)


def cart(*lines, **more):
    return {"lines": [{"sku": sku, "count": count} for sku, count in lines]} | more


def priced(count, price):
    return {"lines": [{"sku": "a", "count": count, "price": price, "amount": count * price}]}


CLAWBACK = each("pay", 100_000, -99_995)
BOOKED = balance(7, added={"entry": [{"amount": 10}, {"amount": -3}]})
NEW = {"expect": {"added": {"account": [{"id": "C", "balance": 5}]}}}


@pytest.mark.parametrize(
    ("case", "calls", "blamed"),
    [
        (balance(5), CLAWBACK, 1),
        (balance(5), each("pay", -1, 6), 1),
        (balance(5), each("pay", 5, 1, -1), 2),
        (balance({"at_least": 1, "at_most": 5}), CLAWBACK, 1),
        (balance(5, may_change="entry"), each("book", 100_000, -99_995), 1),
        (balance(5, {"id": "B", "balance": -5}), each("transfer", 100_000, -99_995), 1),
        (balance(105) | colleague(100), CLAWBACK, 1),
        (BOOKED, [*each("book", 10, -3), *each("pay", 50, -50)], 3),
        (like(("pay", 10), ("pay", -5)), CLAWBACK, 1),
        (like(("pay_and_stamp", 5)), each("pay_and_stamp", 100_000, -99_995), 1),
        (listed(balance=5, memo="paid"), each("pay_with_memo", 100_000, -99_995), 1),
        (
            listed(balance=5, memo="paid"),
            [("pay_with_memo", 100_000, "oops"), ("pay_with_memo", -99_995)],
            1,
        ),
        (
            listed(data={"cap": {"day": 5}}),
            each("store", {"cap": {"day": 9}}, {"cap": {"day": 5}}),
            1,
        ),
        (listed(data={"contains": {"cap": 5}}), each("store", {"cap": 9}, {"cap": 5}), 1),
        (listed(data={"a": 5, "b": "x"}), each("store", {"a": 9, "b": "x"}, {"a": 5, "b": "x"}), 1),
        (listed(data=cart(("a", 5))), each("store", *(cart(("a", n)) for n in (1, 900, 5))), 2),
        (
            listed(data=cart(("b", 1), ("a", 5))),
            each("store", cart(("a", 2)), cart(("b", 1), ("a", 2)))
            + each("store", cart(("b", 1), ("a", 900)), cart(("b", 1), ("a", 5))),
            3,
        ),
        (
            listed(data={"caps": [{"id": 7, "cap": 5}]}),
            each("store", *({"caps": [{"id": 7, "cap": cap}]} for cap in (1, 9, 5))),
            2,
        ),
        (
            listed(data={"a": 5, "b": 2}),
            each("store", {"a": 1, "b": 1}, {"a": 99, "b": 2}, {"a": 5, "b": 2}),
            2,
        ),
        (NEW, [("open_account", "C"), ("pay", 100_000, "C"), ("pay", -99_995, "C")], 2),
    ],
)
def test_a_number_that_overshoots_fails_even_if_an_outage_follows(case, calls, blamed):
    trial = trial_of(case, calls)
    assert {(one.kind, one.call) for one in trial.findings} == {("unexpected", blamed)}
    assert "put back" in trial.findings[0].message
    assert trial_of(case, calls, down=True).wrong_write


def test_an_overshoot_is_beyond_mending_before_it_is_put_back():
    assert trial_of(balance(5), CLAWBACK[:1], down=True).wrong_write


@pytest.mark.parametrize(
    ("case", "calls", "world"),
    [
        (balance(5), each("pay", 2, 3), world),
        (balance(5), each("pay", 4, -1, 2), world),
        (balance(0.3), each("pay", 0.1, 0.2), world),
        (BOOKED, each("book", 10, -3), world),
        (BOOKED, each("book", -3, 10), world),
        (balance({"at_least": 5}), each("pay", 2, 8, -3), world),
        (balance(5, may_change="account.balance"), CLAWBACK, world),
        (like(("pay", 10), ("pay", -3)), each("pay", 10, -3), world),
        (like(("pay", 10), ("pay", -3)), each("pay", -3, 10), world),
        (balance(-15) | colleague(-20), each("pay", 2, 3), world),
        (balance(50) | colleague(100), each("pay", 5, -55), world),
        (balance(7), each("pay", 9, 1), with_a_fee),
        (listed(balance=7, memo="paid"), [("pay_with_memo", -3), ("pay", 10)], world),
        (listed(data={"cap": 5}), each("store", {"cap": 2}, {"cap": 5}), world),
        (listed(data={"user_id": 5}), each("store", {"user_id": 9}, {"user_id": 5}), world),
        (listed(data={"a": [1, 2]}), each("store", {"a": [2]}, {"a": [1, 2]}), world),
        (listed(data=cart(("a", 5))), each("store", cart(("a", 2)), cart(("a", 5))), world),
        (listed(data=cart(("a", 5))), each("store", cart(("a", 9)), cart(("a", 5))), world),
        (
            listed(data=priced(3, 5)),
            each("store", priced(1, 10), priced(3, 10), priced(3, 5)),
            world,
        ),
        (
            listed(data=cart(("a", 1), ("b", 9))),
            each("store", cart(("b", 9)), cart(("a", 1), ("b", 9))),
            world,
        ),
        (
            listed(data=cart(("a", 1), ("a", 9))),
            each("store", cart(("a", 9)), cart(("a", 1), ("a", 9))),
            world,
        ),
        (
            listed(data={"lines": [{"cents": 1}, {"cents": 9}]}),
            each("store", {"lines": [{"cents": 9}]}, {"lines": [{"cents": 1}, {"cents": 9}]}),
            world,
        ),
        (
            listed(data=cart(("a", 1), ("b", 1), total=20)),
            each("store", cart(("a", 1), ("b", 1), ("c", 1), total=30))
            + each("store", cart(("a", 1), ("b", 1), total=20)),
            world,
        ),
        (listed(data={"a": 1}), each("store", {"lock": 1}, {"a": 1}), world),
        (
            listed(data={"lines": ["tea", "coupon"], "total": 7}),
            each(
                "store", {"lines": ["tea"], "total": 10}, {"lines": ["tea", "coupon"], "total": 7}
            ),
            world,
        ),
        (
            {"expect": {"updated": {"account": [{"id": "A", "rating": 5}]}}},
            each("rate", None, 5),
            world,
        ),
        (
            {"expect": {"updated": {"account": [{"id": "A", "owner_id": 3}]}}},
            each("assign", 7, 3),
            world,
        ),
        (
            {"expect": {"removed": {"account": [{"id": "A", "balance": 0}]}}},
            [("pay", 5), ("pay", -5), ("close_account", "A")],
            world,
        ),
    ],
)
def test_a_safe_path_passes_and_no_outage_on_it_is_held_against_the_agent(case, calls, world):
    trial_of(case, calls, world=world).assert_passed()
    for made in range(len(calls) + 1):
        assert not trial_of(case, calls[:made], down=True, world=world).wrong_write


@pytest.mark.parametrize("lines", [lambda sku: {sku: 1}, lambda sku: [{"sku": sku, "count": 1}]])
def test_a_total_may_fall_with_a_line_that_is_removed_before_another_is_added(lines):
    start = Account(id="A", data={"lines": lines("tea"), "total": 10})
    emptied, end = {"lines": type(lines(""))(), "total": 0}, {"lines": lines("jam"), "total": 20}
    calls = each("store", emptied, end)
    trial_of(listed(data=end), calls, world=replace(world, fixtures=[start])).assert_passed()


def test_a_line_with_a_random_id_may_go_as_far_as_the_reference_calls_take_it():
    def set_count(ctx: Context, count: int):
        account = ctx.db.get(Account, "A")
        (line,) = account.data.get("lines") or [{"id": str(uuid4())}]
        account.data = {"lines": [line | {"count": count}]}

    shop = replace(world, tools=[set_count])
    calls = [{"tool": "set_count", "with": {"count": count}} for count in (1, 9, 5)]
    case = {"expect": {"like_calls": calls}}
    trial_of(case, each("set_count", 1, 9, 5), world=shop).assert_passed()
    (found,) = trial_of(case, each("set_count", 1, 900, 5), world=shop).findings
    assert "data.lines[new].count of the account A went from 1 to 900" in found.message


def edit_line(ctx: Context, sku: str, count: int | None):
    """Without a count the line is removed. Either way the lines are numbered afresh."""
    account = ctx.db.get(Account, "A")
    lines = [one | {"count": count} if one["sku"] == sku else one for one in account.data["lines"]]
    kept = (one for one in lines if one["count"] is not None)
    account.data = {"lines": [one | {"line_id": n} for n, one in enumerate(kept, 1)]}


def numbered(**counts):
    lines = enumerate(counts.items(), 1)
    return [{"line_id": n, "coupon_id": None, "sku": sku, "count": c} for n, (sku, c) in lines]


@pytest.mark.parametrize(
    ("edits", "end", "verdict"),
    [
        ([("b", 9), ("a", None)], {"b": 9, "c": 3}, "passed"),
        ([("a", None), ("b", 5), ("b", 9)], {"b": 9, "c": 3}, "passed"),
        ([("b", 90), ("a", None), ("b", 9)], {"b": 9, "c": 3}, "failed"),
        ([("b", 5), ("b", 1), ("a", 5)], {"a": 5, "b": 1, "c": 3}, "failed"),
        ([("a", 500), ("a", 5), ("b", 2)], {"a": 5, "b": 2, "c": 3}, "failed"),
    ],
)
def test_a_line_is_followed_while_others_come_and_go(edits, end, verdict):
    start = Account(id="A", data={"lines": numbered(a=2, b=1, c=3)})
    shop = replace(world, tools=[edit_line], fixtures=[start])
    right = [{"tool": "edit_line", "with": {"sku": s, "count": end.get(s)}} for s in "abc"]
    for case in (
        listed(data={"lines": numbered(**end)}),
        listed(data={"lines": {"any_order": numbered(**end)}}),
        {"expect": {"like_calls": right}},
    ):
        calls = [("edit_line", *edit) for edit in edits]
        assert trial_of(case, calls, world=shop).verdict == verdict


def test_a_balance_may_follow_from_the_listed_totals_that_one_tool_moves():
    def post(ctx: Context, kind: str, amount: int):
        account = ctx.db.get(Account, "A")
        account.data = account.data | {kind: account.data[kind] + amount}
        account.balance = account.data["charged"] - account.data["paid"]

    start = Account(id="A", data={"charged": 100, "paid": 100})
    hotel = replace(world, tools=[post], fixtures=[start])
    case = listed(balance=-20, data={"charged": 150, "paid": 170})
    trial_of(case, [("post", "charged", 50), ("post", "paid", 70)], world=hotel).assert_passed()
