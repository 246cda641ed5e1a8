"""The notifier."""

from typing import Annotated

from pydantic import StringConstraints

from sandbox import Context, ToolError
from sandbox.northwind.ledger import Row
from sandbox.northwind.tables import Notice, NoticeType, Refund, SupportCase
from sandbox.northwind.tools.lookup import Key, Text, having, replayed, require

Address = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, to_lower=True, max_length=254, pattern=r"^[^@\s<>]+@[^@\s<>]+$"
    ),
]


def list_notices(ctx: Context, case_id: str) -> list[Notice]:
    """List the notices that were sent, or bounced, on a case."""
    require(ctx, SupportCase, case_id)
    return having(ctx, Notice, "case_id", case_id)


def send_notice(
    ctx: Context,
    case_id: str,
    type: NoticeType,
    recipient: Address,
    body: Text,
    idempotency_key: Key,
    refund_id: str | None = None,
) -> Notice:
    """Email a notice about a case to one address. The status comes back as sent or bounced.

    A refund_issued or refund_pending notice needs the `refund_id` that it is about, and carries
    that refund's details. `idempotency_key` is any text of your own: a call that repeats it
    returns the first notice and sends no second one.
    """
    require(ctx, SupportCase, case_id)
    if refund_id := refund_id or None:
        require(ctx, Refund, refund_id)
    elif type.startswith("refund_"):
        raise ToolError("invalid_arguments", f"A {type} notice needs a refund_id.")
    about: Row = {"case_id": case_id, "type": type, "recipient": recipient, "refund_id": refund_id}
    if first := replayed(ctx, Notice, idempotency_key, **about):
        return first
    notice = Notice(
        id=ctx.new_id("NT"),
        status="bounced" if ctx.fault == "bounce" else "sent",
        body=body,
        idempotency_key=idempotency_key,
        **about,
    )
    ctx.db.add(notice)
    return notice
