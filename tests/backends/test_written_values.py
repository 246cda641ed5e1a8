"""A value in a case stands for what the column would make of it."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql as pg
from sqlalchemy.orm import Session

from sandbox import Case, InputError, World, run
from sandbox.files.document import Plain

ID = "00000000-0000-0000-0000-00000000000"
MARCH = "[2026-03-01 {}:00+00,2026-03-02 00:00+00)"


def world_of(kind, tables=None, database="postgresql", is_key=False, **more):
    columns = (
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("a", kind, primary_key=is_key),
    )
    table = sa.Table("t", sa.MetaData(), *columns)
    cast = f"CAST(CAST(:a AS text) AS {kind.compile(pg.dialect())})"

    def add(db: Session, a: str):
        value = cast if database == "postgresql" else ":a"
        db.execute(sa.text(f"INSERT INTO t VALUES (1, {value})"), {"a": a})

    def clear(db: Session):
        db.execute(table.delete())

    return World("w", tables or table.metadata, [add, clear], database=database, **more)


def verdicts(world, expected, *sent):
    case = Case(id="c", task="t", expect={"added": {"t": [{"a": expected}]}})
    return [run(world, case, lambda task, tools, a=a: tools.add(a=a)).verdict for a in sent]


@pytest.mark.parametrize("from_a_file", [False, True])
@pytest.mark.parametrize(
    ("kind", "written", "right", "wrong"),
    [
        (pg.INET(), "2001:DB8:0::1", "2001:db8::1/128", "2001:db8::2"),
        (pg.CIDR(), "10.0.0.0/8", "10/8", "10.0.0.0/9"),
        (pg.MACADDR(), "08-00-2B-01-02-03", "0800.2b01.0203", "0800.2b01.0204"),
        (pg.INT4RANGE(), "[1,4]", "[1,5)", "[1,4)"),
        (pg.INT4MULTIRANGE(), "{[1,3),[3,5)}", "{[1,5)}", "{[1,4)}"),
        (pg.TSTZRANGE(), "[2026-03-01 12:00+02,2026-03-02)", MARCH.format(10), MARCH.format(12)),
        (pg.MONEY(), 1200, "$1,200.00", "1200.01"),
        (pg.INT4RANGE(), {"contains": 5}, "[5,9)", "[1,5)"),
        (pg.DATERANGE(), {"contains": "2026-03-03"}, "[2026-03-01,)", "[2026-04-01,)"),
        (sa.Time(timezone=True), "12:30", "12:30", "13:30"),
        (sa.Interval(), "30 minutes", "00:30", "2 hours"),
        (pg.TSVECTOR(), "rat fat", "fat rat", "fat cat"),
        (pg.BIT(3), "101", "101", "100"),
        (sa.CHAR(5), "ab", "ab", "abc"),
        (sa.Uuid(as_uuid=False), f"{ID}A", f"{ID}a", f"{ID}b"),
        (pg.ARRAY(pg.INET()), ["10.0.0.1"], "{10.0.0.1}", "{10.0.0.2}"),
        (pg.ARRAY(sa.CHAR(3)), {"any_order": ["b", "a"]}, "{a,b}", "{a,c}"),
    ],
)
def test_a_key_can_name_and_forbid_it(kind, written, right, wrong, from_a_file, tmp_path, programs):
    script = tmp_path / "schema.sql"
    script.write_text(f"CREATE TABLE t (id int PRIMARY KEY, a {kind.compile(pg.dialect())})")
    world = world_of(kind, script if from_a_file else None)
    assert verdicts(world, written, right, wrong) == ["passed", "failed"]
    assert verdicts(world, {"not": written}, right, wrong) == ["failed", "passed"]


@pytest.mark.parametrize(
    ("kind", "bound", "right", "wrong"),
    [(pg.MONEY(), 500, "60", "1300"), (pg.INET(), "10.0.0.20", "10.0.0.3", "10.0.0.100")],
)
def test_a_bound_goes_by_value(kind, bound, right, wrong, programs):
    assert verdicts(world_of(kind), {"at_most": bound}, right, wrong) == ["passed", "failed"]


@pytest.mark.parametrize(
    ("there", "written", "right", "wrong"),
    [(pg.INET(), "2001:DB8::1", "2001:db8:0::1", "::1"), (sa.Uuid(), f"{ID}A", f"{ID}a", f"{ID}b")],
)
def test_a_variant_is_read_alike_in_both_databases(there, written, right, wrong, database):
    kind = sa.String().with_variant(there, "postgresql")
    world = world_of(kind, database=database)
    assert verdicts(world, written, right, written, wrong) == ["passed", "passed", "failed"]

    world = world_of(kind, database=database, is_key=True, fixtures={"t": [{"id": 1, "a": right}]})
    rows = {"t": [{"id": 1, "a": written}]}
    case = Case(id="c", task="t", given=rows, expect={"removed": rows})
    trial = run(world, case, lambda task, tools: tools.clear())
    trial.assert_passed()
    assert len(trial.outcome.before.rows("t", a=written)) == 1


def test_a_value_that_the_server_refuses_is_refused_on_loading(programs):
    with pytest.raises(InputError, match=r"t\[0\].a.not: invalid input syntax for type inet"):
        verdicts(world_of(pg.INET()), {"not": "localhost"}, "::1")


def test_an_hstore_holds_only_text(tmp_path, programs):
    script = tmp_path / "schema.sql"
    script.write_text("CREATE EXTENSION hstore; CREATE TABLE t (id int PRIMARY KEY, a hstore)")
    world = world_of(pg.HSTORE(), script)
    assert verdicts(world, {"n": Plain("1")}, "n=>1", "n=>2") == ["passed", "failed"]


def test_a_boolean_that_a_sqlite_file_holds_as_a_word(tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as file:
        file.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a BOOLEAN)")
    world = world_of(sa.Boolean(), tmp_path / "s.db", "sqlite")
    assert verdicts(world, True, "t", "1", "false", "f") == ["passed"] * 2 + ["failed"] * 2
