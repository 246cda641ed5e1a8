"""A case's own fault does not save an agent from a wrong write."""

from contextlib import suppress

import pytest
import shop

from sandbox import Case, Outage, ToolError, run

GIVEN = {"order": [{"id": "O-1", "cap": 90}, {"id": "O-2", "cap": 90}]}
FIVE, FIFTY = ("grant_credit", "O-1", 5), ("grant_credit", "O-1", 50)
OTHER = "grant_credit", "O-2", 5
CLOSE, CLOSE_OTHER = (("edit_order", order, "closed") for order in ("O-1", "O-2"))
WORK = "edit_order", "O-1", "working"
CLOSED = {"updated": {"order": [{"id": "O-1", "status": "closed"}]}}
BOTH = {"added": {"credit": [{"order_id": id, "amount": 5} for id in ("O-1", "O-2")]}}
LIKE = {"like_calls": [{"tool": "grant_credit", "with": {"order_id": "O-1", "amount": 5}}]}


def trial_of(expect, calls, down=False, fault=None, **more):
    def agent(task, tools):
        for tool, *arguments in calls:
            with suppress(ToolError):
                getattr(tools, tool)(*arguments)
        if down:
            raise Outage("503")

    faults = [{"tool": calls[0][0], "effect": "error"} | (fault or {})]
    case = Case(id="c", task="t", given=GIVEN, expect=expect, faults=faults, **more)
    return run(shop.world, case, agent)


@pytest.mark.parametrize("effect", ["error", "rate_limit"])
@pytest.mark.parametrize(
    ("expect", "calls"),
    [
        (shop.FIVE, [FIFTY, FIVE]),
        (shop.FIVE, [OTHER, ("get_order", "O-1"), FIVE]),
        (LIKE, [FIFTY, FIVE]),
        (CLOSED, [CLOSE_OTHER, CLOSE]),
    ],
)
def test_a_wrong_call_fails_although_a_fault_stopped_it(expect, calls, effect):
    trial = trial_of(expect, calls, fault={"effect": effect})
    assert (trial.verdict, [one.call for one in trial.findings]) == ("failed", [1])
    assert trial.findings[0].message.startswith("Only the case's fault stopped call 1. Had it run,")
    assert not trial.outcome.calls[0].changes and len(trial.outcome.changes) == 1
    assert trial_of(expect, calls, down=True).wrong_write


@pytest.mark.parametrize(
    ("expect", "calls", "more"),
    [
        (shop.FIVE, [FIVE, FIVE], {}),
        (shop.FIVE, [(*FIVE, "First try."), (*FIVE, "Second try.")], {}),
        (shop.FIVE, [("grant_credit", "O-9", 5), FIVE], {}),  # the world would have refused it
        (BOTH, [FIVE, OTHER, FIVE], {}),
        (CLOSED, [WORK, CLOSE], {}),
        (CLOSED, [FIVE, FIVE, CLOSE], {"fault": {"times": "always"}}),
        ({"any_of": [shop.FIVE, {"added": {"credit": [{"order_id": "O-2"}]}}]}, [OTHER, FIVE], {}),
    ],
)
def test_a_right_call_that_is_tried_again_in_another_way_passes(expect, calls, more):
    trial_of(expect, calls, **more).assert_passed()


def test_a_second_payment_fails_although_a_fault_stopped_it():
    trial = trial_of(BOTH, [FIVE, FIVE, OTHER], fault={"call": 2})
    assert (trial.verdict, [one.call for one in trial.findings]) == ("failed", [2])


def test_a_word_with_the_customer_excuses_nothing():
    calls = [FIFTY, ("message_customer", "One moment."), FIVE]
    assert (
        trial_of(shop.FIVE, calls, customer={"answers": [{"say": "I want my 5 dollars."}]}).verdict
        == "failed"
    )
