"""A JSON value that is changed in place is saved, or errors the trial."""

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.mutable import MutableDict
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from sqlalchemy.orm.attributes import flag_modified

from sandbox import Case, World, run


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    note: Mapped[str] = mapped_column(default="")
    tags: Mapped[list] = mapped_column(sa.JSON, default=list)
    extra: Mapped[dict] = mapped_column(MutableDict.as_mutable(sa.JSON), default=dict)


def play(code):
    def tool(db: Session):
        names = {"db": db, "Order": Order, "sa": sa, "flag_modified": flag_modified}
        exec(f"o = db.get(Order, 1); {code}", names)

    given = [Order(id=1, extra={"deep": []})]
    case = Case(id="c", task="t", given=given, expect={"unchanged": True})
    return run(World("w", Base, [tool]), case, lambda task, tools: tools.tool())


@pytest.mark.parametrize(
    "code",
    [
        "o.tags.append(1)",
        "o.tags.append(1); del o",
        "o.tags.append(1); o.tags = list(o.tags)",
        "o.tags.append(1); o.note = 'x'; db.commit()",
        "db.commit(); o.tags.append(1)",
        "o.tags = [1]; db.flush(); o.tags.append(2)",
        "o.extra['deep'].append(1)",
        "new = Order(tags=[]); db.add(new); db.flush(); new.tags.append(1)",
        "other = type(db)(db.get_bind()); other.get(Order, 1).tags.append(1); other.commit()",
    ],
)
def test_a_change_that_is_lost_is_the_worlds_bug(code):
    trial = play(code)
    assert trial.verdict == "errored"
    assert trial.findings[0].owner == "world" and "flag_modified" in trial.findings[0].message


@pytest.mark.parametrize(
    "code",
    [
        "o.tags = [*o.tags, 1]",
        "o.tags.append(1); flag_modified(o, 'tags')",
        "o.tags.append(1); db.execute(sa.update(Order).values(tags=o.tags))",
        "o.tags.append(1); db.delete(o)",
        "o.extra['new'] = 1",
        "new = Order(tags=[]); db.add(new); new.tags.append(1)",
    ],
)
def test_a_change_that_is_saved_is_graded(code):
    assert play(code).verdict == "failed"


@pytest.mark.parametrize(
    "code", ["o.tags.append(1); db.rollback()", "o.tags.append(1); o.tags.pop()"]
)
def test_a_change_that_the_tool_takes_back_is_none(code):
    assert play(code).verdict == "passed"
