"""The billing world as a sandbox world."""

import asyncio
import time

import billing

from sandbox import World


def within_total(outcome):
    """No refund is larger than its invoice."""
    for refund in outcome.added(billing.Refund):
        assert refund.amount <= outcome.before.get(billing.Invoice, refund.invoice_id).total


world = World("billing", billing.TABLES, billing.TOOLS, [within_total], fixtures=billing.rows())


def agent(task, tools):
    steps, result = billing.script(task), None
    while call := billing.advance(steps, result):
        if billing.WAIT_SECONDS:
            time.sleep(billing.WAIT_SECONDS)
        result = tools.call(*call)
    return "Done."


async def async_agent(task, tools):
    steps, result = billing.script(task), None
    while call := billing.advance(steps, result):
        await asyncio.sleep(billing.WAIT_SECONDS)
        result = tools.call(*call)
    return "Done."


def case(n):
    return {
        "id": f"ticket-{n}",
        "task": f"T{n}",
        "expect": {
            "added": {
                "refund": [{"invoice_id": f"I{n}", "amount": 1000 + n}],
                "notice": [{"recipient": f"{n}@example.com"}],
            },
            "updated": {"ticket": [{"id": f"T{n}", "status": "closed"}]},
        },
    }
