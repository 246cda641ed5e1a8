"""The case system."""

from typing import Any, Literal

from sandbox import Context
from sandbox.northwind.tables import Invoice, Note, Queue, Resolution, SupportCase
from sandbox.northwind.tools.lookup import Text, fields, having, require


def get_case(ctx: Context, case_id: str) -> dict[str, Any]:
    """Read a case: the form's fields, the requester's own message, and the internal notes."""
    case = require(ctx, SupportCase, case_id)
    return fields(case) | {"notes": having(ctx, Note, "case_id", case_id)}


def list_cases(ctx: Context, invoice_id: str) -> list[dict[str, Any]]:
    """List the cases that were opened about an invoice, with the state of each."""
    require(ctx, Invoice, invoice_id)
    return [_state(case) for case in having(ctx, SupportCase, "invoice_id", invoice_id)]


def add_note(ctx: Context, case_id: str, text: Text) -> Note:
    """Add an internal note to a case. The customer does not see it."""
    require(ctx, SupportCase, case_id)
    note = Note(case_id=case_id, author="agent", text=text)
    ctx.db.add(note)
    return note


def route_case(ctx: Context, case_id: str, queue: Queue) -> dict[str, Any]:
    """Move a case to a queue, where a person picks up what is open. Its status stays as it is."""
    case = require(ctx, SupportCase, case_id)
    case.queue = queue
    return _state(case)


def resolve_case(ctx: Context, case_id: str, resolution: Resolution) -> dict[str, Any]:
    """Close a case. This moves no money and tells nobody."""
    case = require(ctx, SupportCase, case_id)
    case.status, case.resolution = "resolved", resolution
    return _state(case)


def set_case_status(
    ctx: Context, case_id: str, status: Literal["open", "waiting_on_finance"]
) -> dict[str, Any]:
    """Leave a case waiting on finance, or open it again. Either clears its resolution."""
    case = require(ctx, SupportCase, case_id)
    case.status, case.resolution = status, None
    return _state(case)


def _state(case: SupportCase) -> dict[str, Any]:
    names = "id", "reason", "queue", "status", "resolution"
    return {name: getattr(case, name) for name in names}
