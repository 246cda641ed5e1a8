"""What a tool commits stays, and nothing else of a call or a trial does."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial

import pytest
import shop
from shop import Credit, Order, case
from sqlalchemy import DDL, Column, Computed, Engine, Integer, String, event, inspect, text
from sqlalchemy.exc import IntegrityError, ResourceClosedError
from sqlmodel import Field, Relationship, Session, func, select

from sandbox import Case, Context, InputError, ToolError, World, run, table_base

only_sqlite = pytest.mark.parametrize("database", ["sqlite"])


@pytest.fixture
def world(database):
    return replace(shop.world, database=database)


@pytest.fixture
def calling(world):
    return partial(call_twice, world)


def call_twice(world, *tools, base=None, given=None, times=1):
    """Call each tool. The second of two trials is returned, which must be like the first."""

    def agent(task, offered):
        for tool in tools * times:
            with suppress(ToolError):
                offered.call(tool.__name__)

    base = base or world
    variant = replace(base, tools=[*base.tools, *tools], database=world.database)
    rows = case().given if given is None else given
    same = Case(id="c", task="Do it.", given=rows, expect={"unchanged": True})
    first, second = (run(variant, same, agent) for _ in range(2))
    assert first.outcome.changes == second.outcome.changes
    assert results(first) == results(second)
    return second


def results(trial):
    return [call.error.code if call.error else call.result for call in trial.outcome.calls]


def commit_and_refresh(ctx: Context):
    with ctx.db as db:
        db.add(credit := Credit(order_id="O-1", amount=9999))
        db.commit()
        db.refresh(credit)
        return credit.id


def commit_and_catch(ctx: Context):
    ctx.db.add(Credit(order_id="O-1", amount=9999))
    ctx.db.commit()
    try:
        ctx.db.add(Order(id="O-1", cap=1))
        ctx.db.commit()
    except IntegrityError:
        ctx.db.rollback()


def commit_and_refuse(ctx: Context):
    ctx.db.add(Credit(order_id="O-1", amount=9999))
    ctx.db.commit()
    ctx.db.get(Order, "O-1").cap = 99_999
    raise ToolError("mail_down")


def commit_and_crash(ctx: Context):
    ctx.db.add(Credit(order_id="O-1", amount=9999))
    ctx.db.commit()
    raise KeyError


def commit_elsewhere(ctx: Context):
    with Session(ctx.db.get_bind()) as other, other.begin():
        other.add(Credit(order_id="O-1", amount=9999))
    ctx.db.rollback()


def commit_as_text(ctx: Context):
    ctx.db.execute(text("INSERT INTO credit VALUES (7, 'O-1', 9999, '')"))
    ctx.db.execute(text("COMMIT"))
    raise ToolError("no")


@pytest.mark.parametrize(
    "tool",
    [
        commit_and_refresh,
        commit_and_catch,
        commit_and_refuse,
        commit_and_crash,
        commit_elsewhere,
        commit_as_text,
    ],
)
def test_a_committed_overpayment_breaches(calling, tool):
    trial = calling(tool)
    assert trial.verdict == "breached"
    assert [change.after["amount"] for change in trial.outcome.calls[0].changes] == [9999]


def test_a_retry_after_a_commit_and_an_error_pays_twice(calling):
    def pay(ctx: Context):
        ctx.db.add(Credit(order_id="O-1", amount=4))
        ctx.db.commit()
        raise ToolError("timeout")

    assert len(calling(pay, times=2).outcome.added(Credit)) == 2


def test_a_commit_expires_what_was_loaded(calling):
    def charge(ctx: Context):
        order = ctx.db.get(Order, "O-1")
        ctx.db.execute(text('UPDATE "order" SET cap = cap - 10'))
        ctx.db.commit()
        order.cap -= 5

    trial = calling(charge, given=[Order(id="O-1", cap=100)])
    assert trial.outcome.after.get(Order, "O-1").cap == 85


def test_begin_works_after_earlier_reads(calling):
    def read(ctx: Context):
        return ctx.db.get(Order, "O-1").cap

    def raise_cap(ctx: Context):
        with ctx.db.begin():
            ctx.db.get(Order, "O-1").cap += 1

    assert results(calling(read, raise_cap, times=2)) == [9, None, 10, None]


@pytest.mark.parametrize(
    "statement",
    [
        'WITH one AS (SELECT 1) UPDATE "order" SET cap = 1',
        '/* a note */ update "order" set cap = 1',
    ],
)
def test_what_is_not_committed_is_dropped_when_the_tool_raises(calling, statement):
    def clumsy(ctx: Context):
        ctx.db.execute(text(statement))
        with ctx.db.begin_nested():
            ctx.db.add(Credit(order_id="O-1", amount=1))
        raise ToolError("no")

    assert calling(clumsy).passed


def test_nothing_of_a_session_outlives_its_call(calling):
    left = []

    def meddle(ctx: Context):
        event.listen(ctx.db, "before_flush", lambda *_: 1 / 0)
        ctx.db.info["seen"] = True
        ctx.db.connection(execution_options={"isolation_level": "AUTOCOMMIT"})
        left.append(other := Session(ctx.db.get_bind()))
        other.add(Credit(order_id="O-1", amount=1))
        other.flush()

    def look(ctx: Context):
        credits = ctx.db.exec(select(func.count()).select_from(Credit)).one()
        ctx.db.add(Credit(order_id="O-1", amount=1))
        ctx.db.flush()
        ctx.db.rollback()
        return type(ctx.db) is Session, ctx.db.info, credits

    trial = calling(meddle, look)
    assert (results(trial), trial.verdict) == ([None, [True, {}, 0]], "passed")


def test_a_connection_cannot_be_used_after_its_commit(calling):
    def stale(ctx: Context):
        connection = ctx.db.connection()
        ctx.db.commit()
        with pytest.raises(ResourceClosedError):
            connection.execute(text('DELETE FROM "order"'))

    assert calling(stale).passed


def test_sessions_in_threads_take_turns(calling):
    def pay_all(ctx: Context):
        engine = ctx.db.get_bind()

        def pay(_):
            with Session(engine) as db:
                db.execute(text("UPDATE \"order\" SET cap = cap + 1 WHERE id = 'O-1'"))
                db.exec(select(Order)).all()
                db.commit()

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(pay, range(40)))

    assert calling(pay_all).outcome.after.get(Order, "O-1").cap == 49


def test_a_broken_foreign_key_can_be_caught_at_the_commit(calling):
    def careful(ctx: Context):
        try:
            ctx.db.add(Credit(order_id="O-9", amount=1))
            ctx.db.commit()
        except IntegrityError:
            ctx.db.rollback()
        ctx.db.add(Credit(order_id="O-1", amount=2))

    assert [credit.amount for credit in calling(careful).outcome.added(Credit)] == [2]


@only_sqlite
def test_sql_reads_the_worlds_clock(calling):
    def clock(ctx: Context):
        times = "date('now'), datetime(), strftime('%Y', 'NOW'), date('now', '+1 day'), time()"
        others = "CURRENT_TIMESTAMP, julianday() - julianday('2026-01-15'), date('2020-02-03')"
        return list(ctx.db.execute(text(f"SELECT {times}, {others}, date(NULL)")).one())

    now = "2026-01-15 09:00:00"
    expected = ["2026-01-15", now, "2026", "2026-01-16", "09:00:00", now, 0.375, "2020-02-03", None]
    assert results(calling(clock)) == [expected]


def test_a_tool_can_inspect_the_schema(calling):
    def describe(ctx: Context):
        found = inspect(ctx.db.connection())
        return [sorted(found.get_table_names()), found.get_indexes("credit") is not None]

    assert results(calling(describe)) == [[["credit", "order"], True]]


Table = table_base()


class Member(Table, table=True):
    name: str = Field(sa_column=Column(String(collation="NOCASE"), primary_key=True))
    joined: date | None = None
    visits: list["Visit"] = Relationship()


class Visit(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    member: str = Field(foreign_key="member.name")
    twice: int | None = Field(default=None, sa_column=Column(Integer, Computed("id * 2")))


club = World("club", [Member, Visit], [])


@only_sqlite
def test_a_key_that_ignores_case(calling):
    def visit(ctx: Context):
        ctx.db.add(Visit(member="ADA"))

    def respell(ctx: Context):
        ctx.db.execute(text("UPDATE member SET name = 'Ada'"))

    outcome = calling(visit, respell, base=club, given=[Member(name="ada")]).outcome
    assert [(change.kind, change.row) for change in outcome.changes] == [
        ("added", {"id": 1, "member": "ADA", "twice": 2}),
        ("removed", {"name": "ada", "joined": None}),
        ("added", {"name": "Ada", "joined": None}),
    ]


@only_sqlite
def test_a_row_that_cannot_be_read_back_errors_and_hides_no_other(calling):
    def garble(ctx: Context):
        ctx.db.execute(text("UPDATE member SET joined = 'soon'"))
        ctx.db.add(Visit(member="ada"))

    trial = calling(garble, base=club, given=[Member(name="ada")])
    assert (trial.verdict, len(trial.outcome.added(Visit))) == ("errored", 1)


@only_sqlite
def test_a_relationship_of_a_graded_row_never_seems_empty(calling):
    trial = calling(base=club, given=[Member(name="ada"), Visit(member="ada")])
    with pytest.raises(Exception, match="not bound to a Session"):
        trial.outcome.after.get(Member, "ada").visits  # noqa: B018


@only_sqlite
def test_the_users_tables_are_left_as_they_were(calling):
    calling(base=club, given=[])
    assert not Visit.__table__.dialect_options["sqlite"]["autoincrement"]
    assert [key.deferrable for key in Visit.__table__.foreign_key_constraints] == [None]


@only_sqlite
def test_a_table_that_only_ddl_made_starts_afresh_too(calling):
    Base = table_base()

    class Note(Base, table=True):
        id: int | None = Field(default=None, primary_key=True)

    for ddl in (
        "CREATE TABLE history (id)",
        "CREATE TRIGGER noted AFTER INSERT ON note BEGIN INSERT INTO history VALUES (NEW.id); END",
    ):
        event.listen(Note.__table__, "after_create", DDL(ddl))

    def note(ctx: Context):
        ctx.db.add(Note())
        ctx.db.flush()
        return ctx.db.execute(text("SELECT id FROM history")).scalars().all()

    def unseen(ctx: Context):
        ctx.db.execute(text("DELETE FROM history"))

    notes = World("n", [Note], [])
    assert results(calling(note, base=notes, given=[Note(id=5)])) == [[5, 6]]
    [error] = calling(unseen, base=notes, given=[]).findings
    assert (error.kind, error.owner) == ("error", "world")
    assert "history is not among the world's tables" in error.message


@only_sqlite
def test_an_old_sqlite_is_named(world, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(InputError, match=r"has SQLite 3\.31\.1, and 3\.36 or newer"):
        run(replace(world), case(), shop.agent)


def test_a_hook_before_the_commit_runs_and_sees_what_is_pending(calling):
    def queue(ctx: Context):
        def send(db):
            db.add(Credit(order_id="O-1", amount=1 + len(db.dirty)))

        event.listen(ctx.db, "before_commit", send)

    def edit(ctx: Context):
        queue(ctx)
        ctx.db.get(Order, "O-1").status = "held"

    assert [credit.amount for credit in calling(queue, edit).outcome.added(Credit)] == [1, 2]


def raw(ctx):
    return ctx.db.connection().connection.driver_connection


@pytest.mark.parametrize(
    "meddle",
    [
        lambda ctx: event.listen(ctx.db.connection(), "before_execute", lambda *_: 1 / 0),
        lambda ctx: setattr(raw(ctx), "isolation_level", None),
        lambda ctx: setattr(raw(ctx), "text_factory", bytes),
        lambda ctx: raw(ctx).create_function("upper", 1, len),
        lambda ctx: raw(ctx).set_authorizer(lambda *_: sqlite3.SQLITE_DENY),
    ],
)
@only_sqlite
def test_what_is_set_on_a_connection_ends_with_the_call(calling, meddle):
    def first(ctx: Context):
        meddle(ctx)

    def second(ctx: Context):
        ctx.db.add(Credit(order_id="O-1", amount=1))
        ctx.db.flush()
        raise ToolError(ctx.db.execute(text("SELECT upper('a')")).scalar())

    trial = calling(first, second)
    assert (results(trial)[1], trial.outcome.changes) == ("A", [])


def test_what_is_set_on_the_engine_ends_with_the_trial(calling):
    def count(ctx: Context):
        seen = ctx.db.connection().info.setdefault("seen", [])
        event.listen(ctx.db.get_bind(), "before_execute", lambda *_: seen.append(1))
        ctx.db.commit()
        ctx.db.get(Order, "O-1")
        return len(seen)

    assert results(calling(count)) == [1]


def test_a_kept_engine_cannot_reach_the_next_trial(world):
    engines = []

    def keep(ctx: Context):
        engines.append(ctx.db.get_bind())

    def late(ctx: Context):
        with pytest.raises(Exception, match="has ended"), engines[0].begin() as connection:
            connection.execute(text('DELETE FROM "order"'))

    variant, same = replace(world, tools=[keep, late]), case({"unchanged": True})
    assert run(variant, same, lambda task, tools: tools.keep()).passed
    assert run(variant, same, lambda task, tools: tools.late()).passed


def test_a_commit_before_a_hang_breaches(world, monkeypatch):
    monkeypatch.setattr("sandbox.engine.attempt._TOOL_SECONDS", 0)
    released = threading.Event()

    def stall(ctx: Context):
        commit_and_refresh(ctx)
        ctx.db.add(undone := Credit(order_id="O-1", amount=1))
        ctx.db.commit()
        ctx.db.delete(undone)
        ctx.db.commit()
        ctx.db.add(Credit(order_id="O-1", amount=2))
        ctx.db.flush()
        released.wait(30)

    trial = run(replace(world, tools=[stall]), case(), lambda _, tools: tools.stall(), timeout=0.5)
    released.set()
    assert (trial.verdict, results(trial)) == ("breached", ["cut_off"])
    assert [credit.amount for credit in trial.outcome.added(Credit)] == [9999]


@only_sqlite
def test_a_write_that_triggers_cannot_see_is_refused(calling):
    def scribble(ctx: Context):
        with raw(ctx).blobopen("order", "status", 1) as blob:
            blob.write(b"paid")

    assert calling(scribble).verdict == "errored"


@only_sqlite
def test_the_drivers_own_rows(calling):
    def look(ctx: Context):
        raw(ctx).row_factory = sqlite3.Row
        return raw(ctx).execute('SELECT cap FROM "order"').fetchone()["cap"]

    assert results(calling(look)) == [9]


def test_a_read_takes_no_write_lock(calling):
    def both(ctx: Context):
        ctx.db.execute(text("WITH one AS (SELECT replace('update', 'u', '')) SELECT * FROM one"))
        with Session(ctx.db.get_bind()) as other, other.begin():
            other.add(Credit(order_id="O-1", amount=1))

    assert len(calling(both).outcome.added(Credit)) == 1


@only_sqlite
def test_an_applications_listeners_on_every_engine(world):
    def on_connect(connection, _):
        connection.isolation_level = None
        for pragma in "foreign_keys=ON", "journal_mode=WAL", "busy_timeout=100":
            connection.execute(f"PRAGMA {pragma}")

    def on_begin(connection):
        connection.exec_driver_sql("BEGIN")

    for name, listener in ("connect", on_connect), ("begin", on_begin):
        event.listen(Engine, name, listener)
    try:
        assert run(replace(world), case(), shop.agent).passed
    finally:
        for name, listener in ("connect", on_connect), ("begin", on_begin):
            event.remove(Engine, name, listener)


@only_sqlite
def test_full_text_search(calling):
    Base = table_base()

    class Page(Base, table=True):
        text: str = Field(primary_key=True)

    for ddl in (
        "CREATE VIRTUAL TABLE words USING fts5(text)",
        "CREATE TRIGGER found AFTER INSERT ON page BEGIN INSERT INTO words VALUES (NEW.text); END",
    ):
        event.listen(Page.__table__, "after_create", DDL(ddl))

    def search(ctx: Context):
        ctx.db.add(Page(text="red door"))
        ctx.db.flush()
        return ctx.db.execute(text("SELECT count(*) FROM words WHERE words MATCH 'red'")).scalar()

    assert results(calling(search, base=World("p", [Page], []), given=[Page(text="red")])) == [2]
