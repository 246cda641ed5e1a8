"""Usage: bare.py TRIALS. The tool bodies as an application runs them, with nothing else: a new
session for each call, which is then committed. Nothing is checked or stored."""

import sys
from types import SimpleNamespace

import billing
from pydantic_core import to_jsonable_python
from sqlmodel import Session, SQLModel, create_engine

engine = create_engine("sqlite://")
SQLModel.metadata.create_all(engine)
with engine.begin() as connection:
    for name, rows in billing.rows().items():
        connection.execute(SQLModel.metadata.tables[name].insert(), rows)
    raw = connection.connection.driver_connection
TOOLS = {tool.__name__: tool for tool in billing.TOOLS}


def call(name, arguments):
    with Session(engine) as db:
        result = TOOLS[name](SimpleNamespace(db=db), **arguments)
        db.flush()
        result = to_jsonable_python(result)
        db.commit()
        return result


for trial in range(int(sys.argv[1])):
    ticket = f"T{trial % billing.CASES}"
    steps, result = billing.script(ticket), None
    while step := billing.advance(steps, result):
        result = call(*step)
    raw.execute("DELETE FROM refund")
    raw.execute("DELETE FROM notice")
    raw.execute("UPDATE ticket SET status = 'open' WHERE id = ?", [ticket])
    raw.commit()
