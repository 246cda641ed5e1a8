"""A case's `given` can change a row that every case starts with."""

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import Session

from sandbox import Case, InputError, World, run

ACCOUNT = sa.Table(
    "account",
    sa.MetaData(),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("cents", sa.Integer, sa.CheckConstraint("cents >= 0"), default=0),
    sa.Column("parent", sa.ForeignKey("account.id")),
)


def read(db: Session):
    return db.execute(sa.select(ACCOUNT.c.name, ACCOUNT.c.cents).filter_by(id="a")).one()


@pytest.fixture
def seen(database):
    rows = {"account": [{"id": "a", "name": "Al", "cents": 5}]}
    world = World("w", ACCOUNT, [read], fixtures=rows, database=database)

    def seen(*given):
        case = Case(id="c", task="t", given={"account": given}, expect={"unchanged": True})
        outcome = run(world, case, lambda task, tools: str(tools.read())).outcome
        assert outcome.changes == []
        assert outcome.before.get("account", "a").cents == outcome.calls[0].result["cents"]
        return tuple(outcome.calls[0].result.values())

    return seen


def test_only_the_named_columns_change_and_only_in_that_case(seen):
    many = [{"id": str(n), "name": ""} for n in range(300)]
    assert seen({"id": "a", "cents": 9}) == ("Al", 9)
    assert seen({"id": "a", "name": "Bo", "parent": "7"}, *many) == ("Bo", 5)
    assert seen({"id": "a"}) == seen() == ("Al", 5)


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ([{"id": "a", "cents": -1}], "(?i)check"),
        ([{"id": "a", "parent": "nobody"}], "no account"),
        ([{"id": "a", "cents": 1}, {"id": "a", "cents": 2}], r"account\[1\]: an earlier row"),
        ([{"id": "misspelt", "cents": 1}], "lacks 'name'"),
    ],
)
def test_a_bad_override_is_refused(seen, given, why):
    with pytest.raises(InputError, match=why):
        seen(*given)
