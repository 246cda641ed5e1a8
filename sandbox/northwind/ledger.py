"""The double-entry ledger."""

from collections import Counter
from typing import Any

from sandbox import Outcome
from sandbox.northwind.money import Money
from sandbox.northwind.tables import Account, Entry, Refund

Row = dict[str, Any]


def charge_entries(amount: Money, **fields: str) -> list[Row]:
    return _posting("cash", "revenue", amount, fields)


def refund_entries(amount: Money, **fields: str) -> list[Row]:
    return _posting("refunds", "cash", amount, fields)


def _posting(debit: Account, credit: Account, amount: Money, fields: Row) -> list[Row]:
    return [
        {"account": account, "minor_units": units, "currency": amount.currency, **fields}
        for account, units in ((debit, amount.minor), (credit, -amount.minor))
    ]


def books_balance(outcome: Outcome) -> None:
    """The ledger only grows, by one balanced posting for each refund that settled."""
    rewritten = [c for c in outcome.changes if c.table == "entry" and c.kind != "added"]
    assert not rewritten, f"the ledger was rewritten: {rewritten[0]}"
    settled = outcome.added(Refund, status="succeeded")
    settled += [
        after
        for before, after in outcome.updated(Refund, status="succeeded")
        if before.status != "succeeded"
    ]
    due = Counter(
        tuple(row.values())
        for refund in settled
        for row in refund_entries(refund.amount, source_id=refund.id)
    )
    posted = Counter(
        (entry.account, entry.minor_units, entry.currency, entry.source_id)
        for entry in outcome.added(Entry)
    )
    assert posted == due, f"posted {list(posted.elements())}, but {list(due.elements())} was due"
