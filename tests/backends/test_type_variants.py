"""What a type's variant for PostgreSQL sets holds in SQLite too, or else is refused."""

import random
import sqlite3
from contextlib import closing, suppress
from datetime import datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from uuid import UUID

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql as pg
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session
from sqlmodel import AutoString

from sandbox import Case, InputError, ToolError, World, run

NOON, ID = datetime(2026, 1, 2, 12), str(UUID(int=3))


class Cents(sa.TypeDecorator):
    impl, cache_ok = sa.Integer, True

    def load_dialect_impl(self, dialect):
        return sa.Numeric(4, 2) if dialect.name == "postgresql" else sa.Integer()

    def process_bind_param(self, value, dialect):
        return value if dialect.name == "postgresql" else int(value * 100)

    def process_result_value(self, value, dialect):
        return value if dialect.name == "postgresql" else Decimal(value) / 100


class Reversed(sa.TypeDecorator):
    impl, cache_ok = sa.String, True

    def process_bind_param(self, value, dialect):
        return value[::-1]

    def process_result_value(self, value, dialect):
        return value[::-1]


class Level(StrEnum):
    LOW = "low"


def values_of(enum):
    return [one.value for one in enum]


def varied(own, there):
    return own.with_variant(there, "postgresql")


def table(kind):
    columns = sa.Column("id", sa.Integer, primary_key=True), sa.Column("a", kind, unique=True)
    made = sa.Table("t", sa.MetaData(), *columns)
    citext = sa.DDL("CREATE EXTENSION citext").execute_if(dialect="postgresql")
    sa.event.listen(made, "before_create", citext)
    sa.event.listen(made, "before_create", sa.DDL("SELECT 1").execute_if(dialect="sqlite"))
    return made


def stored(kind, values, database="sqlite", tables=None):
    """What a tool reads back in order, as text, or else the error."""
    t = table(kind)

    def store(db: Session):
        for value in values:
            db.execute(t.insert().values(a=value))
        return [str(value) for value in db.scalars(sa.select(t.c.a).order_by(t.c.a))]

    def agent(task, tools):
        with suppress(ToolError):
            tools.store()

    case = Case(id="c", task="t", expect={"unchanged": True})
    trial = run(World("w", tables or t.metadata, [store], database=database), case, agent)
    if trial.verdict == "errored":
        return trial.findings[0].message
    call = trial.outcome.calls[0]
    return call.error.code if call.error else call.result


@pytest.mark.parametrize(
    ("kind", "values", "left"),
    [
        (varied(sa.String(), sa.VARCHAR(3)), ["abc"], ["abc"]),
        (varied(sa.String(), sa.VARCHAR(3)), ["abcd"], "invalid_value"),
        (varied(sa.String(3), sa.Text()), ["abcd"], ["abcd"]),
        (varied(sa.String(3), pg.INET()), ["10.0.0.1"], ["10.0.0.1"]),
        (varied(sa.String(), pg.INET()), ["10.0.0.1/8", None], ["10.0.0.1/8", "None"]),
        (varied(sa.String(), pg.INET()), ["2001:db8::1"], ["2001:db8::1"]),
        (varied(sa.String(), pg.INET()), ["10.0.0.256"], "invalid_value"),
        (varied(sa.String(), pg.INET()), ["10.0.0/32"], "invalid_value"),
        (varied(sa.String(), pg.INET()), ["fe80::1%eth0"], "invalid_value"),
        (pg.INET().with_variant(sa.String(), "sqlite"), ["localhost"], "invalid_value"),
        (varied(AutoString(), pg.INET()), [""], "invalid_value"),
        (varied(Reversed(), pg.INET()), ["10.0.0.1/8"], ["10.0.0.1/8"]),
        (varied(sa.String(), pg.CIDR()), ["10.0.0.0/8"], ["10.0.0.0/8"]),
        (varied(sa.String(), pg.CIDR()), ["10.0.0.1/8"], "invalid_value"),
        (varied(sa.String(), pg.MACADDR()), ["08:00:2b:01:02:03"], ["08:00:2b:01:02:03"]),
        (varied(sa.String(), pg.MACADDR()), ["08:00:2b"], "invalid_value"),
        (varied(sa.Integer(), sa.SmallInteger()), [2**15], "out_of_range"),
        (varied(sa.Numeric(), sa.Numeric(4, 2)), [Decimal("1.005")], ["1.01"]),
        (varied(sa.Numeric(), sa.Numeric(4, 2)), [100], "out_of_range"),
        (varied(sa.Numeric(4, 2), sa.Numeric(9, 3)), [Decimal("100.005")], ["100.005"]),
        (varied(sa.Float(), sa.Numeric(4, 2)), [1.499], ["1.50"]),
        (varied(sa.Numeric(4, 2), sa.Float()), [1.499], ["1.499"]),
        (varied(sa.Float(), sa.Numeric(4, 2)), [1.15 * 0.1], ["0.12"]),
        (Cents(), [Decimal("99.99")], ["99.99"]),
        (varied(sa.String(), pg.ENUM("lo", "hi", name="e")), ["hi", "lo"], ["lo", "hi"]),
        (varied(sa.String(), pg.ENUM("lo", "hi", name="e")), ["mid"], "invalid_value"),
        (varied(sa.Enum("lo", "hi"), sa.Text()), ["lo", "hi"], ["hi", "lo"]),
        (varied(sa.String(), sa.Uuid(as_uuid=False)), [ID], [ID]),
        (varied(sa.String(), sa.Uuid(as_uuid=False)), ["nope"], "invalid_value"),
        (varied(sa.String(), sa.String(collation="C")), ["a", "B"], ["B", "a"]),
        (varied(sa.String(), pg.CITEXT()), ["B", "a"], ["a", "B"]),
        (varied(sa.String(), pg.CITEXT()), ["a", "A"], "constraint"),
        (varied(sa.DateTime(), pg.TIMESTAMP(timezone=True)), [NOON], [f"{NOON}+00:00"]),
        (varied(sa.DateTime(), pg.TIMESTAMP(precision=0)), [NOON], [f"{NOON}"]),
        (pg.TIMESTAMP(precision=1), [NOON.replace(microsecond=550_000)], [f"{NOON}.600000"]),
        (pg.TIMESTAMP(precision=0), [NOON - timedelta(microseconds=1)], [f"{NOON}"]),
        (varied(sa.Enum(Level), pg.ENUM(Level, values_callable=values_of)), [Level.LOW], ["low"]),
    ],
)
def test_a_column_follows_its_variant(kind, values, left, database):
    assert stored(kind, values, database) == left


@pytest.mark.parametrize(
    ("item", "value"),
    [
        (sa.String(3), ["abc", None]),
        (sa.String(), []),
        (sa.String(), None),
        (sa.Integer(), [[1, 2], [3, 4]]),
        (sa.Float(), [1.5]),
        (sa.Boolean(), [True]),
        (sa.Uuid(as_uuid=False), [ID]),
        (sa.Enum("lo", "hi", name="e"), ["hi"]),
        (pg.JSONB(), [{"a": 1}]),
    ],
)
def test_json_holds_what_its_array_variant_would(item, value, database):
    assert stored(varied(sa.JSON(), pg.ARRAY(item)), [value], database) == [str(value)]


@pytest.mark.parametrize(
    ("item", "value"),
    [
        (sa.String(), "abc"),
        (sa.String(), {"a": 1}),
        (sa.String(), 5),
        (sa.String(), [1]),
        (sa.String(3), ["abcd"]),
        (sa.Integer(), ["x"]),
        (sa.Integer(), [1.5]),
        (sa.Integer(), [[1], [2, 3]]),
        (sa.Enum(Level), ["mid"]),
        (sa.Uuid(as_uuid=False), ["nope"]),
    ],
)
def test_json_that_its_array_variant_would_change_or_refuse_errors_the_trial(item, value):
    for kind in varied(sa.JSON(), pg.ARRAY(item)), pg.ARRAY(item).with_variant(sa.JSON(), "sqlite"):
        assert "in t.a, which is not an array of that column's type" in stored(kind, [value])


def spellings(kind, chance):
    def numbers(choices, count, separator):
        return separator.join(chance.choices(choices.split(), k=count))

    if kind == "MACADDR":
        pairs = numbers("00 08 2B ff", 6, "")
        grouped = [pairs, f"{pairs[:6]}:{pairs[6:]}", f"{pairs[:4]}.{pairs[4:8]}.{pairs[8:]}"]
        return chance.choice([*grouped, numbers("0 08 2B ff", 6, chance.choice(":-"))])
    four = numbers("0 0 0 1 010 9 128 192 224 240", chance.choice([1, 2, 3, 4, 4, 4]), ".")
    six = f"{numbers('0 2001 DB8 00a', 3, ':')}::{numbers('0 0 1', 2, ':')}"
    both = chance.choice(["::", "::FFFF:"]) + numbers("0 1 192", 4, ".")
    masks = ["", "", "/8", "/16", "/24", "/32", "/64", "/128"]
    return chance.choice([four, four, six, both]) + chance.choice(masks)


@pytest.mark.parametrize("kind", ["INET", "CIDR", "MACADDR"])
def test_addresses_are_spelt_compared_and_sorted_as_on_a_server(kind, programs):
    chance, t = random.Random(kind), table(varied(sa.String(), getattr(pg, kind)()))
    texts = [spellings(kind, chance) for _ in range(150)]

    def store(db: Session):
        for text in texts:
            with suppress(sa.exc.DBAPIError), db.begin_nested():
                db.execute(t.insert().values(id=texts.index(text), a=text))
        ids = db.scalars(sa.select(t.c.id).order_by(t.c.a)).all()
        asked = [] if kind == "CIDR" else ids  # a server would read its text as an INET
        return ids, all(db.scalar(sa.select(t.c.id).where(t.c.a == texts[n])) == n for n in asked)

    def left(database):
        world = World("w", t.metadata, [store], database=database)
        case = Case(id="c", task="t", expect={"unchanged": True})
        (call,) = run(world, case, lambda task, tools: tools.store()).outcome.calls
        assert not call.error
        return call.result, {one.after["id"]: str(one.after["a"]) for one in call.changes}

    (ids, found), rows = left("sqlite")
    assert len(rows) > 20 and found
    assert ([ids, found], rows) == left("postgresql")


def test_a_starting_address_is_spelt_as_on_a_server(database):
    t = table(varied(sa.String(), pg.INET()))

    def read(db: Session):
        return str(db.scalar(sa.select(t.c.a)))

    rows = {"t": [{"id": 1, "a": "2001:DB8:0::1/128"}]}
    world = World("w", t.metadata, [read], fixtures=rows, database=database)
    case = Case(id="c", task="t", expect={"unchanged": True})
    (call,) = run(world, case, lambda task, tools: tools.read()).outcome.calls
    assert call.result == "2001:db8::1"


def test_items_that_a_server_only_spells_otherwise_are_taken(database):
    for item, value in (sa.Enum(Level), [Level.LOW]), (sa.String(), {}), (sa.Float(), [1]):
        assert isinstance(stored(varied(sa.JSON(), pg.ARRAY(item)), [value], database), list)


def test_a_variant_that_sqlite_cannot_follow_is_refused():
    assert "order of this text" in stored(varied(sa.Text(), sa.Text(collation="en_US")), "aB")
    with pytest.raises(InputError, match="a domain with a constraint in a"):
        stored(varied(sa.Integer(), pg.DOMAIN("d", sa.Integer, check="VALUE > 0")), [])


@pytest.mark.parametrize(
    "kind", [varied(sa.Float(), sa.Numeric()), sa.Numeric().with_variant(sa.Float(), "sqlite")]
)
def test_a_float_keeps_15_digits_in_a_decimal_variant(kind, database):
    read = stored(kind, [0.1 + 0.2, 1 / 3], database)
    assert list(map(Decimal, read)) == [Decimal("0.3"), Decimal("0.333333333333333")]
    assert stored(kind, [0.1 + 0.2, 0.3], database) == "constraint"
    assert "more than 15 digits" in stored(kind, [Decimal(1) / 3])


def test_a_starting_float_keeps_15_digits_in_a_decimal_variant(database):
    t = table(varied(sa.Float(), sa.Numeric()))

    def find(db: Session):
        return db.scalar(sa.text("SELECT id FROM t WHERE a = 0.3"))

    rows = {"t": [{"id": 1, "a": 0.1 + 0.2}]}
    world = World("w", t.metadata, [find], fixtures=rows, database=database)
    case = Case(id="c", task="t", expect={"unchanged": True})
    assert run(world, case, lambda task, tools: tools.find()).outcome.calls[0].result == 1


def test_an_async_tool_reads_the_variant_too(database):
    t = table(varied(sa.Numeric(), sa.Numeric(4, 2)))

    async def read(db: AsyncSession):
        return str(await db.scalar(sa.select(t.c.a)))

    case = Case(id="c", task="t", given={"t": [{"id": 1, "a": "1.5"}]}, expect={"unchanged": True})
    world = World("w", t.metadata, [read], database=database)
    assert run(world, case, lambda task, tools: tools.read()).outcome.calls[0].result == "1.50"


def test_a_sqlite_file_ignores_the_variant(tmp_path):
    with closing(sqlite3.connect(tmp_path / "s.db")) as file:
        file.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, a DATETIME)")
    zoned = varied(sa.DateTime(), pg.TIMESTAMP(timezone=True))
    assert stored(zoned, [NOON], tables=tmp_path / "s.db") == [f"{NOON}"]
