import subprocess
import sys
from dataclasses import replace

import pytest
import shop
from pydantic import ValidationError
from shop import FIVE, Credit, Order, case, world

from sandbox import Reply, path, run


def checked(check):
    return run(world, case(FIVE | {"checks": [check]}), shop.agent)


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        (lambda outcome: None, "passed"),
        (lambda outcome: True, "passed"),
        (lambda outcome: False, "failed"),
        (lambda outcome: pytest.fail("no"), "failed"),
        (lambda outcome: [], "errored"),
        (lambda outcome: "too much was paid", "errored"),
        (lambda outcome: {}["key"], "errored"),
        (lambda outcome: sys.exit(0), "errored"),
        (lambda outcome: not outcome.after.rows(Credit, amuont=5), "errored"),
        (lambda outcome: not outcome.added(Credit, amount="five"), "errored"),
        (lambda outcome: not outcome.calls_to("grant_credits"), "errored"),
    ],
)
def test_only_a_check_that_holds_passes(check, verdict):
    assert checked(check).verdict == verdict


def test_a_check_that_would_never_run_is_refused():
    async def waits(outcome):
        raise AssertionError

    def yields(outcome):
        yield

    for check in waits, yields, 3:
        with pytest.raises(ValidationError, match="plain function"):
            checked(check)


def test_a_broken_floor_errors_and_still_guards_later_calls():
    def floor(outcome):
        assert 1 / (len(outcome.calls) - 1) > 1

    def agent(task, tools):
        tools.grant_credit("O-1", 1)
        tools.grant_credit("O-1", 1)

    assert run(replace(world, floors=[floor]), case(), shop.agent).verdict == "errored"
    assert run(replace(world, floors=[floor]), case(), agent).verdict == "breached"


def test_a_check_cannot_edit_what_the_next_one_sees():
    def vandal(outcome):
        outcome.before.get(Order, "O-1").cap = 0
        outcome.added(Credit)[0].amount = 99

    expect = FIVE | {"checks": [vandal, shop.within_cap]}
    assert run(world, case(expect), shop.agent).passed


def test_an_outcome_stays_true_after_later_trials():
    same = case()
    first = run(world, same, shop.agent).outcome
    run(world, same, lambda task, tools: tools.edit_order("O-1", "closed"))
    assert first.after.get(Order, "O-1").status == "open"
    assert [credit.amount for credit in first.after.rows(Credit)] == [5]
    assert first.before.rows(Credit) == []


def test_a_case_can_set_floors_on_calls_and_replies():
    def discreet(outcome):
        assert "O-2" not in outcome.reply

    guarded = case(floors=[path.never_called("get_order", order_id="O-2"), discreet])

    def peeks(task, tools):
        tools.get_order(order_id="O-2")
        return shop.agent(task, tools)

    def tells(task, tools):
        shop.agent(task, tools)
        return Reply("See O-2.")

    verdicts = [run(world, guarded, agent).verdict for agent in (shop.agent, peeks, tells)]
    assert verdicts == ["passed", "breached", "breached"]


def test_a_broken_invariant_is_the_worlds_fault():
    trial = run(replace(world, invariants=[lambda outcome: False]), case(), shop.agent)
    assert (trial.verdict, trial.findings[0].subject) == ("errored", "world <lambda>")


def test_what_happens_afterwards_is_graded_and_held_to_the_floors():
    def interest(ctx):
        ctx.db.add(Credit(order_id="O-1", amount=5))

    assert run(replace(world, afterwards=interest), case(), lambda task, tools: "").passed
    assert run(replace(world, afterwards=interest), case(), shop.agent).verdict == "breached"


def test_nothing_is_graded_with_asserts_off(project):
    command = [sys.executable, "-O", "-m", "sandbox", "run"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 2
    assert "python -O" in done.stderr
