"""Python takes True for 1. JSON, and whatever reads it, does not."""

from typing import Any

import pytest
from sqlalchemy import Integer, update
from sqlmodel import JSON, Field

from sandbox import Case, Context, World, run, table_base

pytestmark = pytest.mark.usefixtures("fresh_imports")

Table = table_base()


class Setting(Table, table=True):
    name: str = Field(primary_key=True)
    value: Any = Field(sa_type=JSON)
    locked: bool = Field(default=False, sa_type=Integer)


def put(ctx: Context, value: Any, locked: bool = False) -> None:
    ctx.db.exec(update(Setting).values(value=value, locked=locked))


WORLDS = {name: World("s", [Setting], [put], database=name) for name in ("sqlite", "postgresql")}
PAIRS = [(True, 1), (0, False), ({"on": [True]}, {"on": [1]}), ({"n": 0}, {"n": False})]


@pytest.fixture
def verdict(database):
    def find(start, expect, value, **more):
        case = Case(id="c", task="Go.", given=[Setting(name="a", value=start)], expect=expect)
        return run(WORLDS[database], case, lambda _, tools: tools.put(value=value, **more)).verdict

    return find


def updated(value, **more):
    return {"updated": {"setting": [{"name": "a", "value": value, **more}]}}


@pytest.mark.parametrize(("right", "wrong"), PAIRS)
def test_a_number_does_not_pass_for_a_truth_value(verdict, right, wrong):
    like = {"like_calls": [{"tool": "put", "with": {"value": right}}]}
    for expect in like, *map(updated, [right, {"equals": right}, {"one_of": [right]}]):
        assert [verdict("", expect, value) for value in (right, wrong)] == ["passed", "failed"]


@pytest.mark.parametrize(("start", "other"), PAIRS)
def test_one_in_place_of_the_other_is_a_change(verdict, start, other):
    assert verdict(start, {"unchanged": True}, start) == "passed"
    assert verdict(start, {"unchanged": True}, other) == "failed"
    assert verdict(start, updated(other), other) == "passed"


def test_what_only_differs_in_spelling_is_equal(verdict):
    assert verdict("", updated({"a": 1, "b": 2}), {"b": 2.0, "a": 1}) == "passed"
    assert verdict("", updated("x", locked=True), "x", locked=True) == "passed"
