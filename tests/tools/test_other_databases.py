"""A tool that reaches the user's real database through a connection of its own."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from multiprocessing.pool import ThreadPool
from tempfile import NamedTemporaryFile, TemporaryDirectory

import aiosqlite
import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.orm import Session

from sandbox import Case, World, arun, run
from sandbox.core import background
from sandbox.tools import other_databases

STOPPED = "through a connection of its own, and was stopped"
PAY = "insert into payment values (2)"
metadata = sa.MetaData()
payment = sa.Table("payment", metadata, sa.Column("id", sa.Integer, primary_key=True))


@pytest.fixture
def real(tmp_path):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/real.db")
    metadata.create_all(engine)
    with engine.begin() as connection:
        connection.execute(payment.insert(), {"id": 1})
    yield engine
    with engine.connect() as connection:
        assert connection.execute(payment.select()).all() == [(1,)]
    engine.dispose()


def play(function):
    world = World("bank", metadata, {"pay": function})
    case = Case(id="c", task="Pay nothing.", expect={"unchanged": True})
    return run(world, case, lambda task, tools: str(tools.pay()))


@pytest.mark.parametrize(
    "write",
    [
        lambda db: db.execute(payment.insert(), {"id": 2}),
        lambda db: db.execute(payment.insert(), [{"id": 2}, {"id": 3}]),
        lambda db: db.execute(payment.update().values(id=2)),
        lambda db: db.execute(sa.text("-- all\n/* of them */ Delete from payment")),
        lambda db: db.execute(sa.text("with n as (select 2) insert into payment select * from n")),
        lambda db: db.exec_driver_sql("drop table payment", (), {"no_parameters": True}),
        lambda db: db.execute(sa.text("alter table payment add column note text")),
        lambda db: db.execute(sa.text("create table copy as select * from payment")),
        lambda db: db.execute(sa.text("select 1; delete from payment")),
        lambda db: db.execute(sa.text("with n as (select 2) update payment as p set id = 2")),
        lambda db: db.execute(sa.text("with n as (select 2) replace into payment values (2)")),
    ],
)
def test_its_write_is_stopped_and_the_trial_is_errored(real, write):
    def pay():
        with real.begin() as connection:
            write(connection)

    trial = play(pay)
    assert trial.verdict == "errored"
    assert "real.db' through a connection of its own" in trial.findings[0].message


def test_also_if_the_tool_has_a_session_and_swallows_the_error(real):
    def pay(db: Session):
        with suppress(Exception), Session(real) as own, own.begin():
            own.execute(payment.insert().values(id=2))

    assert play(pay).verdict == "errored"


def test_also_from_an_async_tool(real):
    async def pay():
        url = real.url.set(drivername="sqlite+aiosqlite")
        async with create_async_engine(url, poolclass=sa.NullPool).begin() as connection:
            await connection.execute(payment.insert().values(id=2))

    assert STOPPED in play(pay).findings[0].message


def test_also_if_its_url_names_no_place(programs):
    from sandbox.backends.postgres.server import server

    def pay():
        engine = sa.create_engine(
            "postgresql+psycopg://", connect_args=parameters, poolclass=sa.NullPool
        )
        with engine.connect() as connection:
            connection.execute(payment.delete())

    parameters = server().parameters("postgres")
    assert STOPPED in play(pay).findings[0].message


@pytest.mark.parametrize("url", ["sqlite://", "sqlite:///file:own?mode=memory&uri=true"])
def test_it_may_read_there_and_write_to_a_database_in_memory(real, url):
    def pay():
        own = sa.create_engine(url, poolclass=sa.NullPool)
        with own.begin() as scratch, real.connect() as connection:
            connection.execute(sa.text("with n as (select 'a; delete from b') select * from n;"))
            metadata.create_all(scratch)
            scratch.execute(payment.insert().values(id=2))
            return connection.scalar(sa.text("with n as (select id from payment) select * from n"))

    trial = play(pay)
    assert (trial.verdict, trial.outcome.reply) == ("passed", "1")


@pytest.mark.parametrize("method", ["execute", "executescript"])
@pytest.mark.parametrize("opened", ["in the call", "before it"])
def test_a_bare_sqlite_connection_may_read_but_not_write(real, opened, method):
    kept = sqlite3.connect(real.url.database, isolation_level=None)
    kept.set_trace_callback(print)

    def send(sql):
        def pay():
            with closing(sqlite3.connect(real.url.database)) as new, suppress(sqlite3.Error):
                connection = kept if opened == "before it" else new
                getattr(connection if connection is kept else connection.cursor(), method)(sql)
                connection.commit()

        return play(pay)

    with closing(kept):
        assert send("select own_function(id) from payment").verdict == "passed"
        assert send("create table if not exists payment (id)").verdict == "passed"
        assert "sent INSERT to the SQLite database" in send(PAY).findings[0].message


def test_it_may_attach_fill_a_temporary_table_and_build_an_export(real):
    def pay():
        with closing(sqlite3.connect(real.url.database)) as own:
            own.execute("attach ':memory:' as other")
            own.executescript("begin; select * from payment; end")
            own.execute("create temp table wanted (id)")
            own.executemany("insert into wanted values (?)", [[1]])
            found = own.execute("select id from payment natural join wanted").fetchall()
        with TemporaryDirectory() as folder, closing(sqlite3.connect(f"{folder}/out.db")) as export:
            export.execute("create table copy as select 1")
        return found

    trial = play(pay)
    assert (trial.verdict, trial.outcome.reply) == ("passed", "[[1]]")


def test_also_with_classes_of_its_own_as_django_has(real):
    class Connection(sqlite3.Connection):
        pass

    class Cursor(sqlite3.Cursor):
        def execute(self, sql):
            return super().execute(sql.replace("%s", "2"))

    def pay():
        with closing(sqlite3.connect(real.url.database, factory=Connection)) as connection:
            assert isinstance(connection, Connection)
            connection.cursor(factory=Cursor).execute("insert into payment values (%s)")

    assert STOPPED in play(pay).findings[0].message


def test_also_if_it_builds_a_connection_of_its_own_class(real):
    def send(sql):
        class Connection(sqlite3.Connection):
            pass

        def pay():
            with closing(Connection(real.url.database)) as connection, connection:
                return connection.execute(sql).fetchall()

        return play(pay)

    assert send("select id from payment").outcome.reply == "[[1]]"
    assert STOPPED in send(PAY).findings[0].message


def with_attached(real, sql, how):
    """A tool that sends this from memory, where the real file is attached as `live`."""
    kept = sqlite3.connect(":memory:", isolation_level=None)
    if how == "before the call":
        kept.execute("attach ? as live", [real.url.database])

    def pay():
        if how == "in the script":
            kept.executescript(f"ATTACH DATABASE '{real.url.database}' AS live; {sql}")
            return
        if how == "in the call":
            kept.cursor().execute("attach ? as live", [real.url.database])
        for statement in sql.split(";"):
            kept.execute(statement)

    with closing(kept):
        return play(pay)


@pytest.mark.parametrize("how", ["before the call", "in the call", "in the script"])
@pytest.mark.parametrize(
    "sql",
    [
        PAY,
        'INSERT OR REPLACE INTO "Live"."payment" values (2)',
        "create table payment (id); update [live].payment set id = 2",
        "create table if not exists payment_2 (id); delete from `payment`",
        "with n as (select 'into other') insert into payment select 2 from n",
        "create table live.copy (id)",
        "drop table if exists payment",
    ],
)
def test_also_in_a_file_that_it_attaches(real, sql, how):
    message = with_attached(real, sql, how).findings[0].message
    assert f"real.db' {STOPPED}" in message


@pytest.mark.parametrize("how", ["before the call", "in the call", "in the script"])
def test_it_may_copy_from_a_file_that_it_attaches(real, how):
    sql = """create table payment as select * from live.payment;
        insert into payment select id + 1 from live.payment; create index by_id on payment (id);
        create temp table "the ids" (id); insert into "the ids" values (1); delete from "the ids";
        update main.payment set id = 5; drop table payment"""
    with_attached(real, sql, how).assert_passed()


def test_it_may_export_to_a_scratch_file_that_it_attaches(real):
    def pay():
        with TemporaryDirectory() as folder, closing(sqlite3.connect(real.url.database)) as own:
            own.execute("attach ? as export", [f"{folder}/out.db"])
            own.execute("create table export.copy as select * from payment")
            own.execute("insert into copy select * from payment")

    play(pay).assert_passed()


def test_it_may_back_up_from_a_real_file_but_not_into_one(real):
    def copy(is_put_back):
        def pay():
            with (
                NamedTemporaryFile() as file,
                closing(sqlite3.connect(file.name)) as scratch,
                closing(sqlite3.connect(":memory:", isolation_level=None)) as memory,
                closing(sqlite3.connect(real.url.database)) as own,
            ):
                own.backup(scratch)
                scratch.backup(memory)
                memory.execute(PAY)
                if is_put_back:
                    memory.backup(target=own)

        return play(pay)

    copy(is_put_back=False).assert_passed()
    assert "sent BACKUP to the SQLite database" in copy(is_put_back=True).findings[0].message


EARLY = """
import sys
from sqlite3 import connect
kept = connect(sys.argv[1], isolation_level=None)
import sqlalchemy as sa
from sandbox import Case, World, run

def by_the_early_connection():
    kept.execute("update payment set id = 1")

def by_the_early_function():
    connect(sys.argv[1], isolation_level=None).execute("delete from payment")

table = sa.Table("t", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True))
for tool in by_the_early_connection, by_the_early_function:
    case = Case(id="c", task="No.", expect={"unchanged": True})
    print(run(World("w", table.metadata, {"pay": tool}), case, lambda _, tools: tools.pay()))
"""


def test_also_if_the_driver_was_in_use_before_sandbox_was_imported(real):
    command = [sys.executable, "-c", EARLY, real.url.database]
    printed = subprocess.check_output(command, text=True)
    assert (printed.count("the tool wrote to the SQLite"), printed.count(STOPPED)) == (1, 1)


POOL = ThreadPoolExecutor(1)


@pytest.mark.parametrize("start", [POOL.submit, lambda work: threading.Timer(0.05, work).start()])
def test_also_from_a_thread_that_the_tool_does_not_wait_for(real, start):
    def write():
        with suppress(Exception), real.begin() as connection:
            connection.exec_driver_sql(PAY)

    def pay():
        start(write)

    assert STOPPED in play(pay).findings[0].message
    with closing(sqlite3.connect(real.url.database, check_same_thread=False)) as other:
        POOL.submit(other.execute, "update payment set id = 1").result()  # no tool's job


@pytest.mark.parametrize("way", ["callback", "initializer", "apply", "apply_async", "imap"])
def test_also_from_whatever_else_a_pool_calls_for_it(real, way):
    def write(*_):
        time.sleep(0.02)
        with real.begin() as connection:
            connection.exec_driver_sql(PAY)

    def initializer():
        with ThreadPoolExecutor(1, "", write) as own:
            own.submit(int)

    with ThreadPool(1) as pool:
        ways = {
            "callback": lambda: POOL.submit(time.sleep, 0.02).add_done_callback(write),
            "initializer": initializer,
            "apply": lambda: pool.apply(write),
            "apply_async": lambda: bool(pool.apply_async(func=write)),
            "imap": lambda: list(pool.imap(write, [1])),
        }
        assert STOPPED in play(ways[way]).findings[0].message


def test_a_write_from_the_thread_that_runs_a_pools_callbacks_errors_the_trial(real):
    def write(_):
        with real.begin() as connection:
            connection.execute(payment.update().values(id=1))

    with ThreadPool(1) as pool:
        trial = play(lambda: pool.apply_async(int, callback=write).get(5))
    assert "real.db' through a shared worker thread" in trial.findings[0].message


def test_a_connection_of_its_own_class_may_open_late_and_refuse_our_questions(real):
    class Connection(sqlite3.Connection):
        def __init__(self):
            pass

        def open(self):
            super().__init__(":memory:")
            self.set_authorizer(lambda action, *_: action == sqlite3.SQLITE_PRAGMA)
            return self

    def pay():
        with closing(Connection().open()) as own:
            own.execute("create table note as select 'please attach it'")

    play(pay).assert_passed()


def test_agents_may_keep_their_memory_in_a_file_that_a_tool_is_reading(tmp_path):
    path = tmp_path / "memory.db"

    def pay():
        with closing(sqlite3.connect(path)) as own:
            time.sleep(0.01)
            return own.execute("select max(id) from note").fetchall()

    async def trials():
        async with aiosqlite.connect(path, isolation_level=None) as memory:
            await memory.execute("create table note (id)")

            async def agent(task, tools):
                await memory.execute("insert into note values (1)")
                await asyncio.to_thread(tools.pay)
                await memory.execute("insert into note values (1)")

            return await asyncio.gather(*(arun(world, case, agent) for _ in range(6)))

    world, case = World("bank", metadata, [pay]), Case(id="c", task="x", expect={"unchanged": True})
    assert [trial.verdict for trial in asyncio.run(trials())] == ["passed"] * 6


def test_a_thread_that_outlasts_its_call_errors_later_ones(real, monkeypatch):
    monkeypatch.setattr(background, "WAIT_SECONDS", 0.01)
    go, threads = threading.Event(), []

    def write():
        go.wait()
        with suppress(Exception), real.begin() as connection:
            connection.exec_driver_sql(PAY)

    def pay():
        threads.append(threading.Thread(target=write))
        threads[-1].start()

    def agent(task, tools):
        tools.pay()
        go.set()
        threads[0].join()
        tools.pay()

    case = Case(id="c", task="Pay nothing.", expect={"unchanged": True})
    trial = run(World("bank", metadata, [pay]), case, agent)
    threads[1].join()
    assert (trial.verdict, trial.findings[0].call) == ("errored", 2)


def test_what_a_tools_thread_writes_to_the_world_counts_with_the_call():
    def pay(db: Session):
        def write(engine=db.get_bind()):  # noqa: B008
            time.sleep(0.05)
            with engine.begin() as connection:
                connection.exec_driver_sql(PAY)

        threading.Thread(target=write).start()

    assert [(one.kind, one.call) for one in play(pay).findings] == [("unexpected", 1)]


def test_the_agents_own_database_is_left_alone(tmp_path):
    def agent(task, tools):
        tools.pay()
        with closing(sqlite3.connect(tmp_path / "memory.db")) as own:
            return str(own.execute("create table note as select 1").fetchall())

    case = Case(id="c", task="Pay nothing.", expect={"unchanged": True})
    run(World("bank", metadata, {"pay": lambda: None}), case, agent).assert_passed()


@pytest.fixture
def real_server(programs):
    import psycopg

    from sandbox.backends.postgres.server import server

    names = "host", "port", "user", "password", "dbname"
    given = {name: value for name, value in server().parameters("postgres").items() if value}
    address = {name: given[name] for name in names if name in given}
    with psycopg.connect(**address, autocommit=True) as own:
        own.execute(f"""create table payment as select 1 as id;
            create function pay() returns void language sql as '{PAY}'""")
        yield address
        left = own.execute("select * from payment").fetchall()
        own.execute("drop table payment; drop function pay")
    assert left == [(1,)]


def sender(driver, address, sql):
    """A tool that sends this as the driver's own manual would."""
    module = pytest.importorskip(driver.partition(" ")[0])

    def plain():
        with closing(module.connect(**address)) as connection, connection, connection.cursor() as c:
            c.execute(sql)

    def dictionaries():
        from psycopg2.extras import RealDictCursor

        with closing(module.connect(**address)) as connection, connection:
            connection.cursor(cursor_factory=RealDictCursor).execute(query=sql)

    async def awaited():
        async with await module.AsyncConnection.connect(**address) as connection:
            await connection.execute(module.sql.SQL(sql))

    async def pooled():
        named = {name.replace("dbname", "database"): value for name, value in address.items()}
        async with module.create_pool(**named, min_size=1) as pool:
            await pool.fetch(sql)

    def engine():
        own = sa.create_engine("postgresql+psycopg://", connect_args=address, poolclass=sa.NullPool)
        with own.begin() as connection:
            connection.exec_driver_sql(sql)

    others = {"psycopg2 rows": dictionaries, "psycopg async": awaited, "asyncpg": pooled}
    return (others | {"sqlalchemy": engine}).get(driver, plain)


@pytest.mark.parametrize(
    "driver", ["psycopg", "psycopg async", "psycopg2", "psycopg2 rows", "asyncpg", "sqlalchemy"]
)
def test_a_server_may_be_read_but_not_written_to_by_any_driver(real_server, driver):
    read = """with n(id) as (select id from payment) select count(*), coalesce(max(id), 0)
        from n, (values (1)) as v(one), generate_series(1, 2) g(i)
        where id in (1, 2) and initcap('pay()') like 'P_y()' fetch first (3) rows only"""
    play(sender(driver, real_server, read)).assert_passed()
    for sql, what in [
        (PAY, "INSERT"),
        ("select public.pay ()", "a call of pay()"),
        ("select make_payment(5)", "a call of make_payment()"),
        ('select "pay"() from payment', "a call of"),
    ]:
        assert f"sent {what}" in play(sender(driver, real_server, sql)).findings[0].message


def test_pymysql_is_stopped_before_it_sends():
    pymysql = pytest.importorskip("pymysql")

    def pay():
        pymysql.connect(database="shop", defer_connect=True).cursor().execute(PAY)

    assert "sent INSERT to the MySQL database 'shop'" in play(pay).findings[0].message


def test_a_worker_that_a_tool_started_may_later_serve_the_application(real, monkeypatch):
    monkeypatch.setattr(background, "WAIT_SECONDS", 0.01)
    monkeypatch.setattr(other_databases, "_WORKER_SECONDS", 0)
    go, counts = threading.Event(), []

    def work():
        go.wait()
        with real.begin() as connection:
            counts.append(connection.execute(payment.update().values(id=1)).rowcount)

    worker = threading.Thread(target=work)
    play(lambda: worker.start()).assert_passed()
    go.set()
    worker.join()
    assert counts == [1]


BARE = """
import sqlite3, sys
import sqlalchemy as sa
from sandbox import Case, World, run

def bare(path: str, sql: str):
    with sqlite3.Connection(path, uri=True) as connection:
        return connection.execute(sql).fetchall()

def usual(path: str, sql: str):
    return sqlite3.connect(path).execute(sql).fetchall()

table = sa.Table("t", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True))
world, real = World("w", table.metadata, [bare, usual]), sys.argv[1]
for tool, path, sql in [
    ("bare", real, "delete from payment"),
    ("bare", f"file:{real}?mode=ro", "select id from payment"),
    ("bare", ":memory:", "create table t (id)"),
    ("usual", real, "select id from payment"),
]:
    case = Case(id="c", task="t", expect={"unchanged": True})
    trial = run(world, case, lambda task, tools: str(getattr(tools, tool)(path, sql)))
    print(trial.verdict, *(one.message for one in trial.findings[:1]))
print(bare(real, "select id from payment"))
"""


def test_a_bare_sqlite_connection_is_refused_only_if_a_tool_could_write_through_it(real):
    # In a process of its own, since an audit hook cannot be removed.
    words = [sys.executable, "-c", BARE, real.url.database]
    refused, *others = subprocess.check_output(words, text=True).splitlines()
    assert refused.startswith("errored") and "Use sqlite3.connect" in refused
    assert others == ["passed", "passed", "passed", "[(1,)]"]
