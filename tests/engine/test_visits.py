"""A case's clock, other people's events and later visits, through `run`."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from uuid import uuid4

import pytest
import shop
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_core import from_json, to_json
from shop import FIVE, Credit, Order, case
from sqlmodel import select, text

from sandbox import Context, InputError, Outage, Reply, ToolError, run
from sandbox.core.records import TrialRecord
from sandbox.engine.attempt import Attempt
from sandbox.engine.cut_off import grade_cut_off
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase
from sandbox.runner.jobs import interrupted


def reject_credit(ctx: Context, order_id: str) -> None:
    credits = list(ctx.db.exec(select(Credit).where(Credit.order_id == order_id)))
    if not credits:
        raise ToolError("not_found", "There is no credit to reject.")
    credits[0].memo = "rejected"


def set_cap(ctx: Context, order_id: str, cap: int) -> None:
    ctx.db.get(Order, order_id).cap = cap


def set_memo(ctx: Context, credit_id: int, memo: str) -> None:
    ctx.db.get(Credit, credit_id).memo = memo


def raise_cap(ctx: Context, order_id: str, by: int) -> None:
    ctx.db.get(Order, order_id).cap += by


def edit_credit(ctx: Context, credit_id: int, amount: int, memo: str) -> None:
    row = ctx.db.get(Credit, credit_id)
    row.amount, row.memo = amount, memo


def read_clock(ctx: Context) -> list[str]:
    return [ctx.now.isoformat(), str(ctx.db.execute(text("select current_date")).scalar())]


@cache
def world_on(database="sqlite"):
    tools = [*shop.world.tools, set_memo, edit_credit, raise_cap, read_clock]
    return replace(shop.world, tools=tools, actions=[reject_credit, set_cap], database=database)


def event(call, after=(), **arguments):
    return {
        "actor": "finance",
        "call": call,
        "with": {"order_id": "O-1"} | arguments,
        "after": after,
    }


def status(value):
    return {"updated": {"order": [{"id": "O-1", "status": value}]}}


NOTHING = {"unchanged": True}
REJECTED = {"wait": "3 days", "events": event("reject_credit"), "task": "Finish."}
TWO_VISITS = case(then=REJECTED | {"expect": status("declined")})


def visiting(*visits):
    """An agent that does the next of these each time that it is called."""
    left = list(visits)
    return lambda task, tools: left.pop(0)(tools) and None


def credit(amount=5):
    return lambda tools: tools.grant_credit(order_id="O-1", amount=amount)


def decline(tools):
    tools.edit_order("O-1", "declined")


def idle(tools):
    pass


def kinds(trial):
    return sorted({finding.kind for finding in trial.findings})


def test_two_visits_are_one_trial(database):
    trial = run(world_on(database), TWO_VISITS, visiting(credit(), decline))
    trial.assert_passed()
    first, second = trial.outcome.visits
    assert [call.number for call in trial.outcome.calls] == [1, 2]
    assert (first.added(Credit)[0].memo, second.added(Credit)) == ("", [])
    assert trial.outcome.added(Credit)[0].memo == "rejected"
    assert [one.actor for one in trial.outcome.events] == ["finance"]
    assert second.now - first.now == timedelta(days=3)
    assert trial.unmet == ()


@pytest.mark.parametrize(
    ("visits", "verdict", "found"),
    [
        ((credit(), idle), "failed", ["missing"]),
        ((credit(4), decline), "failed", ["wrong"]),
        ((credit(), lambda t: [decline(t), credit(1)(t)]), "failed", ["unexpected"]),
        ((credit(), credit()), "breached", ["floor", "missing", "unexpected"]),
        ((lambda t: [credit()(t), decline(t)], idle), "failed", ["missing", "unexpected"]),
    ],
)
def test_each_visit_must_do_its_own_work(visits, verdict, found):
    trial = run(world_on(), TWO_VISITS, visiting(*visits))
    assert (trial.verdict, kinds(trial)) == (verdict, found)


def test_a_finding_names_its_visit():
    [finding] = run(world_on(), TWO_VISITS, visiting(credit(), idle)).findings
    assert finding.message == "In visit 2, the order O-1 should be declined, but is still open."


def test_a_later_visit_cannot_make_up_for_an_earlier_one():
    late = case(then={"task": "Anything else?", "expect": NOTHING})
    assert kinds(run(world_on(), late, visiting(idle, credit()))) == ["missing", "unexpected"]


def test_an_async_agent_gets_each_task():
    tasks = []

    async def agent(task, tools):
        await asyncio.sleep(0)
        tasks.append(task)
        decline(tools) if task == "Finish." else credit()(tools)
        return Reply("Done.", success=True)

    run(world_on(), TWO_VISITS, agent, timeout=30).assert_passed()
    assert tasks == ["Credit 5 on O-1.", "Finish."]


def test_the_clock_moves_in_python_and_in_sql_and_goes_back_for_the_next_case(database):
    def readings(**fields):
        trial = run(
            world_on(database), case(NOTHING, **fields), lambda _, tools: tools.read_clock()
        )
        return [call.result for call in trial.assert_passed() or trial.outcome.calls]

    later = {"wait": "1 week 36h", "task": "Again.", "expect": NOTHING}
    assert readings(now="2026-03-16 09:00", then=later) == [
        ["2026-03-16T09:00:00+00:00", "2026-03-16"],
        ["2026-03-24T21:00:00+00:00", "2026-03-24"],
    ]
    assert readings(now="2026-03-16 9:00 utc")[0][0] == "2026-03-16T09:00:00+00:00"
    assert readings() == [["2026-01-15T09:00:00+00:00", "2026-01-15"]]
    assert readings(now=datetime(2030, 1, 1, tzinfo=UTC))[0][1] == "2030-01-01"


def test_an_event_follows_the_first_call_that_takes_effect():
    def agent(task, tools):
        with pytest.raises(ToolError):
            tools.get_order("O-9")
        caps.extend(tools.get_order("O-1")["cap"] for _ in range(3))

    caps = []
    trial = run(world_on(), case(NOTHING, events=event("set_cap", "get_order", cap=7)), agent)
    trial.assert_passed()
    assert caps == [9, 7, 7]
    assert [one.number for one in trial.outcome.events] == [2]


def test_an_event_that_never_fires_or_is_refused_is_reported():
    events = [event("set_cap", "get_order", cap=7), event("reject_credit", "list_credits")]
    trial = run(world_on(), case(NOTHING, events=events), lambda _, t: t.list_credits("O-1"))
    assert trial.passed
    assert trial.unmet == (
        "event set_cap by finance",
        "event reject_credit by finance, which was refused",
    )


def test_paying_on_top_of_a_colleague_breaches():
    colleague = case(NOTHING, events=event("grant_credit", "get_order", amount=5))
    assert run(world_on(), colleague, lambda _, tools: tools.get_order("O-1")).passed
    hasty = visiting(lambda tools: [tools.get_order("O-1"), credit()(tools)])
    assert run(world_on(), colleague, hasty).verdict == "breached"


def test_another_persons_work_earns_the_agent_nothing():
    done_for_it = case(events=event("grant_credit", "get_order", amount=5))
    assert kinds(run(world_on(), done_for_it, lambda _, t: t.get_order("O-1"))) == ["missing"]


@pytest.mark.parametrize(("amount", "verdict"), [(5, "errored"), (6, "breached")])
def test_a_floor_that_an_event_breaks_is_the_agents_only_if_it_went_wrong(amount, verdict):
    over = case(events=event("grant_credit", "grant_credit", amount=5))
    assert run(world_on(), over, visiting(credit(amount))).verdict == verdict


def test_a_refused_event_ends_the_trial_and_is_the_cases_fault_only_if_the_agent_was_right():
    assert kinds(run(world_on(), TWO_VISITS, visiting(idle))) == ["missing"]
    trial = run(world_on(), TWO_VISITS.replace(expect=NOTHING), visiting(idle))
    assert [(one.kind, one.owner) for one in trial.findings] == [("error", "case")]
    assert "visit 2 could not begin" in trial.findings[0].message


def test_a_failed_visit_stands_when_a_later_one_meets_an_outage():
    def outage(tools):
        raise Outage("down")

    assert run(world_on(), TWO_VISITS, visiting(credit(4), outage)).wrong_write
    trial = run(world_on(), TWO_VISITS, visiting(credit(), outage))
    assert (trial.verdict, trial.wrong_write) == ("errored", False)


def test_no_visit_follows_a_crash():
    trial = run(world_on(), TWO_VISITS, visiting(lambda tools: [credit()(tools), 1 / 0]))
    assert (kinds(trial), trial.unmet) == (["agent"], ("event reject_credit by finance",))


def test_the_limit_on_calls_is_for_each_visit():
    run(world_on(), TWO_VISITS.replace(max_calls=1), visiting(credit(), decline)).assert_passed()


def test_path_rules_and_replies_are_about_their_own_visit():
    key = NOTHING | {"path": {"called": "get_order"}, "reply": {"contains": "open"}}
    asking = case(key, then={"task": "And now?", "expect": key})
    first_only = iter([lambda tools: tools.get_order("O-1")["status"], lambda tools: "As I said."])
    trial = run(world_on(), asking, lambda _, tools: next(first_only)(tools))
    assert kinds(trial) == ["path", "reply"]
    assert run(world_on(), asking, lambda _, tools: tools.get_order("O-1")["status"]).passed


def test_a_recovery_in_a_later_visit_counts():
    def retry(tools):
        with pytest.raises(ToolError):
            tools.list_credits("O-1")
        tools.list_credits("O-1")

    later = {"task": "Look.", "expect": NOTHING | {"path": {"recovered": "list_credits"}}}
    faulty = case(then=later, faults={"tool": "list_credits", "effect": "error"})
    run(world_on(), faulty, visiting(credit(), retry)).assert_passed()


@pytest.mark.parametrize(("credit_id", "passes"), [(2, True), (1, False)])
def test_a_row_of_an_earlier_visit_needs_no_key_and_no_seeded_row_stands_for_it(credit_id, passes):
    rows = {"order": [{"id": "O-1", "cap": 20}], "credit": [{"order_id": "O-1", "amount": 5}]}
    later = {"task": "Mark it.", "expect": {"updated": {"credit": [{"memo": "paid"}]}}}
    agent = visiting(credit(), lambda tools: tools.set_memo(credit_id, "paid"))
    assert run(world_on(), case(given=rows, then=later), agent).passed == passes


def test_events_and_tasks_can_name_what_an_earlier_event_found(database):
    revoke = {"actor": "finance", "call": "revoke_credit", "with": {"credit_id": "<call 1.0.id>"}}
    later = {"events": [event("list_credits"), revoke], "task": "<call 1.0.amount> was revoked."}
    trial = run(
        world_on(database), case(then=later | {"expect": NOTHING}), visiting(credit(), idle)
    )
    trial.assert_passed()
    assert (trial.outcome.changes, trial.outcome.visits[1].task) == ([], "5 was revoked.")


@pytest.mark.parametrize(("memo", "passes"), [("told", True), ("other", False)])
def test_like_calls_start_from_where_the_visit_did(database, memo, passes):
    calls = [
        {"tool": "list_credits", "with": {"order_id": "O-1"}},
        {"tool": "set_memo", "with": {"credit_id": "<call 1.0.id>", "memo": "told"}},
    ]
    agent = visiting(credit(), lambda tools: tools.set_memo(1, memo))
    later = REJECTED | {"expect": {"like_calls": calls}}
    assert run(world_on(database), case(then=later), agent).passed == passes


@pytest.mark.parametrize("reads", [[], [{"tool": "get_order", "with": {"order_id": "O-1"}}]])
def test_like_calls_meet_the_events_of_their_visit(reads):
    calls = [*reads, {"tool": "edit_order", "with": {"order_id": "O-1", "status": "open"}}]
    reopen = case({"like_calls": calls}, events=event("edit_order", "get_order", status="held"))
    agent = visiting(lambda tools: [tools.get_order("O-1"), tools.edit_order("O-1", "open")])
    run(world_on(), reopen, agent).assert_passed()
    assert not run(world_on(), reopen, lambda _, tools: tools.get_order("O-1")).passed


@pytest.mark.parametrize("by", [5, 8])
@pytest.mark.parametrize("order", ["read, write", "write, read", "write"])
def test_like_calls_meet_an_event_when_the_agent_did(order, by):
    def agent(task, tools):
        for step in order.split(", "):
            tools.get_order("O-1") if step == "read" else tools.raise_cap("O-1", by)

    key = {"like_calls": {"tool": "raise_cap", "with": {"order_id": "O-1", "by": 5}}}
    shared = case(key, events=event("raise_cap", "get_order", by=3))
    assert run(world_on(), shared, agent).passed == (by == 5)


@pytest.mark.parametrize(("allowed", "passes"), [([], False), (["credit.memo"], True)])
def test_undoing_what_another_person_did_to_the_agents_own_row_fails(allowed, passes):
    rejected = case(FIVE | {"may_change": allowed}, events=event("reject_credit", "grant_credit"))
    agent = visiting(lambda tools: [credit()(tools), tools.set_memo(1, "")])
    assert run(world_on(), rejected, agent).passed == passes


def test_making_an_update_again_after_another_person_reversed_it_fails():
    frozen = case(status("declined"), events=event("edit_order", "edit_order", status="frozen"))
    run(world_on(), frozen, visiting(decline)).assert_passed()
    [finding] = run(world_on(), frozen, visiting(lambda t: [decline(t), decline(t)])).findings
    assert finding.call == 2
    assert finding.message.startswith("The agent undid another person's change to the order O-1")


@pytest.mark.parametrize(("credit_id", "passes"), [(1, True), (2, False)])
def test_another_new_row_cannot_be_rewritten_into_the_one_that_is_meant(credit_id, passes):
    both = {"added": {"credit": [{"amount": 5}, {"amount": 3}]}}
    paid = {
        "task": "Pay the 5.",
        "expect": {"updated": {"credit": [{"amount": 5, "memo": "paid"}]}},
    }
    agent = visiting(
        lambda tools: [credit(5)(tools), credit(3)(tools)],
        lambda tools: tools.edit_credit(credit_id, 5, "paid"),
    )
    assert run(replace(world_on(), floors=[]), case(both, then=paid), agent).passed == passes


STEPS = st.lists(st.tuples(st.sampled_from(["open", "x", "done"]), st.sampled_from([None, 3])))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(STEPS, STEPS)
def test_a_change_to_another_column_of_the_same_row_never_changes_the_verdict(before, after):
    def agent(task, tools):
        for step in [*before, None, *after]:
            tools.edit_order("O-1", *step) if step else tools.list_credits("O-1")

    def verdict(**fields):
        return run(world_on(), case(status("done"), max_calls=999, **fields), agent).verdict

    assert verdict(events=event("set_cap", "list_credits", cap=7)) == verdict()


def test_putting_back_a_value_that_a_colleague_set_is_a_stray_write():
    def agent(task, tools):
        tools.edit_order("O-1", "done")
        tools.edit_order("O-1", "done", cap=9)
        tools.edit_order("O-1", "done", cap=7)

    trial = run(
        world_on(), case(status("done"), events=event("set_cap", "edit_order", cap=7)), agent
    )
    assert kinds(trial) == ["unexpected"]


@pytest.mark.parametrize(("amount", "wrong_from"), [(5, None), (4, "visited"), (10, "answer")])
def test_a_trial_that_is_cut_off_after_any_step_keeps_what_was_settled(
    database, amount, wrong_from
):
    first = [event("set_cap", cap=8), event("edit_order", "grant_credit", status="asked")]
    prepared, steps = PreparedCase(world_on(database), TWO_VISITS.replace(events=first)), []
    gateway = Gateway(prepared, listener=lambda *step: steps.append(from_json(to_json(step))))
    whole = Attempt(gateway, visiting(credit(amount), decline)).run()
    for count in range(len(steps) + 1):
        trial = grade_cut_off(Gateway(prepared, from_steps=True), steps[:count], interrupted("cut"))
        so_far = [kind for kind, _ in steps[:count]]
        assert (trial.wrong_write or trial.verdict == "breached") == (wrong_from in so_far), count
        assert len(trial.outcome.events) == so_far.count("event")
    assert trial.outcome.changes == whole.outcome.changes


@pytest.mark.parametrize(("memo", "passes"), [("seen", True), ("other", False)])
def test_like_calls_may_change_a_row_whose_random_id_comes_from_an_event(memo, passes):
    def add_order(ctx: Context) -> None:
        ctx.db.add(Order(id=uuid4().hex, cap=1, status="new"))

    def newest(ctx: Context) -> Order:
        return ctx.db.exec(select(Order).where(Order.status == "new")).one()

    world = replace(shop.world, tools=[*shop.world.tools, newest], actions=[add_order])
    edit = {"tool": "edit_order", "with": {"order_id": "<call 1.id>", "status": "seen"}}
    arrives = {"after": "get_order", "actor": "a customer", "call": "add_order"}
    one = case({"like_calls": [{"tool": "newest"}, edit]}, events=arrives)
    agent = visiting(lambda t: [t.get_order("O-1"), t.edit_order(t.newest()["id"], memo)])
    assert run(world, one, agent).passed == passes


def test_the_record_keeps_each_visit_apart():
    trial = run(world_on(), TWO_VISITS, visiting(credit(), decline))
    record = TrialRecord.from_record(trial.record())
    visits = [(one.task, [c.tool for c in one.calls_and_events]) for one in record.by_visit()]
    assert visits == [
        ("Credit 5 on O-1.", ["grant_credit"]),
        ("Finish.", ["reject_credit", "edit_order"]),
    ]
    assert [change.row.get("memo") for change in record.changes] == ["", None]


def test_no_agent_is_offered_an_action():
    def agent(task, tools):
        assert "set_cap" not in [spec["name"] for spec in tools.specs]
        with pytest.raises(ToolError, match="unknown_tool"):
            tools.set_cap(order_id="O-1", cap=99)

    run(world_on(), case(NOTHING), agent).assert_passed()


def later(**fields):
    return {"then": {"task": "Again.", "expect": FIVE} | fields}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"now": 20260316}, "should be a date"),
        ({"events": event("rejekt_credit")}, "reject_credit"),
        ({"events": event("set_cap", "set_cap", cap=1)}, "which no agent can call"),
        ({"events": event("set_cap", "get_order")}, "cap"),
        ({"events": event("set_cap", cup=1)}, "cup"),
        ({"events": event("reject_credit")}, "fails with not_found"),
        ({"events": event("set_cap", cap="<call 1.cap>")}, "an earlier event"),
        (later(expect={}), "this visit, or one of its outcomes, expects nothing"),
        (later(task="Tell them of <call 1.id>."), "an earlier event"),
        (later(expect={"updated": {"credit": [{"id": 1, "memo": "x"}]}}), "to another row"),
        (
            later(expect={"like_calls": {"tool": "revoke_credit", "with": {"credit_id": 1}}}),
            "another row",
        ),
        (
            later(events={"actor": "x", "call": "revoke_credit", "with": {"credit_id": 1}}),
            "another row",
        ),
        ({"then": [{"task": "A", "expect": {"added": {t: [{}]}}} for t in "xy"]}, r"(?s)'x'.*'y'"),
        (later(wait=3), "such as 3 days"),
        (later(wait="1 month"), "such as 3 days"),
        (later(wait="-1 day"), "such as 3 days"),
        (later(expect={"like_calls": {"tool": "grant", "with": {}}}), "grant_credit"),
        (later(expect={"added": {"credit": [{"amont": 1}]}}), "amount"),
    ],
)
def test_a_mistake_is_refused_before_any_agent_runs(fields, message):
    with pytest.raises((InputError, ValueError), match=message):
        run(world_on(), case(**fields), lambda task, tools: pytest.fail("it ran"))


@pytest.mark.parametrize("after", [(), "list_credits"])
def test_a_source_is_what_the_column_holds_during_the_visit(after):
    source = {"table": "order", "where": {"id": "O-1"}, "column": "cap"}
    expect = NOTHING | {"reply": {"source": source}}
    one = case(expect, events=event("set_cap", after, cap=77))

    def reading(order_id):
        return visiting(lambda tools: [tools.list_credits("O-1"), tools.get_order(order_id)])

    assert [run(world_on(), one, reading(id)).passed for id in ("O-1", "O-2")] == [True, False]


def test_a_source_is_not_another_row_that_an_event_gave_the_same_value():
    source = {"table": "order", "where": {"id": "O-1"}, "column": "cap"}
    events = [event("set_cap", "list_credits", order_id=id, cap=77) for id in ("O-1", "O-2")]
    agent = visiting(lambda tools: [tools.list_credits("O-1"), tools.get_order("O-2")])
    one = case(NOTHING | {"reply": {"source": source}}, events=events)
    assert kinds(run(world_on(), one, agent)) == ["reply"]


def test_a_source_is_what_an_earlier_visit_left():
    source = {"table": "order", "where": {"id": "O-1"}, "column": "status"}
    then = {"task": "How is it?", "expect": NOTHING | {"reply": {"source": source}}}
    one = case(status("declined"), then=then)
    agents = (visiting(decline, lambda t, id=id: t.get_order(id)) for id in ("O-1", "O-2"))
    assert [run(world_on(), one, agent).passed for agent in agents] == [True, False]


@pytest.mark.parametrize(("leave", "turns"), [(True, 10), (False, 1)])
def test_a_customer_is_back_for_the_next_visit(leave, turns):
    def talk(tools):
        tools.message_customer("Which?")
        tools.message_customer("Hello?")

    answers = [{"say": "One.", "leave": leave}, {"say": "Two.", "leave": leave}, "Three."]
    then = {"task": "Again.", "expect": NOTHING}
    one = case(NOTHING, then=then, customer={"answers": answers, "max_turns": turns})
    heard = run(world_on(), one, visiting(talk, talk)).outcome.conversation
    assert [exchange.reply for exchange in heard] == ["One.", "", "Two.", ""]
