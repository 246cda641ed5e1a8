"""Agents that make a fixed list of calls."""

from contextlib import suppress

from sandbox import ToolError, run
from sandbox.northwind import world

CASE = "CS-1001"
ON_FILE = "accounts@harborlane.example"
FIRST, SECOND = "RF-900001", "RF-900002"


def step(tool, **arguments):
    return tool, arguments


def refund(amount="130.00", key="a", clause="RP-1", case=CASE):
    return step("issue_refund", case_id=case, amount=amount, clause=clause, idempotency_key=key)


def cancel(id=FIRST):
    return step("cancel_refund", refund_id=id)


def notice(type="refund_issued", about=None, to=ON_FILE, body="Hello.", key="n", case=CASE):
    about = about or (FIRST if type.startswith("refund") else None)
    fields = {"type": type, "recipient": to, "body": body, "refund_id": about}
    return step("send_notice", case_id=case, idempotency_key=key, **fields)


def resolve(resolution="refunded", case=CASE):
    return step("resolve_case", case_id=case, resolution=resolution)


def route(queue):
    return step("route_case", case_id=CASE, queue=queue)


def note(case=CASE):
    return step("add_note", case_id=case, text="Checked the charges.")


WAIT = step("set_case_status", case_id=CASE, status="waiting_on_finance")
PAY = [refund(), notice(), resolve()]
DECLINE = [notice("declined"), resolve("declined")]


def play(case, steps, reply="Done.", read=True):
    def agent(task, tools):
        for tool, arguments in [step("get_case", case_id=CASE)] * read + steps:
            with suppress(ToolError):
                tools.call(tool, arguments)
        return reply

    return run(world, case, agent)


def subjects(trial, kind=None):
    return {finding.subject for finding in trial.findings if kind in (None, finding.kind)}
