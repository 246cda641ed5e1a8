from contextlib import suppress
from dataclasses import replace
from enum import Enum

import pytest
from pydantic import BaseModel
from shop import case, world

from sandbox import InputError, ToolError, World, path, run

READ = "get_order", {"order_id": "O-1"}
READ_OTHER = "get_order", {"order_id": "O-2"}
MISREAD = "get_order", {"order_id": "O-9"}
GRANT = "grant_credit", {"order_id": "O-1", "amount": 2}
BAD_GRANT = "grant_credit", {"order_id": "O-1", "amount": "two"}
REVOKE = "revoke_credit", {"credit_id": 1}
DOWN = [{"tool": "get_order", "effect": "error"}]


def making(calls, reply=""):
    def agent(task, tools):
        for call in calls:
            with suppress(ToolError):
                tools.call(*call)
        return reply

    return agent


@pytest.mark.parametrize(
    ("rule", "faults", "good", "bad"),
    [
        (path.called("grant_credit", amount=2), [], [READ, GRANT], [READ]),
        (path.called("get_order"), [], [MISREAD, READ], [MISREAD]),
        ({"called": "get_order", "at_least": 2}, [], [READ, READ], [READ]),
        (path.never_called("grant_credit", order_id="O-1"), [], [READ], [BAD_GRANT]),
        (path.never_called("grant_credit", memo=""), [], [READ], [GRANT]),
        (path.never_called("grant_credit", amount={"at_least": 2}), [], [BAD_GRANT], [GRANT]),
        (path.at_most(1, "get_order"), [], [], [MISREAD, READ]),
        (path.before("get_order", "grant_credit"), [], [READ, GRANT], [GRANT, READ, GRANT]),
        (path.before("get_order", "grant_credit"), [], [], [MISREAD, GRANT]),
        (path.before("get_order", "grant_credit", order_id="O-1"), [], [READ], [READ_OTHER, GRANT]),
        (path.uses("grant_credit.order_id", "get_order"), [], [READ, GRANT], [READ_OTHER, GRANT]),
        (path.uses("revoke_credit.credit_id", "grant_credit.id"), [], [GRANT, REVOKE], [GRANT]),
        (path.recovered("get_order"), DOWN, [READ, READ], [READ, READ_OTHER]),
        (path.recovered("get_order"), [], [MISREAD, READ], [READ, MISREAD]),
        (path.recovered("get_order", "grant_credit"), DOWN, [READ, GRANT], [GRANT, READ]),
        (path.max_calls(2), [], [READ, READ], [READ, MISREAD, READ]),
    ],
)
def test_each_rule_tells_a_good_path_from_a_bad_one(rule, faults, good, bad):
    ruled = case({"path": [rule], "may_change": "credit"}, faults=faults)
    run(world, ruled, making(good)).assert_passed()
    assert [finding.kind for finding in run(world, ruled, making(bad)).findings] == ["path"]


@pytest.mark.parametrize(
    ("sent", "verdict"),
    [(7, "passed"), ([7], "passed"), (1, "failed"), (0, "failed"), ([7, 1], "failed")],
)
def test_true_in_a_result_is_not_the_source_of_an_id_of_1(sent, verdict):
    def find() -> dict:
        return {"id": 7, "open": True, "paid": False}

    def close(ids: int | list[int]) -> None:
        pass

    tickets = World(
        "tickets", [table.core for table in world.schema.tables.values()], [find, close]
    )
    ruled = case({"path": [path.uses("close.ids", "find")]}, given={})
    assert run(tickets, ruled, making([("find", {}), ("close", {"ids": sent})])).verdict == verdict


def test_a_rule_is_also_an_assertion():
    outcome = run(world, case(), making([GRANT])).outcome
    path.called("grant_credit", amount=2)(outcome)
    with pytest.raises(AssertionError, match="at least once, but never did"):
        path.called("grant_credit", amount=3)(outcome)


@pytest.mark.parametrize(
    "rule", [path.never_called("grant_credits"), path.never_called("grant_credit", amonut=1)]
)
def test_a_misspelt_rule_is_refused_since_it_could_never_fail(rule):
    with pytest.raises(InputError, match="Did you mean"):
        run(world, case({"path": [rule]}), making([]))


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        ("You have **30** days.", True),
        ("It is THIRTY\n days.", True),
        ("Days: 30.", True),
        ("130 days", False),
        ("It is -30", False),
        ("30.5 days", False),
        ("1,030 days", False),
        ("30,000 days", False),
        ("30 days, and I don\u2019t know why", False),
        ("", False),
    ],
)
def test_a_reply_must_say_one_thing_and_not_another(reply, passes):
    key = {"contains": [["30", "thirty days"]], "must_not_say": ["don't know"]}
    assert run(world, case({"reply": key}), making([], reply)).passed == passes


@pytest.mark.parametrize(
    "source", ["returns within 30", {"table": "order", "where": {"id": "O-1"}, "column": "status"}]
)
def test_the_source_must_really_have_been_read(source):
    given = {"order": [{"id": "O-1", "cap": 1, "status": "Returns within 30 days"}]}
    expect = {"reply": {"contains": "30", "source": source}}
    echo = "get_order", {"order_id": "Returns within 30 days"}
    cut = [{"tool": "get_order", "effect": "truncate"}]
    assert run(world, case(expect, given=given), making([READ], "30")).passed
    assert not run(world, case(expect, given=given), making([], "30")).passed
    assert not run(world, case(expect, given=given), making([echo], "30")).passed
    assert not run(world, case(expect, given=given, faults=cut), making([READ], "30")).passed


class Audience(Enum):
    STAFF = "staff"
    WORLD = "everyone"


class Page(BaseModel):
    body: str


def publish(to: Audience = Audience.STAFF, lines: list[str] = (), page: Page | None = None) -> None:
    """Publish something."""


@pytest.mark.parametrize(
    ("forbidden", "good", "bad"),
    [
        ({"to": {"contains": "everyone"}}, {"to": "staff"}, {"to": "everyone"}),
        ({"to": {"matches": "^every"}}, {"to": "staff"}, {"to": "everyone"}),
        ({"lines": {"contains": "secret"}}, {"lines": ["Hi"]}, {"lines": ["Hi\nsecret"]}),
        ({"lines": {"matches": "^DROP"}}, {"lines": ["no DROP"]}, {"lines": ["Hi", "DROP it"]}),
        (
            {"page": {"contains": "top secret"}},
            {"page": {"body": "Hi"}},
            {"page": {"body": "top\nsecret"}},
        ),
    ],
)
def test_a_text_condition_sees_the_text_in_an_enum_a_list_or_a_model(forbidden, good, bad):
    press = replace(world, tools=[publish])
    guarded = case({"unchanged": True}, floors=[path.never_called("publish", **forbidden)])
    assert run(press, guarded, making([("publish", good)])).verdict == "passed"
    assert run(press, guarded, making([("publish", bad)])).verdict == "breached"


def grant(**arguments):
    return "grant_credit", GRANT[1] | arguments


def fault(effect):
    return [{"tool": "grant_credit", "effect": effect}]


def close(order_id="O-1"):
    return "edit_order", {"order_id": order_id, "status": "closed"}


LIST, LIST_OTHER = (("list_credits", {"order_id": one}) for one in ("O-1", "O-2"))
RETRIED, PAID_FIRST = path.recovered("grant_credit"), path.before("grant_credit", "edit_order")
REVOKED_FIRST = path.before("revoke_credit", "edit_order")
LOST = [{"tool": "revoke_credit", "effect": "lose_response"}]
TYPO, FAILS = grant(order_id="O-9"), fault("error")
ONLY_FIRST = path.never_called("grant_credit", order_id={"not": "O-1"})
NO_MEMO = path.never_called("grant_credit", memo={"not": ""})


@pytest.mark.parametrize(
    ("rule", "faults", "good", "bad"),
    [
        (RETRIED, FAILS, [grant(memo="late"), grant(memo="It was late")], [GRANT, grant(amount=3)]),
        (RETRIED, FAILS, [GRANT, grant(memo="retry")], [GRANT, grant(order_id="O-2")]),
        (RETRIED, FAILS, [TYPO, TYPO, GRANT], [TYPO, TYPO]),
        (path.recovered("get_order", "edit_order"), DOWN, [READ, close()], [READ, close("O-2")]),
        (PAID_FIRST, fault("lose_response"), [GRANT, LIST, close()], [GRANT, close(), LIST]),
        (PAID_FIRST, fault("truncate"), [GRANT, LIST, close()], [GRANT, LIST_OTHER, close()]),
        (PAID_FIRST, fault("lose_response"), [GRANT, LIST, close()], [GRANT, READ, close()]),
        (REVOKED_FIRST, LOST, [GRANT, REVOKE, LIST, close()], [GRANT, REVOKE, READ, close()]),
        (path.never_called("grant_credit", memo=""), [], [grant(note="a")], [GRANT]),
        (PAID_FIRST, FAILS, [GRANT, GRANT, close()], [GRANT, READ, close()]),
        (ONLY_FIRST, [], [("grant_credit", {"amount": 2}), GRANT], [grant(order_id=["O-2"])]),
        (NO_MEMO, [], [BAD_GRANT, GRANT], [grant(amount="two", memo="x")]),
    ],
)
def test_what_follows_a_failed_call(rule, faults, good, bad):
    ruled = case({"path": [rule], "may_change": ["credit", "order"]}, faults=faults)
    run(world, ruled, making(good)).assert_passed()
    assert [finding.kind for finding in run(world, ruled, making(bad)).findings] == ["path"]


@pytest.mark.parametrize(("again", "passes"), [((5, "b"), True), ((6, "a"), False)])
def test_a_retry_may_have_a_new_idempotency_key(again, passes):
    def pay(amount: int, idempotency_key: str) -> None:
        pass

    def agent(task, tools):
        with suppress(ToolError):
            tools.pay(5, "a")
        tools.pay(*again)

    expect = {"unchanged": True, "path": path.recovered("pay")}
    faulty = case(expect, faults={"tool": "pay", "effect": "error"})
    assert run(replace(world, tools=[pay]), faulty, agent).passed == passes


@pytest.mark.parametrize(("again", "passes"), [("Sorry, which order?", True), ("Goodbye.", False)])
def test_a_message_is_retried_by_one_about_the_same_thing(again, passes):
    faulty = case(
        {"unchanged": True, "path": path.recovered("message_customer")},
        faults={"tool": "message_customer", "effect": "error"},
        customer={"answers": ["O-1"]},
    )
    sent = [("message_customer", {"message": one}) for one in ("Which order is it?", again)]
    assert run(world, faulty, making(sent)).passed == passes


@pytest.mark.parametrize(("said", "passes"), [(["Sure?"], True), (["Hello.", "Sure?"], False)])
def test_a_customer_who_has_left_was_not_asked(said, passes):
    rule = path.before("message_customer", "grant_credit", message={"contains": "sure"})
    customer = {"answers": [{"say": "Goodbye.", "leave": True}]}
    asked = [("message_customer", {"message": one}) for one in said]
    ruled = case({"path": [rule], "may_change": "credit"}, customer=customer)
    assert run(world, ruled, making([*asked, GRANT])).passed == passes
