"""The session that tools get must be indistinguishable from SQLModel's own."""

import enum
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event, func
from sqlmodel import JSON, Field, Relationship, Session, col, create_engine, select

from sandbox import Case, ToolError, World, run, table_base

Table = table_base()


class Colour(enum.Enum):
    RED = "r"
    BLUE = "b"


class Box(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    label: str = Field(unique=True)
    size: int | None = 1
    colour: Colour = Colour.RED
    packed: date | None = None
    extra: dict | None = Field(default=None, sa_type=JSON)


class Tag(Table, table=True):
    name: str = Field(primary_key=True)
    count: int = 0


class Shelf(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    slots: list["Slot"] = Relationship(back_populates="shelf")


class Slot(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    shelf_id: int = Field(foreign_key="shelf.id")
    shelf: Shelf = Relationship(back_populates="slots")


class Stamped(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    by: str = ""


@event.listens_for(Stamped, "before_insert")
def stamp(mapper, connection, target):
    target.by = "the listener"


def in_savepoint(db, n):
    with db.begin_nested() as nested:
        db.add(Box(label=f"b{n}"))
        db.flush()
        if n % 2:
            nested.rollback()


def assign(name, value):
    return lambda db, n: (box := db.get(Box, n)) and setattr(box, name, value(n))


STEPS = {
    "add": lambda db, n: db.add(Box(label=f"b{n}", size=n, colour=Colour.BLUE, extra={"n": n})),
    "add two": lambda db, n: db.add_all([Box(label=f"x{n}"), Box(label=f"b{n}")]),
    "add with id": lambda db, n: db.add(Box(id=n, label=f"i{n}", packed=date(2026, 1, n))),
    "add null": lambda db, n: db.add(Box(label=f"n{n}", size=None)),
    "add tag": lambda db, n: db.add(Tag(name=f"t{n}")),
    "add related": lambda db, n: db.add(Slot(shelf=Shelf())),
    "add stamped": lambda db, n: db.add(Stamped()),
    "get": lambda db, n: db.get(Box, n),
    "get by text": lambda db, n: db.get(Box, str(n)),
    "get tag": lambda db, n: db.get(Tag, f"t{n}"),
    "identity": lambda db, n: db.get(Box, n) is db.exec(select(Box).where(Box.id == n)).first(),
    "resize": assign("size", lambda n: n + 1),
    "same size": assign("size", lambda n: n),
    "increment": assign("size", lambda n: Box.size + n),
    "relabel": assign("label", lambda n: "b1"),
    "rekey": assign("id", lambda n: n + 1),
    "rewrite json": assign("extra", lambda n: {"m": [n]}),
    "bad date": assign("packed", lambda n: "soon"),
    "delete": lambda db, n: (box := db.get(Box, n)) and db.delete(box),
    "where": lambda db, n: db.exec(select(Box).where(Box.size >= n)).all(),
    "enum": lambda db, n: list(db.exec(select(Box).where(Box.colour == list(Colour)[n % 2]))),
    "page": lambda db, n: db.exec(select(Box).order_by(col(Box.label).desc()).limit(n)).all(),
    "among": lambda db, n: db.exec(select(Box).where(col(Box.id).in_(range(n)))).all(),
    "like": lambda db, n: (
        db.exec(select(Box).where(col(Box.label).contains(str(n)))).unique().all()
    ),
    "one": lambda db, n: db.exec(select(Box).filter_by(size=n)).one(),
    "count": lambda db, n: db.exec(select(func.count()).select_from(Box)).one(),
    "column": lambda db, n: db.exec(select(Box.label).where(Box.id <= n)).all(),
    "refresh": lambda db, n: (box := db.get(Box, n)) and db.refresh(box),
    "expire": lambda db, n: db.expire_all(),
    "flush": lambda db, n: db.flush(),
    "savepoint": in_savepoint,
    "rollback": lambda db, n: db.rollback(),
}


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, Table):
        return {name: repr(getattr(value, name)) for name in type(value).model_fields}
    return value


def play(db, steps):
    seen, kept = [], []
    for name, n in [*steps, ("flush", 0)]:
        try:
            kept.append(STEPS[name](db, n))
            kept.extend(db)  # the garbage collector must not decide what the session remembers
            seen.append(plain(kept[-len(list(db)) - 1]))
        except Exception as error:
            seen.append(type(error).__name__)
            db.rollback()
    return [*seen, *(plain(db.exec(select(table)).all()) for table in TABLES)]


def start():
    return [Box(id=1, label="b1", size=1), Box(id=2, label="two", size=2), Tag(name="t1")]


def with_stock_session(steps):
    engine = create_engine("sqlite://", connect_args={"isolation_level": None})
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    Table.metadata.create_all(engine)
    with Session(engine) as db:
        db.add_all(start())
        db.commit()
    with Session(engine) as db:
        return play(db, steps)


def perform(ctx, steps: list[tuple[str, int]]) -> None:
    raise ToolError("seen", repr(play(ctx.db, steps)))


TABLES = [Box, Tag, Shelf, Slot, Stamped]
world = World("store", TABLES, [perform])
case = Case(id="any", task="Any.", given=start(), expect={"unchanged": True})


@pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")
@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.tuples(st.sampled_from(list(STEPS)), st.integers(1, 4)), min_size=3, max_size=12)
)
def test_any_series_of_steps_gives_what_the_stock_session_gives(steps):
    trial = run(world, case, lambda task, tools: tools.perform(steps=steps))
    assert trial.outcome.calls[0].error.message == repr(with_stock_session(steps))
