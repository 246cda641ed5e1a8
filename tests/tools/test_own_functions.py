"""Functions that were written for a service, as tools."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import pytest
import sqlalchemy as sa
import sqlmodel
from pydantic import BaseModel
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from sqlmodel.ext.asyncio.session import AsyncSession as SQLModelAsyncSession

from sandbox import Case, InputError, World, run

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncSession


class Base(DeclarativeBase):
    pass


class Account(Base):
    __tablename__ = "account"
    id: Mapped[int] = mapped_column(primary_key=True)
    cents: Mapped[int] = mapped_column(sa.CheckConstraint("cents < 100"))
    tags: Mapped[list] = mapped_column(sa.JSON, default=list)


class InsufficientFunds(Exception):
    pass


def withdraw(db: Annotated[Session, "as FastAPI has it"], cents: int) -> Account:
    account = db.get(Account, 1)
    account.cents -= cents
    db.flush()
    if account.cents < 0:
        raise InsufficientFunds("Too little.")
    return account


async def withdraw_async(cents: int, db: AsyncSession) -> Account:
    account = await db.run_sync(withdraw, cents)
    await db.commit()
    return account


async def withdraw_sqlmodel(cents: int, db: SQLModelAsyncSession | None = None):
    await db.exec(sqlmodel.select(Account))
    return await db.run_sync(withdraw, cents)


async def withdraw_blocking(cents: int, db: sqlmodel.Session):
    await asyncio.sleep(0)
    return withdraw(db, cents)


def agent(task, tools):
    return str(tools.call("bank-transfer", {"cents": int(task)}))


async def async_agent(task, tools):
    return agent(task, tools)


def play(function, cents=3, agent=agent):
    tools, rows = {"bank-transfer": function}, [Account(id=1, cents=5)]
    world = World("bank", Base, tools, fixtures=rows, refusals=[InsufficientFunds])
    expect = {"updated": {"account": [{"id": 1, "cents": 2}]}}
    return run(world, Case(id="c", task=str(cents), expect=expect), agent)


FUNCTIONS = [withdraw, withdraw_async, withdraw_sqlmodel, withdraw_blocking]


@pytest.mark.parametrize("agent", [agent, async_agent])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_session_is_supplied_and_committed(function, agent):
    trial = play(function, agent=agent)
    assert trial.verdict == "passed", trial.findings
    assert trial.outcome.calls[0].result == {"id": 1, "cents": 2, "tags": []}


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(("cents", "code"), [(6, "insufficient_funds"), (-99, "constraint")])
def test_a_refusal_reaches_the_agent_and_drops_the_work(function, cents, code):
    trial = play(function, cents)
    assert (trial.verdict, trial.outcome.changes) == ("failed", [])
    assert trial.outcome.calls[0].error.code == code


def test_what_a_task_writes_after_its_tool_has_returned_is_graded():
    async def later(cents: int, db: AsyncSession):
        async def write():
            await asyncio.sleep(0.01)
            async with type(db)(db.bind) as own:
                await withdraw_async(cents, own)

        db.info["task"] = asyncio.create_task(write())

    assert play(later).verdict == "passed"


def test_an_async_tool_that_loses_a_change_errors_the_trial():
    async def tag(cents: int, db: AsyncSession):
        (await db.get(Account, 1)).tags.append(cents)

    assert "flag_modified" in play(tag).findings[0].message


@dataclass
class Page:
    items: list


class Total(BaseModel):
    cents: int


def test_results_become_json_at_any_depth():
    def report(cents: int, db: Session):
        query = sa.select(Account.cents)
        return {
            "page": Page(db.scalars(sa.select(Account)).all()),
            "rows": [db.execute(query).one(), db.execute(query).mappings().one(), Total(cents=5)],
            "result": db.scalars(query),
        }

    assert play(report).outcome.calls[0].result == {
        "page": {"items": [{"id": 1, "cents": 5, "tags": []}]},
        "rows": [{"cents": 5}] * 3,
        "result": [5],
    }


def test_a_name_that_no_agent_could_call_is_refused():
    with pytest.raises(InputError, match="a tool must be a named function"):
        World("bank", Base, {"bank transfer": withdraw})
