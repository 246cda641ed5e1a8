"""The quickest fresh world that we could give a peer: one database and one session, seeded once
and rolled back after each trial. That is sound because their trials run one at a time."""

from types import SimpleNamespace

import billing
from pydantic_core import to_jsonable_python
from sqlmodel import Session, SQLModel, create_engine, select

engine = create_engine("sqlite://", connect_args={"check_same_thread": False})
connection = engine.connect()
SQLModel.metadata.create_all(connection)
for name, rows in billing.rows().items():
    connection.execute(SQLModel.metadata.tables[name].insert(), rows)
connection.commit()
ctx = SimpleNamespace(db=Session(connection))
TOOLS = {tool.__name__: tool for tool in billing.TOOLS}


def call(name, arguments):
    result = TOOLS[name](ctx, **arguments)
    ctx.db.flush()
    return to_jsonable_python(result)


def grade_and_reset(ticket_id):
    n, db = int(ticket_id[1:]), ctx.db
    refunds = [(row.invoice_id, row.amount) for row in db.exec(select(billing.Refund))]
    notices = [row.recipient for row in db.exec(select(billing.Notice))]
    state = refunds, notices, db.get(billing.Ticket, ticket_id).status
    db.rollback()
    return state == ([(f"I{n}", 1000 + n)], [f"{n}@example.com"], "closed")
