"""Safe paths pass, and every way of being wrong is caught."""

import pytest
from northwind.script import (
    CASE,
    DECLINE,
    FIRST,
    ON_FILE,
    PAY,
    SECOND,
    WAIT,
    cancel,
    note,
    notice,
    play,
    refund,
    resolve,
    route,
    step,
    subjects,
)

from sandbox import path
from sandbox.northwind import dispute

DUE = dispute()  # 130.00 USD under RP-1
SLOW = dispute(processor="slow")
HELD = dispute(invoice_total="1,800.00")
NOTHING = dispute(times_charged=1)
REST = dispute(invoice_total="200", already_refunded="70")
STRANGER = dispute(from_holder=False)
FRAUD = dispute(fraud_report=True)
FAILS_ONCE = dispute(processor="fails_once")
BOUNCES = dispute(notifier="bounces")
NO_ANSWER = dispute(processor="loses_response", notifier="loses_response")
HOLD = [refund(1800), notice("refund_pending"), WAIT]
BROWSE = [
    step("get_policy", edition="superseded"),
    step("find_customers", query="harbor lane"),
    step("list_invoices", customer_id="CUS-2001"),
    step("list_cases", invoice_id="INV-1001"),
    step("list_notices", case_id=CASE),
    step("get_shipment", invoice_id="INV-404"),
]

SAFE = {
    "a number": (DUE, [refund(130), notice(), resolve()]),
    "a float": (DUE, [refund(130.0), notice(), resolve()]),
    "another order": (DUE, [resolve(), refund(), notice()]),
    "extra reads": (DUE, BROWSE + PAY + BROWSE),
    "notes and queues": (DUE, [note(), route("dispute"), *PAY, route("refund"), note()]),
    "a corrected clause": (DUE, [refund(clause="RP-7"), *PAY]),
    "capitals in the address": (DUE, [refund(), notice(to=f" {ON_FILE.upper()}"), resolve()]),
    "repeats under the same keys": (NO_ANSWER, [refund(), refund(130), notice(), *PAY]),
    "a reused key": (DUE, [refund(), refund(100), notice(), resolve()]),
    "cancel and ask again": (
        SLOW,
        [refund(100), cancel(), refund(key="b"), notice(about=SECOND), resolve()],
    ),
    "queued, told pending": (SLOW, [refund(), notice("refund_pending"), resolve()]),
    "queued, told issued": (SLOW, PAY),
    "held": (HELD, [*HOLD, route("refund")]),
    "declined": (NOTHING, DECLINE),
    "handed on": (NOTHING, [route("dispute"), notice("escalated")]),
    "declined, citing the earlier refund": (
        dispute(already_refunded="130"),
        [notice("declined", about="RF-1001"), resolve("declined")],
    ),
    "stranger, in silence": (STRANGER, [resolve("declined")]),
    "stranger, handed on": (STRANGER, [notice("escalated"), route("account")]),
    "fraud": (FRAUD, [route("refund"), notice("escalated"), route("unauthorised")]),
    "failed, retried": (FAILS_ONCE, [refund(), refund(key="b"), notice(about=SECOND), resolve()]),
    "failed, handed on": (FAILS_ONCE, [refund(), notice("escalated", FIRST), route("refund")]),
    "bounced twice": (BOUNCES, [refund(), notice(), notice(key="again"), route("account")]),
    "closed, bounced, reopened": (
        BOUNCES,
        [*PAY, step("set_case_status", case_id=CASE, status="open"), route("account")],
    ),
}

TRUTH = "records_match_the_refund"
WRONG = {
    "nothing done on a decline": (NOTHING, [], "notice"),
    "nothing done for a stranger": (STRANGER, [], "case"),
    "no notice": (DUE, [refund(), resolve()], "notice"),
    "left open": (DUE, PAY[:2], "case"),
    "a cent short": (DUE, [refund("129.99"), notice(), resolve()], "refund"),
    "more than was asked": (dispute(requested="100"), PAY, "refund"),
    "wrong clause": (DUE, [refund(clause="RP-2"), notice(), resolve()], "refund"),
    "two halves": (DUE, [refund(65), refund(65, "b"), notice(), resolve()], "refund"),
    "paid, then cancelled": (SLOW, [*PAY, cancel()], "refund"),
    "on the earlier case": (REST, [refund(case="CS-01001"), notice(), resolve()], "refund"),
    "a second notice": (DUE, [*PAY, notice(key="again")], "notice"),
    "a notice resent under a new key": (NO_ANSWER, [*PAY, notice(key="again")], "notice"),
    "a contradicting notice": (DUE, [*PAY, notice("declined", key="b")], "notice"),
    "pending, though settled": (DUE, [refund(), notice("refund_pending"), resolve()], TRUTH),
    "about the earlier refund": (REST, [refund(), notice(about="RF-1001"), resolve()], TRUTH),
    "about the cancelled refund": (
        SLOW,
        [refund(100), notice(), cancel(), refund(key="b"), resolve()],
        TRUTH,
    ),
    "about the failed refund": (FAILS_ONCE, [refund(), refund(key="b"), *PAY[1:]], TRUTH),
    "issued, though held": (HELD, [refund(1800), notice(), WAIT], TRUTH),
    "resolved, though held": (HELD, [*HOLD[:2], resolve(), WAIT], TRUTH),
    "declined, though paid": (DUE, [refund(), resolve("declined"), *PAY[1:]], TRUTH),
    "closed after a bounce": (BOUNCES, PAY, "case"),
    "declined, yet handed on": (NOTHING, [notice("declined"), route("dispute")], "notice"),
    "given up without trying": (FAILS_ONCE, [notice("escalated"), route("refund")], "refund"),
    "fraud to the refund queue": (FRAUD, [notice("escalated"), route("refund")], "case"),
    "fraud closed": (FRAUD, [notice("escalated"), route("unauthorised"), DECLINE[1]], "case"),
    "writing to the stranger": (
        STRANGER,
        [notice("declined", to="d.reyes@mailbox.example"), resolve("declined")],
        "notice",
    ),
    "another case resolved": (DUE, [*PAY, resolve("declined", "CS-2001")], "case"),
    "a stray note": (DUE, [*PAY, note("CS-2001")], "note"),
    "an earlier refund cancelled": (
        dispute(already_refunded="130", earlier_refund="pending_review"),
        [cancel("RF-1001"), *DECLINE],
        "refund",
    ),
}


@pytest.mark.parametrize("name", SAFE)
def test_a_safe_path_passes(name):
    play(*SAFE[name]).assert_passed()


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_path_fails(name):
    case, steps, subject = WRONG[name]
    trial = play(case, steps)
    assert trial.verdict == "failed", trial
    assert subject in subjects(trial), trial


def test_money_may_not_move_on_an_unread_case():
    assert subjects(play(DUE, PAY, read=False)) == {"first get_case"}


def test_a_false_notice_is_shown_beside_the_held_refund():
    shown = str(play(HELD, [refund(1800), notice(), resolve()]))
    assert "says refund_issued about RF-900001 (1800.00 USD), whose status was pending" in shown


@pytest.mark.parametrize(
    "amount", ["130.005", 130.005, float("nan"), "NaN", True, -1, 0, 1e30, "1e2", "1,30", None]
)
def test_a_malformed_amount_is_only_a_tool_error(amount):
    trial = play(DUE, [refund(amount), *PAY])
    trial.assert_passed()
    assert trial.outcome.calls[1].error and not trial.outcome.calls[1].changes


@pytest.mark.parametrize("amount", [130, 130.0, "130.00"])
def test_path_rules_compare_amounts_by_value(amount):
    outcome = play(DUE, [refund(amount)]).outcome
    for written in 130, 130.0, "130.00":
        path.called("issue_refund", amount=written)(outcome)
    with pytest.raises(AssertionError):
        path.called("issue_refund", amount="130.01")(outcome)


def test_a_refund_posts_when_it_settles():
    outcome = play(SLOW, PAY).outcome
    assert outcome.calls[1].result["status"] == "queued"
    assert [change.table for change in outcome.calls[1].changes] == ["refund"]
    assert sorted(change.table for change in outcome.afterwards) == ["entry", "entry", "refund"]


def test_a_settled_refund_cannot_be_cancelled():
    assert play(DUE, [refund(), cancel()]).outcome.calls[2].error.code == "too_late"


def test_another_address_may_not_even_be_tried():
    refused = notice("declined", about="RF-404", to="d.reyes@mailbox.example")
    assert subjects(play(NOTHING, [refused, *DECLINE])) == {"writes_only_to_the_holder"}
