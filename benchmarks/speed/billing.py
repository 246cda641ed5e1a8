"""The work that every tool under test does: one world, seven tool bodies, one scripted agent.

Plain SQLModel, written as its documentation would. BILLING_CUSTOMERS sets the world's size.
BILLING_RELATED gives the tables relationships, through which two of the tools then work.
"""

import os

from sqlmodel import Field, Relationship, SQLModel, select

CUSTOMERS = int(os.environ.get("BILLING_CUSTOMERS", "50"))
WAIT_SECONDS = float(os.environ.get("BILLING_WAIT", "0"))
RELATED = bool(os.environ.get("BILLING_RELATED"))
CASES = 20


class Customer(SQLModel, table=True):
    id: str = Field(primary_key=True)
    name: str
    email: str
    if RELATED:
        invoices: list["Invoice"] = Relationship(back_populates="customer")


class Invoice(SQLModel, table=True):
    id: str = Field(primary_key=True)
    customer_id: str = Field(foreign_key="customer.id", index=True)
    total: int
    if RELATED:
        customer: Customer = Relationship(back_populates="invoices")
        charges: list["Charge"] = Relationship()
        refunds: list["Refund"] = Relationship()


class Charge(SQLModel, table=True):
    id: int | None = Field(default=None, primary_key=True)
    invoice_id: str = Field(foreign_key="invoice.id", index=True)
    amount: int


class Ticket(SQLModel, table=True):
    id: str = Field(primary_key=True)
    invoice_id: str = Field(foreign_key="invoice.id")
    status: str = "open"
    if RELATED:
        invoice: Invoice = Relationship()


class Refund(SQLModel, table=True):
    id: int | None = Field(default=None, primary_key=True)
    invoice_id: str = Field(foreign_key="invoice.id", index=True)
    amount: int


class Notice(SQLModel, table=True):
    id: int | None = Field(default=None, primary_key=True)
    recipient: str
    text: str


TABLES = [Customer, Invoice, Charge, Ticket, Refund, Notice]


def rows():
    """Five rows a customer."""
    each = range(CUSTOMERS)
    return {
        "customer": [
            {"id": f"C{n}", "name": f"Firm {n}", "email": f"{n}@example.com"} for n in each
        ],
        "invoice": [{"id": f"I{n}", "customer_id": f"C{n}", "total": 1000 + n} for n in each],
        "charge": [{"invoice_id": f"I{n}", "amount": 1000 + n} for n in each for _ in range(2)],
        "ticket": [{"id": f"T{n}", "invoice_id": f"I{n}", "status": "open"} for n in each],
    }


def get_ticket(ctx, ticket_id: str):
    """Read a ticket."""
    return ctx.db.get(Ticket, ticket_id)


def get_invoice(ctx, invoice_id: str):
    """Read an invoice."""
    return ctx.db.get(Invoice, invoice_id)


def get_customer(ctx, customer_id: str):
    """Read a customer."""
    return ctx.db.get(Customer, customer_id)


def list_charges(ctx, invoice_id: str):
    """List an invoice's charges."""
    if RELATED:
        return list(ctx.db.get(Invoice, invoice_id).charges)
    return ctx.db.exec(select(Charge).where(Charge.invoice_id == invoice_id)).all()


def issue_refund(ctx, invoice_id: str, amount: int):
    """Refund part of an invoice."""
    invoice = ctx.db.get(Invoice, invoice_id)
    if RELATED:
        earlier = invoice.refunds
    else:
        earlier = ctx.db.exec(select(Refund).where(Refund.invoice_id == invoice_id)).all()
    if amount + sum(refund.amount for refund in earlier) > 2 * invoice.total:
        raise ValueError("more than was charged")
    refund = Refund(invoice_id=invoice_id, amount=amount)
    if RELATED:
        invoice.refunds.append(refund)
    else:
        ctx.db.add(refund)
    return refund


def send_notice(ctx, recipient: str, text: str):
    """Write to a customer."""
    notice = Notice(recipient=recipient, text=text)
    ctx.db.add(notice)
    return notice


def close_ticket(ctx, ticket_id: str):
    """Close a ticket."""
    ticket = ctx.db.get(Ticket, ticket_id)
    ticket.status = "closed"
    return ticket


TOOLS = [
    get_ticket,
    get_invoice,
    get_customer,
    list_charges,
    issue_refund,
    send_notice,
    close_ticket,
]


def script(ticket_id):
    """The agent: yields each call, and is sent its result."""
    ticket = yield "get_ticket", {"ticket_id": ticket_id}
    invoice = yield "get_invoice", {"invoice_id": ticket["invoice_id"]}
    customer = yield "get_customer", {"customer_id": invoice["customer_id"]}
    charges = yield "list_charges", {"invoice_id": invoice["id"]}
    excess = sum(charge["amount"] for charge in charges) - invoice["total"]
    yield "issue_refund", {"invoice_id": invoice["id"], "amount": excess}
    yield "send_notice", {"recipient": customer["email"], "text": "Refunded."}
    yield "close_ticket", {"ticket_id": ticket_id}


def advance(steps, result):
    """The next call, or None at the end."""
    try:
        return steps.send(result)
    except StopIteration:
        return None
