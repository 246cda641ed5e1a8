"""A tool leaves the same rows in SQLite as in PostgreSQL, or else its trial is errored."""

import enum
import os
import random
import sqlite3
from contextlib import closing, suppress
from functools import cache

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import (
    DeclarativeBase,
    Mapped,
    Session,
    joinedload,
    mapped_column,
    relationship,
    selectinload,
)
from sqlmodel import Field

from sandbox import Case, InputError, ToolError, World, run, table_base
from sandbox.backends.sqlite import ordering

Level = enum.Enum("Level", {name: name for name in ("low", "medium", "high")})
job = sa.Table(
    "job",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text),
    sa.Column("code", sa.String(4)),
    sa.Column("level", sa.Enum(Level)),
    sa.Column("n", sa.Integer),
    sa.Column("small", sa.SmallInteger),
    sa.Column("big", sa.Integer().with_variant(sa.BigInteger, "postgresql")),
    sa.Column("price", sa.Numeric(10, 2)),
    sa.Column("ratio", sa.Float),
    sa.Column("done", sa.Boolean),
    sa.Column("due", sa.Date),
    sa.Column("at", sa.DateTime),
    sa.Column("zoned", sa.DateTime(timezone=True)),
    sa.Column("uid", sa.Uuid),
    sa.Column("ref", sa.Text, unique=True),
)
WITH_A_LOG = job.to_metadata(sa.MetaData()).metadata
sa.Table(
    "log",
    WITH_A_LOG,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("job", sa.Integer),
    sa.Column("level", sa.Text),
)
JOBS = [
    {"id": 1, "name": "ada", "level": "high", "n": 7, "price": "5.00", "due": "2026-01-02"},
    {"id": 2, "name": "Bo", "level": "low", "n": 2, "ratio": 2.5, "at": "2026-01-02 10:00"},
    {"id": 3, "name": "cy", "level": "medium", "done": True},
]


def perform(db: Session, statements: list[str]):
    for statement in statements:
        result = db.execute(sa.text(statement))
    return [list(row) for row in result] if result.returns_rows else None


@cache
def world(database="sqlite", tables=job.metadata):
    return World("w", tables, [perform], database=database)


def play(world, *statements, jobs=JOBS):
    def agent(task, tools):
        with suppress(ToolError):
            tools.perform(statements=statements)

    case = Case(id="c", task="t", given={"job": jobs}, expect={"unchanged": True})
    return run(world, case, agent)


def effect(trial):
    """The error's code, or else the values that changed, by the row's id."""
    if trial.verdict == "errored":
        return "unsupported" if "SQLite would get" in trial.findings[0].message else "errored"
    if error := trial.outcome.calls[0].error:
        return error.code
    changes = trial.outcome.changes
    return {one.key["id"]: " ".join(str(one.after[f]) for f in one.fields) for one in changes}


def first(order):
    return f"UPDATE job SET small = 1 WHERE id = (SELECT id FROM job ORDER BY {order} LIMIT 1)"


def put(assignment, id=1):
    return f"UPDATE job SET {assignment} WHERE id = {id}"


def where(condition):
    return f"UPDATE job SET small = 1 WHERE {condition}"


def half(value, source):
    return put(f"ratio = (SELECT coalesce({value}, 5) / 2 FROM {source})")


AS_IN_POSTGRES = [
    (put("code = 'éééé'"), {1: "éééé"}),
    (put("code = 'abcde'"), "invalid_value"),
    (put("code = CAST('abcde' AS VARCHAR(3))"), {1: "abc"}),
    (put("level = 'urgent'"), "invalid_value"),
    (where("level = 'urgent'"), "invalid_value"),
    (where("id = 9 AND 'High' <> job.level"), "invalid_value"),
    (where("level NOT IN ('low', 'urgent')"), "invalid_value"),
    (where("level BETWEEN 'low' AND 'urgent'"), "invalid_value"),
    (where("level IS DISTINCT FROM ''"), "invalid_value"),
    (where("(id, level) >= (1, 'urgent')"), "invalid_value"),
    (where("(SELECT max(level) FROM job) = 'urgent'"), "invalid_value"),
    (put("n = CASE level WHEN 'low' THEN 1 WHEN 'urgent' THEN 2 END"), "invalid_value"),
    (put("name = CASE level WHEN 'high' THEN 'urgent' ELSE 'calm' END"), {1: "urgent"}),
    (where("level IN ('low', NULL) AND name <> 'urgent'"), {2: "1"}),
    (where("level BETWEEN 'low' AND 'medium' AND 'Bo' = name"), {2: "1"}),
    (where("(name, level) IN (('Bo', 'low'))"), {2: "1"}),
    (where("CAST(level AS TEXT) = 'urgent'"), {}),
    (where("'very ' || level = 'very low' AND 'lower' = level || 'er'"), {2: "1"}),
    (
        where("id IN (SELECT id FROM (SELECT id, name level FROM job) t WHERE level = 'Bo')"),
        {2: "1"},
    ),
    (put("n = 'many'"), "invalid_value"),
    (put("id = 'one'"), "invalid_value"),
    (put("ratio = 'half'"), "invalid_value"),
    (put("price = 'free'"), "invalid_value"),
    (put("n = -2147483648, small = 32767, big = 2147483648"), {1: "-2147483648 32767 2147483648"}),
    (put("big = coalesce(big, n) * 1000000000"), {1: "7000000000"}),
    (put("small = -32769"), "out_of_range"),
    (put("big = coalesce(big, n) * 9000000000000000000"), "out_of_range"),
    (put("n = n / (id - 1)"), "errored"),
    (put("ratio = ratio / 0", 2), "errored"),
    (put("n = (SELECT id FROM job WHERE id > 1)"), "errored"),
    (put("n = (SELECT o.n FROM job o WHERE o.id = job.id + 1)"), {1: "2"}),
    (where("(SELECT id FROM job) > 1"), "errored"),
    (where("(id, n) = (SELECT id, n FROM job WHERE id = 2)"), {2: "1"}),
    (where("coalesce(n IN (SELECT id FROM job), FALSE)"), {2: "1"}),
    (where("n IN ((SELECT id FROM job))"), {2: "1"}),
    (put("done = coalesce(NULL, EXISTS (SELECT 1 FROM job))"), {1: "True"}),
    (first("level"), {2: "1"}),
    (where("id IN (SELECT id FROM job GROUP BY id HAVING max(level) > 'medium')"), {1: "1"}),
    (where("(SELECT o.level FROM job o WHERE o.id = job.id) > 'medium'"), {1: "1"}),
    (where("(SELECT m > 'medium' FROM (SELECT max(level) m FROM job) t) AND id = 1"), {1: "1"}),
    (first("(SELECT max(o.level) FROM job o WHERE o.id = job.id)"), {2: "1"}),
    (first("max(level) OVER (PARTITION BY id) DESC"), {1: "1"}),
    (where("coalesce(at, at) = '2026-01-02 10:00:00'"), {2: "1"}),
    (half("price", "(SELECT count(*) AS price FROM job) t"), {1: "1.0"}),
    (half("t.n", "(SELECT max(price) n FROM job WHERE done) t, job o LIMIT 1"), {1: "2.5"}),
    (half("o.n", "(SELECT max(price) n FROM job) t JOIN job o ON o.done"), {1: "2.0"}),
    (half("n", "(WITH t(n) AS (SELECT price FROM job WHERE done) SELECT * FROM t) u"), {1: "2.5"}),
    (
        half("x", "(SELECT n x FROM job WHERE done UNION SELECT max(price) FROM job) t LIMIT 1"),
        {1: "2.5"},
    ),
    (first("coalesce(level, 'low') DESC"), {1: "1"}),
    (where("level >= 'medium'"), {1: "1", 3: "1"}),
    (where("level = (SELECT max(level) FROM job)"), {1: "1"}),
    (put("price = coalesce(price, 5) / 2", 2), {2: "2.50"}),
    (put("price = CASE WHEN id = 1 THEN n ELSE price END / 2"), {1: "3.50"}),
    (put("price = CASE WHEN price > 1 THEN n ELSE 0 END / 2"), {1: "3.00"}),
    (put("ratio = coalesce(ratio, n) / 2"), {1: "3.5"}),
    (
        put("price = (SELECT coalesce(s, 1) / 2 FROM (SELECT -price AS s FROM job WHERE done) t)"),
        {1: "0.50"},
    ),
    (put("price = ratio * 0.046", 2), {2: "0.12"}),
    (put("n = CAST(n * 0.5 AS INTEGER)"), {1: "4"}),
    (put("n = CAST(name AS INTEGER)"), "invalid_value"),
    (put("ratio = CAST(name AS FLOAT)"), "invalid_value"),
    (put("done = CAST('yes' AS BOOLEAN)"), {1: "True"}),
    (put("done = 'false'"), {1: "False"}),
    (where("done = 'true'"), {3: "1"}),
    (where("due >= '2026-01-02 00:00:00'"), {1: "1"}),
    (where(r"name || '_' LIKE '%o\_'"), {2: "1"}),
    (put("name = name || ' ' || due || ' ' || n"), {1: "ada 2026-01-02 7"}),
    (put("name = 'Paid ' || job.price || '!'"), {1: "Paid 5.00!"}),
    (put("name = (SELECT sum(o.price) FROM job o) || ''"), {1: "5.00"}),
    (put("name = CAST(round(price / 3, 3) AS TEXT) || '-' || n + 1"), {1: "1.667-8"}),
    (put("name = (SELECT price || '' FROM (SELECT count(*) AS price FROM job) t)"), {1: "3"}),
    (put("name = price, code = (n > 1)"), {1: "5.00 true"}),
    (put("(name, code) = (SELECT price, done FROM job WHERE id = 1)", 2), {2: "5.00"}),
    (put("name = at, code = ratio * 2", 2), {2: "2026-01-02 10:00:00 5"}),
    (put("due = at", 2), {2: "2026-01-02"}),
    (put("due = CURRENT_TIMESTAMP"), {1: "2026-01-15"}),
    (put("due = '2026-02-30'"), "invalid_value"),
    (put("at = '2026-13-01 10:00'"), "invalid_value"),
    (put("uid = 'nope'"), "invalid_value"),
    (first("n NULLS LAST"), {2: "1"}),
    (first("n NULLS FIRST"), {3: "1"}),
    (first("n"), {2: "1"}),
    (first("n * 2 DESC"), {3: "1"}),
    (first("due DESC, id"), {2: "1"}),
    (first("done, ratio ASC"), {3: "1"}),
    (first("sum(id) OVER (ORDER BY n ROWS 1 PRECEDING)"), {2: "1"}),
    (first("id, n, name"), {1: "1"}),
    (first("name DESC"), {3: "1"}),
    (first("lower(name)"), {1: "1"}),
    (first('name COLLATE "C"'), {2: "1"}),
]
REFUSED = [
    (first("name"), 'COLLATE "C"'),
    (where("name = (SELECT min(name) FROM job)"), "order of this text"),
    (where("name > 'b'"), "order of this text"),
    (where("name BETWEEN 'b' AND 'c'"), "order of this text"),
    (
        "INSERT INTO job (n) SELECT sum(id) OVER (ORDER BY name ROWS 1 PRECEDING) FROM job",
        "order of this text",
    ),
    (where("name LIKE 'b%'"), "letter case"),
    (put("due = due + 7"), "arithmetic on a date"),
    (where("due < CURRENT_DATE - 7"), "arithmetic on a date"),
    (where("CAST(at AS DATE) = due"), "a cast to DATE"),
    (put("n = round(ratio)", 2), "rounding 2.5"),
    (put("name = 'Paid ' || price / 3"), "decimal turned into text"),
    (put("done = 2"), "TRUE or FALSE"),
    (put("code = 'abcd '"), "spaces past the length"),
]


@pytest.mark.parametrize(("statement", "left"), AS_IN_POSTGRES)
def test_where_servers_agree_sqlite_does_the_same(statement, left, database):
    assert effect(play(world(database), statement)) == left


@pytest.mark.parametrize(("statement", "cause"), REFUSED)
def test_what_sqlite_would_get_wrong_errors_the_trial_and_says_why(statement, cause):
    trial = play(world(), statement)
    assert (trial.verdict, trial.outcome.changes) == ("errored", [])
    for part in cause, 'database="postgresql"', "If your real database is SQLite":
        assert part in trial.findings[0].message


def test_a_list_in_a_doubtful_order_matters_only_in_a_call_that_writes():
    listing, write = "SELECT id FROM job ORDER BY name", put("name = 'ba'", 2)
    assert effect(play(world(), listing, write)) == "unsupported"  # though it ends the doubt
    assert effect(play(world(), put("n = 1"), listing)) == "unsupported"
    assert effect(play(world(), write, listing)) == {2: "ba"}

    def agent(task, tools):
        tools.perform(statements=[listing])
        tools.perform(statements=[write])

    expect = {"updated": {"job": [{"id": 2, "name": "ba"}]}}
    run(world(), Case(id="c", task="t", given={"job": JOBS}, expect=expect), agent).assert_passed()


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("SELECT id FROM job ORDER BY n", [2, 1, 3]),
        ("SELECT id FROM job ORDER BY n DESC LIMIT 1", [3]),
        ("SELECT id FROM job ORDER BY name", [2, 1, 3]),
        ("SELECT id FROM job ORDER BY name LIMIT 2", [2, 1]),
        ("SELECT id FROM job WHERE name > 'ada' ORDER BY name LIMIT 2", [3]),
        ("SELECT count(*) FROM job WHERE name > 'ada'", [1]),
        ("SELECT id, (SELECT max(n) FROM job) FROM job ORDER BY name", [2, 1, 3]),
        ("SELECT id FROM job ORDER BY name DESC LIMIT 1", [3]),
        ("SELECT id FROM job ORDER BY lower(name) LIMIT 1", [1]),
        ('SELECT id FROM job ORDER BY name COLLATE "C" LIMIT 1', [2]),
    ],
)
def test_a_call_that_only_reads_gets_the_order_of_postgres(query, ids, database):
    assert [row[0] for row in play(world(database), query).outcome.calls[0].result] == ids


@pytest.mark.parametrize(
    "query",
    [sa.select(job.c.id).order_by(job.c.name).limit(1), sa.select(sa.func.min(job.c.name))],
)
def test_a_read_that_picks_one_row_by_a_doubtful_order_errors_the_trial(query):
    def pick(db: Session):
        return db.scalar(query)

    case = Case(id="c", task="t", given={"job": JOBS}, expect={"unchanged": True})
    trial = run(World("w", job.metadata, [pick]), case, lambda task, tools: tools.pick())
    assert effect(trial) == "unsupported"


def test_a_result_column_that_sorts_keeps_its_name():
    def names(db: Session):
        return list(db.execute(sa.text("SELECT rank() OVER (ORDER BY n) FROM job")).keys())

    case = Case(id="c", task="t", expect={"unchanged": True})
    trial = run(World("w", job.metadata, [names]), case, lambda task, tools: tools.names())
    assert trial.outcome.calls[0].result == ["rank() OVER (ORDER BY n)"]


def test_a_view_sorts_as_its_query_would(tmp_path, database):
    (tmp_path / "s.sql").write_text("""
        CREATE TABLE job (id INTEGER PRIMARY KEY, name TEXT, n INTEGER, small INTEGER);
        CREATE VIEW least AS SELECT id FROM job ORDER BY n LIMIT 1;
        CREATE VIEW named (who, name) AS SELECT id, name FROM job ORDER BY name; -- for lists
        CREATE VIEW top AS SELECT who FROM named LIMIT 1;
    """)
    made = world(database, tmp_path / "s.sql")
    jobs = [{"id": 1, "name": "ada"}, {"id": 2, "name": "Bo", "n": 1}]
    assert effect(play(made, where("id = (SELECT id FROM least)"), jobs=jobs)) == {2: "1"}
    ada = where("id = (SELECT who FROM named WHERE name = 'ada')")
    assert effect(play(made, ada, jobs=jobs)) == {1: "1"}
    assert play(made, "SELECT who FROM named", jobs=jobs).outcome.calls[0].result == [[2], [1]]
    for statement, left in [
        ("SELECT * FROM top", {}),
        (where("id = (SELECT who FROM top)"), {2: "1"}),
        (
            "WITH top AS (SELECT id FROM job ORDER BY name LIMIT 1) "
            + where("id IN (SELECT id FROM top)"),
            {2: "1"},
        ),
        ("WITH t AS (SELECT who FROM top) " + where("id IN (SELECT who FROM t)"), {2: "1"}),
    ]:
        doubtful = "unsupported" if database == "sqlite" else left
        assert effect(play(made, statement, jobs=jobs)) == doubtful
        assert effect(play(made, statement, jobs=[jobs[0] | {"name": "Cy"}, jobs[1]])) == left


@pytest.mark.parametrize(
    "condition",
    [
        lambda label: job.c.level == label,
        lambda label: job.c.level.in_([Level.low, label]),
        lambda label: sa.tuple_(job.c.name, job.c.level).in_([("Bo", label)]),
        lambda label: sa.text("level = :x").bindparams(sa.bindparam("x", label, job.c.level.type)),
    ],
)
def test_a_filter_takes_only_the_labels_of_its_enum(condition, database):
    def find(db: Session, label: str):
        return db.scalars(sa.select(job.c.id).where(job.c.id > 0, condition(label))).all()

    def agent(task, tools):
        assert tools.find(label="low") == [2]
        with pytest.raises(ToolError, match="urgent"):
            tools.find(label="urgent")

    case = Case(id="c", task="t", given={"job": JOBS}, expect={"unchanged": True})
    trial = run(World("w", job.metadata, [find], database=database), case, agent)
    assert (trial.verdict, trial.outcome.calls[1].error.code) == ("passed", "invalid_value")


@pytest.mark.parametrize(
    ("source", "left"),
    [
        ("log job WHERE job.level = 'odd'", [[1]]),
        ("log job WHERE level = 'odd'", [[1]]),
        ("(SELECT * FROM log) job WHERE job.level = 'odd'", [[1]]),
        ("log AS job JOIN job AS log ON log.id = job.id WHERE job.level = 'odd'", [[1]]),
        ("log job WHERE EXISTS (SELECT 1 FROM job j WHERE job.level = 'odd')", [[1]]),
        ("log JOIN (SELECT 1 AS one) t ON job = one WHERE level = 'odd'", [[1]]),
        ("job log WHERE log.level = 'odd'", "invalid_value"),
        ("job LEFT JOIN log USING (id) WHERE job.level = 'odd'", "invalid_value"),
        ("log, job WHERE job.level = 'odd'", "invalid_value"),
        ("job GROUP BY job.level HAVING job.level = 'odd'", "invalid_value"),
    ],
)
def test_an_alias_may_have_the_name_of_another_table(source, left, database):
    trial = play(
        world(database, WITH_A_LOG),
        "INSERT INTO log VALUES (1, 1, 'odd')",
        f"SELECT count(*) FROM {source}",
    )
    call = trial.outcome.calls[0]
    assert (call.error.code if call.error else call.result) == left


def test_inserted_values_may_be_subqueries_and_take_their_columns_types(database):
    statements = (
        "INSERT INTO job (id, done) VALUES (4, EXISTS (SELECT 1 FROM job)),"
        " (5, 9 IN (SELECT id FROM job))",
        "UPDATE job SET zoned = '2026-01-02 12:00:00.50+02:00' WHERE id = 1",
        "INSERT INTO job (id, name, code) SELECT 6, zoned, price FROM job WHERE id = 1",
    )
    rows = play(world(database), *statements).outcome.added("job")
    assert [(row.done, row.name, row.code) for row in rows] == [
        (True, None, None),
        (False, None, None),
        (None, "2026-01-02 10:00:00.5+00", "5.00"),
    ]


def test_a_float_in_raw_sql_is_cut_to_15_digits_only_in_a_decimal(database):
    def store(db: Session):
        rows = [{"x": 1.15 * 0.1, "id": id} for id in (1, 2)]
        db.execute(sa.text("UPDATE job SET price = :x, ratio = :x WHERE id = :id"), rows)

    case = Case(id="c", task="t", given={"job": JOBS}, expect={"unchanged": True})
    made = World("w", job.metadata, [store], database=database)
    trial = run(made, case, lambda task, tools: tools.store())
    assert effect(trial) == dict.fromkeys([1, 2], "0.12 0.11499999999999999")


def test_a_date_that_cannot_be_read_errors_the_trial_and_says_what_to_write():
    trial = play(world(), put("due = 'Jan 5 2026'"))
    assert trial.verdict == "errored"
    assert "such as 2026-01-31 for a date" in trial.findings[0].message


def test_triggers_views_and_defaults_know_the_types_of_columns(tmp_path):
    (tmp_path / "s.sql").write_text("""
        CREATE TABLE job (id INTEGER PRIMARY KEY, price NUMERIC(10,2), at TIMESTAMP);
        CREATE TABLE log (id INTEGER PRIMARY KEY, price TEXT, day DATE DEFAULT CURRENT_TIMESTAMP);
        CREATE VIEW spent AS SELECT sum(price) AS total FROM job;
        CREATE TRIGGER audit AFTER UPDATE OF price ON job BEGIN
            INSERT INTO log (price) VALUES (OLD.price || ' at ' || OLD.at);
            INSERT INTO log (price) SELECT NEW.price || ' of ' || total FROM spent;
        END;
    """)
    jobs = [{"id": 1, "price": "5.00", "at": "2026-01-02 10:00"}]
    trial = play(world(tables=tmp_path / "s.sql"), put("price = 2.5"), jobs=jobs)
    assert [(row.price, str(row.day)) for row in trial.outcome.added("log")] == [
        ("5.00 at 2026-01-02 10:00:00", "2026-01-15"),
        ("2.50 of 2.50", "2026-01-15"),
    ]


def test_text_that_sorted_the_same_is_judged_again_when_it_changes():
    same, mixed = ([{"id": 1, "ref": "a"}, {"id": 2, "ref": one}] for one in "bB")
    one_world, sort = World("w", job.metadata, [perform]), first("ref")
    for jobs, statements, left in [
        (mixed, [put("ref = 'b'", 2), sort], {1: "1", 2: "b"}),
        (same, [sort], {1: "1"}),
        (same, [where("ref > 'B'")], "unsupported"),
        (same, [sort, put("ref = 'B'", 2), sort], "unsupported"),
        (same, [sort], {1: "1"}),
        (mixed, [sort], "unsupported"),
    ]:
        assert effect(play(one_world, *statements, jobs=jobs)) == left


def test_paging_through_indexed_text_does_not_read_it_all_for_each_page(monkeypatch):
    def page(db: Session):
        db.execute(sa.text(put("n = 1")))
        for number in range(100):
            after = job.c.ref > f"r{number:05}"
            db.execute(sa.select(job.c.id).where(after).order_by(job.c.ref).limit(2))

    read, key = [], ordering._dictionary_key
    monkeypatch.setattr(ordering, "_dictionary_key", lambda text: read.append(text) or key(text))
    rows = [{"id": id, "ref": f"r{id:05}"} for id in range(1, 500)]
    made = World("w", job.metadata, [page], fixtures={"job": rows})
    case = Case(id="c", task="t", expect={"updated": {"job": [{"id": 1, "n": 1}]}})
    run(made, case, lambda task, tools: tools.page()).assert_passed()
    assert len(rows) < len(read) < 5 * len(rows)


class Base(DeclarativeBase):
    pass


class Part(Base):
    __tablename__ = "part"
    id: Mapped[int] = mapped_column(primary_key=True)
    kit_id: Mapped[int] = mapped_column(sa.ForeignKey("kit.id"))
    place: Mapped[int | None]
    name: Mapped[str | None]


class Kit(Base):
    __tablename__ = "kit"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str | None]
    parts: Mapped[list[Part]] = relationship(order_by=(Part.place, Part.name), cascade="all")


@pytest.mark.parametrize("options", [[], [selectinload(Kit.parts)], [joinedload(Kit.parts)]])
def test_a_relationship_has_its_nulls_last(options, database):
    def take(db: Session):
        db.get(Kit, 1, options=options).parts[0].name = "taken"

    given = {
        "kit": [{"id": 1}],
        "part": [{"id": 1, "kit_id": 1}, {"id": 2, "kit_id": 1, "place": 1}],
    }
    expect = {"updated": {"part": [{"id": 2, "name": "taken"}]}}
    case = Case(id="c", task="t", given=given, expect=expect)
    made = World("w", Base, [take], database=database)
    run(made, case, lambda task, tools: tools.take()).assert_passed()


@pytest.mark.parametrize("options", [[], [selectinload(Kit.parts)]])
def test_the_order_of_a_relationship_does_not_error_a_cascade(options, database):
    def remove(db: Session):
        db.delete(db.get(Kit, 1, options=options))

    parts = [{"id": 1, "kit_id": 1, "name": "axle"}, {"id": 2, "kit_id": 1, "name": "Bolt"}]
    removed = {"kit": [{"id": 1}], "part": [{"id": 1}, {"id": 2}]}
    case = Case(
        id="c", task="t", given={"kit": [{"id": 1}], "part": parts}, expect={"removed": removed}
    )
    made = World("w", Base, [remove], database=database)
    run(made, case, lambda task, tools: tools.remove()).assert_passed()


def read_kits(read, database="sqlite"):
    """What a tool reads from kits and parts whose names sort otherwise in a dictionary."""

    def look(db: Session):
        return read(db)

    names = [(1, "axle"), (1, "Bolt"), (2, "cog"), (2, "disc"), (3, "Pin")]
    given = {
        "kit": [{"id": id, "name": name} for id, name in enumerate(["bike", "Car", "van"], 1)],
        "part": [{"id": id, "kit_id": kit, "name": name} for id, (kit, name) in enumerate(names)],
    }
    case = Case(id="c", task="t", given=given, expect={"unchanged": True})
    trial = run(World("w", Base, [look], database=database), case, lambda task, tools: tools.look())
    return trial.outcome.calls[0].result if trial.verdict == "passed" else effect(trial)


def kits(db, order):
    return db.query(Kit).options(joinedload(Kit.parts)).order_by(order)


def column(sql):
    return lambda db: db.scalars(sa.text(sql)).all()


@pytest.mark.parametrize(
    "read",
    [
        lambda db: kits(db, Kit.name).first().id,
        column("SELECT max(name) FROM part GROUP BY kit_id"),
        column("SELECT min(name) FROM part WHERE kit_id = 1 GROUP BY kit_id LIMIT 20"),
        column("SELECT (SELECT id FROM part WHERE kit_id = k.id ORDER BY name LIMIT 1) FROM kit k"),
    ],
)
def test_a_doubtful_pick_within_a_list_errors_the_trial(read):
    assert read_kits(read) == "unsupported"


EACH_KIT = "FROM kit k JOIN part p ON kit_id = k.id GROUP BY k.id"


@pytest.mark.parametrize(
    ("read", "result"),
    [
        (lambda db: [one.name for one in kits(db, Kit.id).first().parts], ["Bolt", "axle"]),
        (lambda db: kits(db, Kit.name).filter(Kit.id != 2).first().id, 1),
        (lambda db: kits(db, Kit.name.collate("C")).first().id, 2),
        (lambda db: [one.id for one in kits(db, Kit.name).limit(2)], [2, 1]),
        (column(f"SELECT max(k.name) AS n {EACH_KIT} ORDER BY n"), ["Car", "bike", "van"]),
        (column(f"SELECT k.id {EACH_KIT} ORDER BY max(k.name) LIMIT 2"), [2, 1]),
        (column(f"SELECT max(k.name) {EACH_KIT} ORDER BY 1 LIMIT 2"), ["Car", "bike"]),
        (column(f"SELECT k.id {EACH_KIT} HAVING max(k.name) > 'a' ORDER BY k.id"), [1, 3]),
        (column(f"SELECT max(p.id) {EACH_KIT} ORDER BY k.name"), [3, 1, 4]),
        (column(f"SELECT min(lower(p.name)) {EACH_KIT} ORDER BY k.id"), ["axle", "cog", "pin"]),
        (
            column(f'SELECT min(p.name COLLATE "C") {EACH_KIT} ORDER BY k.id'),
            ["Bolt", "cog", "Pin"],
        ),
        (
            column("SELECT max(name) FROM part WHERE id > 1 GROUP BY kit_id ORDER BY kit_id"),
            ["disc", "Pin"],
        ),
    ],
)
def test_a_list_may_be_in_a_doubtful_order_if_what_it_picks_is_sure(read, result, database):
    assert read_kits(read, database) == result


def test_a_write_that_sorts_happens_once():
    add = "INSERT INTO job (name) SELECT max(name) FROM job RETURNING id"
    trial = play(world(), add)
    assert [(row.id, row.name) for row in trial.outcome.added("job")] == [(4, "cy")]
    assert trial.outcome.calls[0].result == [[4]]


class Note(table_base(), table=True):
    id: int = Field(primary_key=True)
    title: str | None = Field(default=None, max_length=3)
    score: float | None = None


@pytest.mark.parametrize(
    ("values", "left"),
    [
        ({"title": "abcd"}, "invalid_value"),
        ({"title": "a\0"}, "invalid_value"),
        ({"id": 2**63}, "out_of_range"),
        ({"score": float("nan")}, "unsupported"),
    ],
)
def test_a_model_takes_only_what_its_columns_hold(values, left):
    def add(db: Session):
        db.add(Note(**{"id": 1} | values))

    def agent(task, tools):
        with suppress(ToolError):
            tools.add()

    case = Case(id="c", task="t", expect={"unchanged": True})
    assert effect(run(World("w", [Note], [add]), case, agent)) == left


def test_a_plain_integer_holds_64_bits():
    jobs = [{"id": 1, "n": 2**40}]
    assert effect(play(world(), put("n = n + 1"), jobs=jobs)) == {1: str(2**40 + 1)}


def test_a_starting_row_that_does_not_fit_is_refused():
    long = [{"id": 1, "code": "abcde"}]
    with pytest.raises(InputError, match=r"too long for job\.code, which holds 4"):
        play(world(), "SELECT 1", jobs=long)
    with pytest.raises(InputError, match=r"too long for job\.code, which holds 4"):
        play(World("w", job.metadata, [perform], fixtures={"job": long}), "SELECT 1", jobs=[])


def test_sql_that_only_sqlite_accepts_keeps_working():
    days = "CAST(julianday('2026-01-05 18:00') - julianday(due) AS INTEGER)"
    trial = play(world(), put(f"n = {days}, due = date(due, '+' || n || ' day')"))
    assert effect(trial) == {1: "3 2026-01-09"}


def test_a_script_stands_for_a_server_and_a_sqlite_file_for_itself(tmp_path):
    schema = "CREATE TABLE job (id INTEGER PRIMARY KEY, name VARCHAR(3), n INT, small SMALLINT)"
    (tmp_path / "s.sql").write_text(schema)
    with closing(sqlite3.connect(tmp_path / "s.db")) as file:
        file.execute(schema)
    jobs = [{"id": 1, "name": "Bo", "n": 1}, {"id": 2}]
    for statement, in_script, in_file in [
        (put("name = 'abcd'"), "invalid_value", {1: "abcd"}),
        (put("n = n / 0"), "errored", {1: "None"}),
        (first("n"), {1: "1"}, {2: "1"}),
        (where("name LIKE 'bo'"), "unsupported", {1: "1"}),
    ]:
        worlds = world(tables=tmp_path / "s.sql"), world(tables=tmp_path / "s.db")
        assert [effect(play(one, statement, jobs=jobs)) for one in worlds] == [in_script, in_file]


VALUES = {
    "name": ["ada", "Bo", "bo", "é", "a b", "12", "1.5"],
    "level": ["low", "medium", "high"],
    "n": [0, 1, -7, 5, 400],
    "price": ["0", "5.00", "-2.50", "0.35"],
    "ratio": [0.0, 0.5, 3.0, -1.5],
    "done": [True, False],
    "due": ["2026-01-02", "2026-02-01"],
    "at": ["2026-01-02 00:00", "2026-01-20 10:30"],
}
GRAMMAR = {
    "write": ["UPDATE job SET {assignment} WHERE {condition}"],
    "assignment": [
        "n = {int}",
        "small = {int}",
        "price = {number}",
        "name = {text}",
        "code = {text}",
        "name = {column}",
        "done = ({condition})",
    ],
    "int": [
        *("n", "n", "id", "3", "({int} + {int})", "{int} * {int}", "{int} / {int}", "{int} % 3"),
        *("coalesce({int}, 1)", "CAST({number} AS INTEGER)", "CAST(name AS INTEGER)"),
        *("length({text})", "abs({int})", "CASE WHEN {condition} THEN {int} ELSE 2 END"),
    ],
    "number": [
        *("price", "price", "ratio", "0.5", "{int}", "{number} / 4", "({number} - {number})"),
        *("coalesce({number}, {int})", "CASE WHEN {condition} THEN {int} ELSE {number} END"),
        *("round({number})", "(SELECT avg(n) FROM job)", "(SELECT sum(price) FROM job)"),
    ],
    "text": [
        *("name", "name", "'b'", "upper({text})", "{text} || {text}", "'#' || n"),
        *("coalesce({text}, '')", "CAST({column} AS TEXT)", "(SELECT max(name) FROM job)"),
        "'#' || {column}",
    ],
    "condition": [
        *("id = 1", "done", "n IS NULL", "{int} < {int}", "{number} >= {number}", "due < at"),
        *("{text} > {text}", "{text} LIKE 'b%'", "level > 'low'", "due + 20 > at"),
        *("NOT ({condition})", "id IN (SELECT id FROM job ORDER BY {order}, id LIMIT 2)"),
        "(SELECT max(o.level) FROM job o WHERE o.id <= job.id) > 'low'",
        "coalesce({int} IN (SELECT id FROM job), FALSE)",
        "(id, 1) IN (SELECT id, rank() OVER (ORDER BY {order}) FROM job)",
    ],
    "order": ["{column}", "{column} DESC", "{column} NULLS FIRST", "{column} DESC NULLS LAST"],
    "column": list(VALUES),
}


class Generator(random.Random):
    def __getitem__(self, rule):
        return self.choice(GRAMMAR[rule]).format_map(self)

    def jobs(self):
        return [
            {"id": id} | {name: self.choice([*some, None]) for name, some in VALUES.items()}
            for id in (1, 2, 3)
        ]


def test_generated_sql_leaves_the_rows_that_it_does_in_postgres(programs):
    compared = 0
    for seed in range(count := 400 if os.getenv("SANDBOX_SLOW_TESTS") else 30):
        generator = Generator(seed)
        statement, jobs = generator["write"], generator.jobs()
        if (here := effect(play(world(), statement, jobs=jobs))) != "unsupported":
            assert here == effect(play(world("postgresql"), statement, jobs=jobs)), statement
            compared += 1
    assert compared > count * 0.7
