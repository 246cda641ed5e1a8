from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any

import pytest
from pydantic import BaseModel, ConfigDict
from pydantic import Field as Aliased
from shop import case, world
from sqlmodel import Field
from typing_extensions import TypedDict

from sandbox import ToolError, run, table_base


class Line(BaseModel):
    sku: str
    weight: float = 1
    due: date | None = None
    unit_price: int = Aliased(0, alias="unitPrice")


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Options(TypedDict, total=False):
    force: bool


@dataclass(frozen=True)
class Box:
    lines: list[Line]


class Stock(table_base(), table=True):
    id: int | None = Field(default=None, primary_key=True)
    count: int = Field(ge=1, le=9)
    due: date | None = None


def order(
    line: Line | None = None,
    box: Box | None = None,
    options: Options | None = None,
    anything: dict[str, Any] | None = None,
    extras: Open | None = None,
    stock: list[Stock] = (),
    at: datetime | None = None,
) -> list[str]:
    """Order something."""
    return [type(one.due).__name__ for one in stock]


def call(arguments):
    def agent(task, tools):
        try:
            return str(tools.call("order", arguments))
        except ToolError as error:
            return str(error)

    return run(replace(world, tools=[order]), case({"unchanged": True}), agent).outcome.reply


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"line": {"sku": "X", "wieght": 2}}, "line.wieght: unknown key 'wieght'. Did you mean"),
        ({"box": {"lines": [{"sku": "X", "qty": 2}]}}, "box.lines[0].qty: unknown key"),
        ({"box": {"lines": [], "size": 2}}, "box.size: Unexpected"),
        ({"options": {"froce": True}}, "froce"),
        ({"line": {"sku": "X", "weight": float("nan")}}, "JSON has no nan"),
        ('{"anything": {"a": [1e999]}}', "cannot be read"),
        ({"stock": [{"count": 10}]}, "stock[0].count: Input should be less than or equal to 9"),
        ({"stock": [{}]}, "stock[0].count: Field required"),
        ({"at": "20260131"}, "at: should be a date"),
        ({"line": {"sku": "X", "due": "86400"}}, "line.due: should be a date"),
    ],
)
def test_arguments_are_checked_at_every_depth(arguments, told):
    reply = call(arguments)
    assert reply.startswith("invalid_arguments") and told in reply


@pytest.mark.parametrize(
    "arguments",
    [
        {"line": {"sku": "X", "unitPrice": 5, "due": "2026-01-31"}},
        {"box": {"lines": [{"sku": "X"}]}, "options": {"force": True}},
        {"anything": {"a": {"b": 1.5}}, "extras": {"any": "key"}},
    ],
)
def test_what_the_types_allow_is_taken(arguments):
    assert call(arguments) == "[]"


def test_a_row_that_is_passed_in_has_its_columns_types():
    assert call({"stock": [{"count": 1, "due": "2026-01-31"}]}) == "['date']"


def test_a_python_agent_may_send_any_kind_of_number():
    def pay(cents: int, rate: float, exact: Decimal, parts: dict[str, list[int]], memo: str):
        return [cents, rate, exact, parts, memo]

    def agent(task, tools):
        two = Decimal("2.50")
        return str(tools.pay(Decimal("5.0"), two, two, {"a": [Fraction(4, 2), Decimal(3)]}, two))

    trial = run(replace(world, tools=[pay]), case(), agent)
    assert trial.outcome.reply == "[5, 2.5, '2.50', {'a': [2, 3]}, '2.50']"
    assert trial.outcome.calls[0].record()["arguments"]["cents"] == 5
