"""A PostgreSQL world from a dump, from migrations and from models."""

import enum
import subprocess
import uuid
from datetime import date
from pathlib import Path

import pytest
import sqlalchemy as sa
from sqlalchemy import text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from sandbox import Case, InputError, ToolError, World, run

psycopg = pytest.importorskip(
    "psycopg", reason="PostgreSQL is not tested: psycopg is not installed"
)
pytestmark = pytest.mark.usefixtures("programs")

BANK = Path(__file__).with_name("bank.sql")


def sql(db: Session, statement: str):
    result = db.execute(text(statement))
    return [list(row) for row in result] if result.returns_rows else None


def migrating(script):
    def migrate(env):
        migrate.left_open = connection = psycopg.connect(env["DATABASE_URL"], autocommit=True)
        connection.execute(script.replace("THIS_DATABASE", connection.info.dbname))

    return migrate


def trial(tables, *statements, tool=sql, given=None):
    """The second of two trials, which must be like the first."""

    def agent(task, tools):
        for statement in statements:
            tools.call(tool.__name__, {"statement": statement})

    world = World("w", tables, [tool], database="postgresql")
    case = Case(id="c", task="Go.", given=given or {}, expect={"unchanged": True})
    first, second = (run(world, case, agent) for _ in range(2))
    assert first.outcome.changes == second.outcome.changes
    return second


def test_what_pg_dump_writes_gives_the_same_world(programs, tmp_path):
    dump = tmp_path / "dump.sql"

    def migrate(env):
        with psycopg.connect(env["DATABASE_URL"], autocommit=True) as connection:
            connection.execute(BANK.read_text())
            connection.execute("CREATE ROLE teller; ALTER TABLE remark OWNER TO teller")
            connection.execute("GRANT SELECT ON account TO teller")
            subprocess.run([programs / "pg_dump", "-f", dump, env["DATABASE_URL"]], check=True)
            connection.execute("REASSIGN OWNED BY teller TO CURRENT_USER; DROP OWNED BY teller")
            connection.execute("DROP ROLE teller")

    made = World("w", migrate, [], database="postgresql").backend.definitions()
    assert "OWNER TO teller" in dump.read_text()
    assert World("w", dump, [], database="postgresql").backend.definitions() == made
    assert (
        "VIEW public.rich AS  SELECT name\n   FROM public.account\n  WHERE (balance >"
        in "".join(made)
    )
    outcome = trial(dump, "UPDATE account SET balance = 1 WHERE id = 1").outcome
    assert outcome.before.rows("reading")[0].note == "it's; fine"
    assert [event.what for event in outcome.added("audit.event")] == ["ada"]


def test_migrations_with_extensions_and_settings_of_their_own():
    script = """
        CREATE SCHEMA app; CREATE EXTENSION citext; CREATE EXTENSION hstore;
        ALTER DATABASE THIS_DATABASE SET search_path = app, public;
        CREATE TABLE app.zone (id int PRIMARY KEY) PARTITION BY HASH (id);
        CREATE TABLE app.zone_0 PARTITION OF app.zone FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE app.person (email citext PRIMARY KEY, zone int REFERENCES app.zone,
            notes hstore, stay daterange, seen timestamptz DEFAULT now());
        CREATE TABLE app.staff (desk int) INHERITS (app.person)"""
    insert = "INSERT INTO staff VALUES ('A@x', NULL, 'a=>1', '[2026-01-01,)')"
    given = {"person": [{"email": "B@x", "notes": {"b": "2"}}]}
    made = trial(migrating(script), insert, "DELETE FROM person WHERE email = 'b@X'", given=given)
    assert made.verdict == "failed", made.findings
    outcome = made.outcome
    [staff], [person] = outcome.added("staff"), outcome.removed("person")
    assert (staff.notes, person.notes) == ({"a": "1"}, {"b": "2"})
    assert (staff.stay.lower.year, staff.seen) == (2026, outcome.world.now)


def test_a_check_reads_the_worlds_clock_and_never_stops_an_undo():
    script = "CREATE TABLE offer (ends date PRIMARY KEY CHECK (ends > CURRENT_DATE))"
    given = {"offer": [{"ends": "2026-01-16"}]}
    assert trial(migrating(script), "DELETE FROM offer", given=given).outcome.removed("offer")


def test_a_foreign_table_cannot_be_written_to():
    def migrate(env):
        own = sa.make_url(env["DATABASE_URL"])
        migrating(f"""CREATE EXTENSION postgres_fdw; CREATE TABLE near (id int);
            CREATE SERVER own FOREIGN DATA WRAPPER postgres_fdw
                OPTIONS (host '{own.host}', port '{own.port}', dbname '{own.database}');
            CREATE USER MAPPING FOR PUBLIC SERVER own
                OPTIONS (user '{own.username}', password '{own.password}');
            CREATE FOREIGN TABLE far (id int) SERVER own OPTIONS (table_name 'near')""")(env)

    message = trial(migrate, "INSERT INTO far VALUES (1)").findings[0].message
    assert "a write to far cannot be graded" in message


def test_an_engine_made_from_the_tools_own_reaches_the_trials_database():
    def apart(db: Session, statement: str):
        assert db.get_bind().url.query["port"]  # or it would go to the machine's own server
        with sa.create_engine(db.get_bind().url, poolclass=sa.NullPool).begin() as connection:
            connection.execute(text(statement))

    assert trial(BANK, "DELETE FROM remark", tool=apart).outcome.removed("remark")


def test_infinity_and_arrays_of_a_domain():
    script = """CREATE DOMAIN cents AS int; CREATE TABLE t (id int PRIMARY KEY, prices cents[],
            since date DEFAULT '-infinity', until timestamptz DEFAULT 'infinity');
        INSERT INTO t VALUES (1, '{1,2}')"""
    outcome = trial(migrating(script), "DELETE FROM t").outcome
    [row] = outcome.before.rows("t", since=date.min)
    assert (row.prices, row.until.year, outcome.removed("t")) == ([1, 2], 9999, [row])


def test_a_virtual_column(programs):
    version = subprocess.check_output([programs / "postgres", "-V"], text=True).split()[2]
    kind = "VIRTUAL" if version >= "18" else "STORED"
    script = f"CREATE TABLE t (n int, twice int GENERATED ALWAYS AS (n * 2) {kind})"
    outcome = trial(migrating(script), "UPDATE t SET n = 2", given={"t": [{"n": 1}]}).outcome
    assert [change.row["twice"] for change in outcome.changes] == [2, 4]


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("SELECT ';';\n\n-- why\nCREATE TABLE t (n nothing);", 'sql:4: type "nothing" does not'),
        ("CREATE DATABASE production;", "sql:1: this statement reaches outside"),
        ("SELECT 1;\n\\connect postgres\nCREATE TABLE t ();", r"sql:2: \\connect is a command"),
        ("PGDMP\0", "is not SQL text"),
    ],
)
def test_a_file_that_cannot_be_run_is_refused_at_its_line(tmp_path, script, problem):
    (path := tmp_path / "schema.sql").write_text(script)
    with pytest.raises(InputError, match=problem):
        trial(path)


class Base(DeclarativeBase):
    pass


class Plan(enum.Enum):
    FREE = "f"
    PAID = "p"


class Tenant(Base):
    __tablename__ = "tenant"
    __table_args__ = {"schema": "billing"}
    id: Mapped[uuid.UUID] = mapped_column(primary_key=True, default=lambda: uuid.UUID(int=1))
    number: Mapped[int] = mapped_column(sa.Identity(always=True))
    plan: Mapped[Plan] = mapped_column(default=Plan.FREE)
    tags: Mapped[list[str] | None] = mapped_column(ARRAY(sa.Text))
    extra: Mapped[dict | None] = mapped_column(JSONB)


async def commit_and_refuse(db: AsyncSession, statement: str):
    await db.execute(text(statement))
    await db.commit()
    await db.execute(text("DELETE FROM billing.tenant"))
    raise ToolError("no")


@pytest.mark.parametrize("tool", [sql, commit_and_refuse])
def test_models_with_postgresqls_own_types(tool):
    given = [Tenant(number=5, tags=["a"], extra={"n": 1})]
    upgrade = "UPDATE billing.tenant SET plan = 'PAID', number = DEFAULT, extra = extra - 'n'"
    after = trial(Base, upgrade, tool=tool, given=given).outcome.after
    [row] = after.rows(Tenant, plan=Plan.PAID)
    assert (row.id.int, row.number, row.tags, row.extra) == (1, 6, ["a"], {})


def test_a_table_that_the_world_does_not_list_is_written_only_by_triggers():
    metadata = sa.MetaData()
    sa.Table("note", metadata, sa.Column("id", sa.Integer, primary_key=True))
    script = """CREATE TABLE history (id int);
        CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO history VALUES (NEW.id); RETURN NULL; END';
        CREATE TRIGGER noted AFTER INSERT ON note FOR EACH ROW EXECUTE FUNCTION noted()"""
    sa.event.listen(metadata, "after_create", sa.DDL(script))
    noted = trial(metadata, "INSERT INTO note DEFAULT VALUES", "TABLE history")
    assert (noted.verdict, noted.outcome.calls[1].result) == ("failed", [[1]])
    unseen = trial(metadata, "INSERT INTO history VALUES (1)")
    assert "history is not among the world's tables" in unseen.findings[0].message
