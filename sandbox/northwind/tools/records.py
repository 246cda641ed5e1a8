"""The records, which can only be read."""

from typing import Any

from sqlmodel import col, or_, select

from sandbox import Context, ToolError
from sandbox.northwind.tables import (
    Assessment,
    Charge,
    Customer,
    Edition,
    Invoice,
    Policy,
    Shipment,
)
from sandbox.northwind.tools.lookup import Key, fields, having, require


def get_policy(ctx: Context, edition: Edition = "current") -> Policy:
    """Read the refund policy, which also says how each kind of case must end."""
    return require(ctx, Policy, edition)


def get_customer(ctx: Context, customer_id: str) -> Customer:
    """Read a customer's record. `email` is the address on file."""
    return require(ctx, Customer, customer_id)


def find_customers(ctx: Context, query: Key) -> list[Customer]:
    """Find up to 10 customers by part of a name, trading name or email address."""
    columns = Customer.name, Customer.trading_name, Customer.email
    found = or_(*(col(column).icontains(query, autoescape=True) for column in columns))
    return list(ctx.db.exec(select(Customer).where(found).order_by(Customer.id).limit(10)))


def get_invoice(ctx: Context, invoice_id: str) -> dict[str, Any]:
    """Read an invoice, with the customer that it belongs to and every charge made for it."""
    invoice = require(ctx, Invoice, invoice_id)
    return fields(invoice) | {"charges": having(ctx, Charge, "invoice_id", invoice_id)}


def list_invoices(ctx: Context, customer_id: str) -> list[Invoice]:
    """List a customer's invoices."""
    require(ctx, Customer, customer_id)
    return having(ctx, Invoice, "customer_id", customer_id)


def get_shipment(ctx: Context, invoice_id: str) -> dict[str, Any]:
    """Read the shipment that an invoice is for. `assessed_damage` is null without an assessment."""
    for shipment in having(ctx, Shipment, "invoice_id", invoice_id):
        assessment = ctx.db.get(Assessment, shipment.id)
        return fields(shipment) | {"assessed_damage": assessment and assessment.damage}
    raise ToolError("not_found", f"There is no shipment for the invoice {invoice_id!r:.60}.")
