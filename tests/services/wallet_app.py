"""An ordinary service, on SQLite or PostgreSQL. MODE in its environment gives it a flaw."""

import os
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta
from typing import Annotated

import sqlalchemy as sa
from fastapi import BackgroundTasks, FastAPI, Form, Header, HTTPException
from fastapi.responses import JSONResponse
from pydantic import BaseModel

MODE = os.environ.get("MODE", "")
engine = sa.create_engine(
    os.environ["WALLET_DSN"].replace("postgresql:", "postgresql+psycopg:"),
    poolclass=sa.NullPool if MODE == "unpooled" else None,
)
LINK = f"http://localhost:{os.environ.get('PORT')}/payments/{{id}}"
app = FastAPI()
seen = set()


def sql(statement, **values):
    with engine.begin() as connection:
        result = connection.execute(sa.text(statement), values)
        return [row._asdict() for row in result] if result.returns_rows else None


class Memo(BaseModel):
    text: str = ""
    urgent: bool = False


class Payment(BaseModel):
    cents: int
    memo: Memo = Memo()
    notify: bool = True


@app.get("/accounts/{account}", operation_id="get_account")
def get_account(account: str):
    """Look an account up."""
    if not (found := sql("SELECT * FROM account WHERE id = :id", id=account)):
        raise HTTPException(404, "No such account.")
    return found[0]


@app.post("/accounts/{account}/payments", operation_id="pay", status_code=201)
def pay(
    account: str,
    payment: Payment,
    jobs: BackgroundTasks,
    idempotency_key: Annotated[str | None, Header()] = None,
):
    """Pay out of an account."""
    get_account(account)
    if MODE == "crash":
        print("out of coffee", flush=True)
        os._exit(3)
    if MODE == "bug":
        raise RuntimeError("the ledger is on fire")
    if MODE == "hang":
        print("waiting for the bank", flush=True)
        time.sleep(600)
    if MODE == "timer":
        timer = threading.Timer(1.5, charge_fee, [account])
        timer.daemon = True  # so that the service would end without it
        timer.start()
        return {"id": None}
    if MODE == "accepted":
        return JSONResponse({}, 202)
    if not payment.cents:
        return {"id": None}
    if MODE == "ddl":
        sql("CREATE TABLE secret (cents INTEGER)")
    if MODE == "lazy" and not seen:
        seen.add(sql("INSERT INTO fee VALUES ('started', 0)"))
    if MODE == "memory":
        if account in seen:
            return {"id": "already"}
        seen.add(account)
    if known := sql("SELECT id FROM payment WHERE request = :key", key=idempotency_key):
        return known[0]
    row = {"id": str(uuid.uuid4()), "at": datetime.now(UTC).isoformat(), "key": idempotency_key}
    sql(
        "INSERT INTO payment VALUES (:id, :account, :cents, :key, :at, 'open')",
        account=account,
        cents=payment.cents,
        **row,
    )
    if MODE == "fee":
        sql("INSERT INTO fee (account, cents) VALUES (:account, 1)", account=account)
    if MODE == "job":
        jobs.add_task(charge_fee, account)
    if MODE in ("slow job", "endless job") or (MODE == "urgent job" and payment.memo.urgent):
        jobs.add_task(time.sleep, 600 if MODE == "endless job" else 1.5)
        jobs.add_task(charge_fee, account)
    return {"id": row["id"]} | ({"url": LINK.format(**row)} if MODE == "links" else {})


def charge_fee(account):
    time.sleep(0.2)
    sql("INSERT INTO fee VALUES (:account, 1)", account=account)


@app.post("/payments/{payment}/confirm", operation_id="confirm")
def confirm(payment: str, code: Annotated[int, Form()] = 0):
    """Confirm a payment."""
    if not sql("UPDATE payment SET status = 'confirmed' WHERE id = :id RETURNING id", id=payment):
        raise HTTPException(404, "No such payment.")
    return {"code": code}


@app.post("/session", include_in_schema=False)
def sign_in():
    return {"token": "needs no database"}


@app.get("/clock", include_in_schema=False)
def read_clock():
    time.sleep(0.001)
    [row] = sql("SELECT CURRENT_TIMESTAMP AS at")
    return [datetime.now(UTC).isoformat()[:19], str(row["at"]).replace(" ", "T")[:19]]


def expire_old_payments():
    while True:
        time.sleep(0.02)
        day = (datetime.now(UTC) - timedelta(days=1)).isoformat()
        if sql("SELECT 1 FROM payment WHERE status = 'open' AND made_at < :day", day=day):
            sql("UPDATE payment SET status = 'expired' WHERE made_at < :day", day=day)


if MODE == "scheduler":
    threading.Thread(target=expire_old_payments, daemon=True).start()
if MODE == "never ends":
    threading.Thread(target=time.sleep, args=[600]).start()


@app.delete("/admin/accounts/{account}", include_in_schema=False)
def close_account(account: str):
    sql("DELETE FROM account WHERE id = :id", id=account)
