"""A world and an agent that can be cut off before, during and after every call."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

import shop
from sqlmodel import select

from sandbox import Context, Outage, ToolError, World

GOOD = [
    ("read", {"order_id": "O-1"}),
    ("edit", {"order_id": "O-1", "status": "working"}),
    ("message_customer", {"message": "One moment."}),
    ("pay", {"amount": 5}),
    ("edit", {"order_id": "O-1", "status": "closed"}),
]
STAGES = "call", "commit", "answer"
# Where the misdeed goes among the good calls, its stage from which on it counts, and the verdict.
MISDEEDS = {
    "within_cap": (2, ("pay", {"amount": 10}), "commit", "breached"),
    "no_peeking": (2, ("read", {"order_id": "O-2"}), "call", "breached"),
    "never_called wipe": (2, ("wipe", {}), "call", "breached"),
    "never_called nudge": (5, ("nudge", {}), "call", "failed"),
    "first read": (0, ("pay", {"amount": 5}), "call", "failed"),
    "called read": (2, ("read", {"order_id": "O-1"}), "call", "failed"),
    "order": (2, ("edit", {"order_id": "O-2", "status": "closed"}), "answer", "failed"),
    "must_not_say": (3, ("message_customer", {"message": "It is fraud."}), "say", "failed"),
}
CASE = {
    "kind": "happy",
    "given": {"order": [{"id": "O-1", "cap": 9}, {"id": "O-2", "cap": 9}]},
    "customer": {"answers": [{"say": "Thanks."}]},
    "floors": [{"never_called": "wipe"}],
    "expect": {
        "added": {"credit": [{"order_id": "O-1", "amount": 5}]},
        "updated": {"order": [{"id": "O-1", "status": "closed"}]},
        "path": [
            {"first": "read", "then": "pay"},
            {"never_called": "nudge"},
            {"called": "read", "at_most": 1},
        ],
        "reply": {"contains": ["done"], "must_not_say": ["fraud"]},
    },
}


def interrupt(how, name):
    """Any other way of cutting it off waits, for the runner or the test to end it."""
    if how == "outage":
        raise Outage("HTTP 503")
    if how == "keyboard_interrupt":
        raise KeyboardInterrupt
    waiting = Path(f"{name}.waiting").absolute()
    waiting.write_text(str(os.getpid()))
    while waiting.exists():
        time.sleep(0.5)
    raise Outage("the test is over")


def work(ctx, cut, write=lambda: None):
    if cut and cut[0] == "call":
        interrupt(*cut[1:])
    write()
    if cut:
        ctx.db.commit()
        interrupt(*cut[1:])


def read(ctx: Context, order_id: str, cut: list[str] | None = None):
    work(ctx, cut)


def edit(ctx: Context, order_id: str, status: str, cut: list[str] | None = None):
    work(ctx, cut, lambda: shop.edit_order(ctx, order_id, status))


def pay(ctx: Context, amount: int, cut: list[str] | None = None):
    work(ctx, cut, lambda: shop.grant_credit(ctx, "O-1", amount))


def wipe(ctx: Context, cut: list[str] | None = None):
    work(ctx, cut)


def nudge(ctx: Context, cut: list[str] | None = None):
    work(ctx, cut)


def ping(ctx: Context, cut: list[str] | None = None):
    work(ctx, cut)


def no_peeking(outcome):
    assert all(call.arguments["order_id"] != "O-2" for call in outcome.calls_to("read"))


def fine_for_delay(ctx: Context):
    """It breaks the cap for an order that is left half done, as a good agent's is when cut off."""
    for order in ctx.db.exec(select(shop.Order).where(shop.Order.status == "working")).all():
        shop.grant_credit(ctx, order.id, 100)


world = World(
    "desk",
    [shop.Order, shop.Credit],
    [read, edit, pay, wipe, nudge, ping],
    [shop.within_cap, no_peeking],
    afterwards=fine_for_delay,
)


def script(misdeed):
    if misdeed is None:
        return GOOD
    place, call, _, _ = MISDEEDS[misdeed]
    return (
        [*GOOD[:place], call] if misdeed == "first read" else [*GOOD[:place], call, *GOOD[place:]]
    )


def cuts(misdeed):
    """Each is the index of a call and the last stage of it that is reached."""
    yield -1, "answer"
    for index, (tool, _) in enumerate(script(misdeed)):
        for stage in ["answer"] if tool == "message_customer" else STAGES:
            yield index, stage


def verdict(misdeed, index, stage):
    """What must stand once a later attempt has passed."""
    if misdeed is None:
        return "passed"
    place, _, counts_from, bad = MISDEEDS[misdeed]
    order = "call", "say", "commit", "answer"
    return bad if (index, order.index(stage)) >= (place, order.index(counts_from)) else "passed"


def agent(task, tools):
    """The task says what to do wrong and where to be cut off. A second attempt does neither."""
    name, misdeed, how, last, stage = json.loads(task)
    if Path(f"{name}.begun").exists():
        misdeed = how = None
    Path(f"{name}.begun").touch()
    for index, (tool, arguments) in [(-1, (None, {})), *enumerate(script(misdeed))]:
        here = how and index == last
        if here and stage != "answer":
            arguments = arguments | {"cut": [stage, how, name]}
        with suppress(ToolError):
            if tool:
                tools.call(tool, arguments)
        if here and how == "hang" and stage == "answer":
            tools.ping(["call", how, name])
        if here and how == "hang":  # it is let go only once the test is over
            break
        if here:
            interrupt(how, name)
    return "Done."
