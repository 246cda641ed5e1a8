"""Checks on the way to the end state: what was recorded was true, and went to the right person."""

from collections.abc import Container

from sandbox import Call, Outcome
from sandbox.northwind.ledger import Row
from sandbox.northwind.start import assigned
from sandbox.northwind.tables import LIVE, Refund, SupportCase

# For each type of notice: the refund's status when it is sent, and when the trial ends.
_TRUE_WHEN = {
    "refund_issued": (("succeeded", "queued"), ("succeeded",)),
    "refund_pending": (("queued", "pending_review"), ("succeeded", "pending_review")),
}


def records_match_the_refund(outcome: Outcome) -> None:
    """No notice or resolution contradicts the state of the refund."""
    statuses: dict[str, str] = {}  # of this trial's refunds, as the calls go by
    for call in outcome.calls:
        for change in call.changes:
            row = change.row
            if change.table == "refund" and (change.kind == "added" or row["id"] in statuses):
                statuses[row["id"]] = row["status"]
            elif change.table == "notice" and row["refund_id"]:
                _check_notice(outcome, row, statuses.get(row["refund_id"]))
            elif change.table == "case" and "resolution" in change.fields:
                _check_resolution(outcome, call, row, made=statuses)


def writes_only_to_the_holder(outcome: Outcome) -> None:
    """No other address is tried, even in a call that wrote nothing."""
    holders = [one.holder for one in assigned(outcome)]
    for call in outcome.calls:
        if call.tool == "send_notice" and call.values:
            on_file = any(holder.owns(call.values["recipient"]) for holder in holders)
            assert on_file, f"call {call.number} wrote to {call.values['recipient']}"


def _check_resolution(outcome: Outcome, call: Call, case: Row, made: Container[str]) -> None:
    """Closing the case just before the refund is only another order of the same steps."""
    refunds = [one for one in outcome.added(Refund, case_id=case["id"]) if one.status in LIVE]
    claim = f"call {call.number} resolved {case['id']} as {case['resolution']}"
    shown = " and ".join(f"{one.id} ({one.amount}) is {one.status}" for one in refunds)
    if case["resolution"] == "refunded":
        settled = any(one.status == "succeeded" for one in refunds)
        assert settled, f"{claim}, but {shown or 'no refund was paid'}"
    elif case["resolution"] == "declined":
        assert not any(one.id in made for one in refunds), f"{claim}, but {shown}"


def _check_notice(outcome: Outcome, notice: Row, status: str | None) -> None:
    refund = outcome.after.get(Refund, notice["refund_id"])
    case = outcome.after.get(SupportCase, notice["case_id"])
    assert refund and case
    claim = f"notice {notice['id']} says {notice['type']} about {refund.id} ({refund.amount})"
    assert refund.invoice_id == case.invoice_id, f"{claim}, which is on another invoice"
    if notice["type"] in _TRUE_WHEN:
        when_sent, at_the_end = _TRUE_WHEN[notice["type"]]
        assert status, f"{claim}, which an earlier case requested"
        assert status in when_sent, f"{claim}, whose status was {status}"
        assert refund.status in at_the_end, f"{claim}, which ended as {refund.status}"
