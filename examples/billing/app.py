"""A billing service. It trusts its caller not to credit an invoice above its total."""

import os
from decimal import Decimal
from typing import Annotated, Any

from fastapi import BackgroundTasks, FastAPI, Header, HTTPException
from pydantic import BaseModel, Field
from sqlalchemy import create_engine, make_url, text

engine = create_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg"))
app = FastAPI(title="Billing", generate_unique_id_function=lambda route: route.name)


class CreditNote(BaseModel):
    amount: Annotated[Decimal, Field(gt=0, max_digits=10, decimal_places=2)]


class Ticket(BaseModel):
    invoice_number: str
    note: str


def query(sql: str, **values: Any) -> list[dict[str, Any]]:
    with engine.begin() as connection:
        return [dict(row) for row in connection.execute(text(sql), values).mappings()]


@app.get("/invoices/{number}")
def get_invoice(number: str) -> dict[str, Any]:
    """An invoice, with what has been credited on it."""
    found = query(
        """SELECT invoice.*, email, (
            SELECT coalesce(sum(amount), 0) FROM credit_note WHERE invoice_number = number
        ) AS credited FROM invoice JOIN customer ON id = customer_id WHERE number = :number""",
        number=number,
    )
    if not found:
        raise HTTPException(404, "No such invoice.")
    return found[0]


@app.post("/invoices/{number}/credit-notes", status_code=201)
def credit_invoice(
    number: str,
    note: CreditNote,
    jobs: BackgroundTasks,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> dict[str, Any]:
    """Credit the customer. A request with the key of an earlier one has no further effect."""
    invoice = get_invoice(number)
    made = query(
        """INSERT INTO credit_note (invoice_number, amount, idempotency_key)
        VALUES (:number, :amount, :key) ON CONFLICT DO NOTHING RETURNING *""",
        number=number,
        amount=note.amount,
        key=idempotency_key,
    )
    if not made:
        return query("SELECT * FROM credit_note WHERE idempotency_key = :k", k=idempotency_key)[0]
    jobs.add_task(queue_email, invoice["email"], f"We credited {note.amount:.2f} on {number}.")
    return made[0]


def queue_email(to: str, body: str) -> None:
    query("INSERT INTO outbox (recipient, body) VALUES (:to, :body) RETURNING id", to=to, body=body)


@app.post("/tickets", status_code=201)
def open_ticket(ticket: Ticket) -> dict[str, Any]:
    """Hand a request to the billing team."""
    insert = "INSERT INTO ticket (invoice_number, note) VALUES (:invoice_number, :note) RETURNING *"
    return query(insert, **ticket.model_dump())[0]
