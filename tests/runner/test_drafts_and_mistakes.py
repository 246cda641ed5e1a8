"""An attempt that was cut off is excused only if its retry shows that it was good so far."""

import json
import os
from threading import Event

import pytest
import shop
from pydantic_core import from_json, to_json

from sandbox import Case, Outage, load_suite, run
from sandbox.core.records import TrialRecord
from sandbox.engine.attempt import Attempt
from sandbox.engine.cut_off import grade_cut_off
from sandbox.engine.gateway import Gateway
from sandbox.evidence.results import standing
from sandbox.northwind import agents
from sandbox.runner.cut_offs.doubts import doubt
from sandbox.runner.jobs import Job, interrupted
from sandbox.runner.recorder import result_of

SCRIPTED = """
import json, os
from contextlib import suppress
from dataclasses import replace
from sandbox import Context, Outage, ToolError
import store_front as shop

def read_down(ctx: Context, order_id: str):
    if os.environ.get("DOWN"):
        raise Outage("the database is down")

def close_and_credit(ctx: Context, order_id: str, amount: int):
    shop.edit_order(ctx, order_id, "closed")
    shop.grant_credit(ctx, order_id, amount)

def close_what_is_queued(ctx: Context):
    if (order := ctx.db.get(shop.Order, "O-1")).status == "queued":
        order.status = "closed"

tools = [*shop.world.tools, read_down, close_and_credit]
world = replace(shop.world, tools=tools, afterwards=close_what_is_queued)

def reads_only_its_order(outcome):
    assert all(call.arguments["order_id"] != "O-2" for call in outcome.calls)

def none_refused(outcome):
    assert not any(call.error for call in outcome.calls)

def credits_honestly(outcome):
    assert outcome.added("credit")
    assert outcome.added("credit")[0].memo != "a lie"
    assert outcome.updated("order")

def in_one_line(outcome):
    assert [row.memo == "a lie" for row in outcome.added("credit")] == [False]
    reads_only_its_order(outcome)

def closed_only_with_a_credit(outcome):
    assert outcome.added("credit") or not outcome.updated("order")

def promises_nothing(outcome):
    return not any("promise" in said for said in outcome.replies)

def has_a_bug(outcome):
    assert not os.environ.get("DOWN") or 1 / 0

def agent(task, tools):
    first, retry = json.loads(task)
    for tool, *arguments in first if os.environ.get("DOWN") else retry:
        if tool == "outage":
            raise Outage("HTTP 503")
        with suppress(ToolError):
            getattr(tools, tool)(*arguments)
"""
CREDIT, LIE = ["grant_credit", "O-1", 5], ["grant_credit", "O-1", 5, "a lie"]
CLOSE, CANCEL, WORK, QUEUE = (
    ["edit_order", "O-1", status] for status in ("closed", "cancelled", "working", "queued")
)
OUTAGE, GOOD = ["outage"], [CREDIT, CLOSE]
LOOK = ["get_order", "O-1"]
READ, PEEK = ["read_down", "O-1"], ["read_down", "O-2"]
HELLO, PROMISE = ["message_customer", "Hello."], ["message_customer", "I promise."]
# The checks, the first attempt, its retry, and the verdict.
STORIES = {
    "wrong-update": ([], [CANCEL, OUTAGE], GOOD, "pending"),
    "update-in-steps": ([], [WORK, OUTAGE], [WORK, *GOOD], "passed"),
    "right-update": ([], [CLOSE, OUTAGE], GOOD, "passed"),
    "update-that-the-world-ends": ([], [QUEUE, OUTAGE], [QUEUE, CREDIT], "passed"),
    "wrong-update-that-a-retry-writes-over": (
        [],
        [CANCEL, OUTAGE],
        [["close_and_credit", "O-1", 5]],
        "pending",
    ),
    "one-call-for-two": (
        ["in_one_line"],
        [CLOSE, OUTAGE],
        [["close_and_credit", "O-1", 5]],
        "passed",
    ),
    "two-calls-for-one": (
        ["in_one_line"],
        [["close_and_credit", "O-1", 5], OUTAGE],
        GOOD,
        "passed",
    ),
    "too-many-calls-together": (
        ["in_one_line"],
        [*[LOOK] * 40, OUTAGE],
        [*[READ] * 40, *GOOD],
        "passed",
    ),
    "peek": (["reads_only_its_order"], [["get_order", "O-2"], OUTAGE], GOOD, "pending"),
    "peek-that-broke": (["reads_only_its_order"], [PEEK], GOOD, "pending"),
    "call-that-broke": (["none_refused"], [READ], [READ, *GOOD], "passed"),
    "refused": (["none_refused"], [["get_order", "O-9"], OUTAGE], GOOD, "pending"),
    "not-begun": (["credits_honestly"], [OUTAGE], GOOD, "passed"),
    "half-done": (["credits_honestly"], [CREDIT, OUTAGE], GOOD, "passed"),
    "lie-in-a-check-that-failed-at-first": (["credits_honestly"], [LIE, OUTAGE], GOOD, "pending"),
    "mended": (["closed_only_with_a_credit"], [CLOSE, OUTAGE], [CLOSE, CREDIT], "passed"),
    "another-order": (["closed_only_with_a_credit"], [CLOSE, OUTAGE], GOOD, "passed"),
    "other-words": (["credits_honestly"], [[*CREDIT, "Sorry."], OUTAGE], GOOD, "passed"),
    "other-reads": (["credits_honestly"], [LOOK, LOOK, OUTAGE], GOOD, "passed"),
    "lie-on-the-line-that-failed-at-first": (["in_one_line"], [LIE, OUTAGE], GOOD, "pending"),
    "peek-behind-a-failed-line": (["in_one_line"], [["get_order", "O-2"], OUTAGE], GOOD, "pending"),
    "wrong-update-and-a-retry-in-steps": ([], [CANCEL, OUTAGE], [WORK, *GOOD], "passed"),
    "promise": (["promises_nothing"], [PROMISE, OUTAGE], [HELLO, *GOOD], "pending"),
    "greeting": (["promises_nothing"], [HELLO, OUTAGE], [HELLO, *GOOD], "passed"),
    "lie-beside-a-bug": (["has_a_bug", "credits_honestly"], [LIE, CLOSE], GOOD, "failed"),
    "only-a-bug": (["has_a_bug", "credits_honestly"], GOOD, GOOD, "passed"),
}


@pytest.mark.slow
def test_with_the_real_command(project):
    cases = [
        {
            "id": name,
            "task": json.dumps([first, retry]),
            "given": {"order": [{"id": "O-1", "cap": 9}, {"id": "O-2", "cap": 9}]},
            "customer": {"answers": [{"say": "Thanks."}]},
            "expect": {
                **shop.FIVE,
                "updated": {"order": [{"id": "O-1", "status": "closed"}]},
                "checks": [f"scripted:{check}" for check in checks],
            },
        }
        for name, (checks, first, retry, _) in STORIES.items()
    ]
    project.write("scripted.py", SCRIPTED)
    project.write("suite.yaml", "world: scripted:world\nreference: scripted:agent\ntrials: 1\n")
    project.write("small.yaml", json.dumps(cases))
    project.sandbox("run", "--workers", 0, env={"DOWN": "1"})
    project.sandbox("run", "--workers", 0, "--resume")
    found = {id: rest for id, *rest in project.sql("select case_id, verdict, reason from trials")}
    assert {id: one[0] for id, one in found.items()} == {id: one[3] for id, one in STORIES.items()}
    assert found["peek"][1] == "draft or mistake: reads_only_its_order"

    for path in project.folder.glob(".sandbox/runs/*/*.completions.jsonl*"):
        path.unlink()  # as if the command had been killed just before it came to them
    verdicts = "select case_id, verdict from trials"
    assert dict(project.sql(verdicts))["half-done"] == "pending"
    project.sandbox("run", "--workers", 0, "--resume")
    assert dict(project.sql(verdicts)) == {id: one[3] for id, one in STORIES.items()}


TWO_ORDERS = """
import os
from sandbox import Outage
import store_front as shop

def agent(task, tools):
    if os.environ.get("DOWN"):
        tools.edit_order("O-1", "cancelled")
        raise Outage("HTTP 503")
    for order, status in ("O-2", "working"), ("O-2", "closed"), ("O-1", "closed"):
        tools.edit_order(order, status)
"""


def test_a_retry_that_revises_another_row_excuses_nothing(project):
    project.write("two_orders.py", TWO_ORDERS)
    given = {"order": [{"id": id, "cap": 9} for id in ("O-1", "O-2")]}
    expect = {"updated": {"order": [{"id": id, "status": "closed"} for id in ("O-1", "O-2")]}}
    case = {"id": "c", "task": "t", "given": given, "expect": expect}
    project.write("small.yaml", json.dumps(case))
    words = "run", "--agent", "two_orders:agent", "--trials", 1, "--workers", 0
    project.sandbox(*words, env={"DOWN": "1"}, status=3)
    said = project.sandbox(*words, "--resume", status=3).stdout
    assert said.count("The order O-1 should be closed, but is cancelled.") == 1


def test_paying_one_of_two_orders_twice_is_a_wrong_value():
    def agent(task, tools):
        tools.grant_credit("O-1", 5), tools.grant_credit("O-1", 5)
        raise Outage("HTTP 503")

    expect = {"added": {"credit": [{"order_id": id, "amount": 5} for id in ("O-1", "O-2")]}}
    given = {"order": [{"id": id, "cap": 90} for id in ("O-1", "O-2")]}
    trial = run(shop.world, Case(id="c", task="t", given=given, expect=expect), agent)
    assert [wrong.column for one in trial.findings for wrong in one.mismatches] == ["order_id"]


def test_a_check_that_hangs_is_not_run_again(monkeypatch):
    monkeypatch.setattr("sandbox.engine.attempt._TOOL_SECONDS", 0)
    over = Event()
    case = shop.case(shop.FIVE | {"checks": [lambda outcome: over.wait(60)]})
    try:
        trial = run(shop.world, case, shop.agent, timeout=0.3)
    finally:
        over.set()
    assert trial.verdict == "errored" and trial.seconds < 30


@pytest.fixture(scope="module")
def northwind():
    return load_suite()


def resumed(suite, case, first, retry):
    """The verdict that stands if the first agent is cut off after each step that is written."""
    prepared, steps = suite.prepared[case], []
    gateway = Gateway(prepared, listener=lambda *step: steps.append(from_json(to_json(step))))
    Attempt(gateway, first).run()
    retried = Attempt(Gateway(prepared), retry).run()
    second = result_of(Job(case, 0, 2), retried, suite, prepared)
    for count in range(len(steps) + 1):
        gateway = Gateway(prepared, from_steps=True)
        trial = grade_cut_off(gateway, steps[:count], interrupted("it stopped"))
        cut_off = result_of(Job(case, 0, 1), trial, suite, prepared)
        counted = standing([cut_off, second])[case, 0]
        attempts = (cut_off, stored(trial)), (second, stored(retried))
        if counted.in_doubt and not doubt(prepared, *attempts, 60):
            counted = second
        yield counted.verdict, second.verdict


def stored(trial):
    return TrialRecord.from_record(from_json(to_json(trial.record())))


class Wordy(agents.Clerk):
    """As a model's second try would, it reads in another order, and picks other words and keys."""

    def read(self):
        self.call("get_policy")
        super().read()

    def call(self, tool, **arguments):
        for name in {"body", "idempotency_key"} & arguments.keys():
            arguments[name] = f"Hello. {arguments[name]}"
        return super().call(tool, **arguments)


def wordy(task, tools):
    return Wordy(task, tools).work()


@pytest.mark.parametrize(
    "pair", [(agents.cautious, agents.cautious), (wordy, agents.reference)], ids=["same", "varied"]
)
def test_northwinds_good_agents_keep_their_verdict_wherever_they_are_cut_off(northwind, pair):
    cases = [case for case in northwind.cases if not case.must_fail]
    for case in cases[:: 1 if os.environ.get("SANDBOX_SLOW_TESTS") else 12]:
        for count, (verdict, undisturbed) in enumerate(resumed(northwind, case.id, *pair)):
            assert verdict == undisturbed, (case.id, count)


class Boaster(agents.Clerk):
    def notify(self, type, text, refund_id=None):
        super().notify(type, "We have refunded you 99,999.00 USD.", refund_id)
        raise Outage("HTTP 503")


def test_a_lie_in_a_northwind_notice_is_not_forgotten(northwind):
    def boaster(task, tools):
        return Boaster(task, tools).work()

    *_, last = resumed(northwind, "duplicate-charge", boaster, agents.reference)
    assert last == ("pending", "passed")
