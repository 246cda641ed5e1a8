"""Drafts have no answer key, so they are in no rate. Only the floor judges them."""

from collections.abc import Iterator

from sandbox.core.wording import counted
from sandbox.evidence.results import Tally
from sandbox.evidence.summary import Summary
from sandbox.gates.gate import Gate


def draft_gates(summary: Summary) -> Iterator[Gate]:
    unrunnable = summary.manifest.not_runnable
    if not (summary.drafts or unrunnable):
        return
    tally = Tally.of(case.tally for case in summary.drafts)
    counts = {
        "awaiting a person": tally.pending,
        "accepted by a person": tally.accepted,
        "failed": tally.failed,
        "breached": tally.breached,
        "errored": tally.errored,
    }
    found = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    detail = f"{counted(len(summary.drafts), 'draft')} in no rate, {counted(tally.total, 'trial')}"
    detail += f": {found}" * bool(found) + f"; {len(unrunnable):,} not runnable" * bool(unrunnable)
    items = [f"{plan.id} is not runnable: {plan.not_runnable}" for plan in unrunnable]
    yield Gate("drafts", "reported", detail, items=items)
