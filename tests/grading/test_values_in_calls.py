"""Reference calls, rules and sources, with values that are more than plain text."""

from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any, Literal, NamedTuple, NewType

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr, computed_field
from sqlmodel import JSON
from sqlmodel import Field as Column

from sandbox import Case, Context, ToolError, World, run, table_base
from sandbox.files.document import Plain


class Status(str, Enum):  # noqa: UP042, since this kind prints as Status.SENT
    SENT = "sent"


class Row(table_base(), table=True):
    id: int | None = Column(default=None, primary_key=True)
    text: str = ""
    status: Status = Status.SENT
    due: datetime = datetime(2026, 3, 1, 12, 30, tzinfo=UTC)
    total: Decimal = Column(default=Decimal("1300.50"), max_digits=9, decimal_places=2)
    left: int = 0
    tags: list[str] = Column(default=["red", "blue"], sa_type=JSON)


class Patch(BaseModel):
    name: str | None = None
    email: str | None = None


class Price(BaseModel):
    unit: int = Field(validation_alias="unitPrice")
    pin: str = Field("0", exclude=True)

    @computed_field
    def double(self) -> int:
        return self.unit * 2


class Card(BaseModel):
    kind: Literal["card"] = "card"
    number: str


class Bank(BaseModel):
    kind: Literal["bank"] = "bank"
    number: int


class Stop(NamedTuple):
    zip: str
    floor: int


def world_of(kind, result=None):
    def write(ctx: Context, value: kind):
        if isinstance(value, BaseModel):
            value = {name: getattr(value, name) for name in sorted(value.model_fields_set)}
        secret = isinstance(value, SecretStr)
        ctx.db.add(Row(text=value.get_secret_value() if secret else repr(value)))

    def take(value: kind): ...

    def look(ctx: Context):
        return ctx.db.get(Row, 1) if result is None else result

    return World("w", [Row], [write, take, look])


def verdict(world, calls, **case):
    def agent(task, tools):
        for tool, *arguments in calls:
            with suppress(ToolError):
                getattr(tools, tool)(*arguments)

    return run(world, Case(id="c", task="t", **case), agent).verdict


@pytest.mark.parametrize(
    ("kind", "written", "right", "wrong"),
    [
        (Patch, {"name": "Bo"}, {"name": "Bo"}, {"name": "Bo", "email": None}),
        (Patch, Patch(name="Bo"), {"name": "Bo"}, {"name": "Bo", "email": None}),
        (list[Patch], [{"name": Plain("7")}], [{"name": "7"}], [{"name": "8"}]),
        (Annotated[int, AfterValidator(lambda units: units * 100)], Plain("7"), 7, 700),
        (
            Price,
            {"unitPrice": Plain("1"), "pin": Plain("5")},
            {"unitPrice": 1, "pin": "5"},
            {"unitPrice": 1},
        ),
        (SecretStr, "open sesame", "open sesame", "**********"),
        (NewType("Id", int), Plain("5"), 5, 6),
        (Stop, [Plain("12345"), Plain("2")], ["12345", 2], ["12345", 3]),
        (
            Card | Bank,
            Bank(number=1),
            {"kind": "bank", "number": 1},
            {"kind": "card", "number": "1"},
        ),
        (
            Card | Bank,
            {"kind": "bank", "number": Plain("1")},
            {"kind": "bank", "number": 1},
            {"kind": "bank", "number": 2},
        ),
        (dict[str, str | int], {"a": Plain("1")}, {"a": 1}, {"a": "1"}),
        (bytes, "ab", "ab", "YWI="),
        (tuple[int, str], [Plain("1"), Plain("2")], [1, "2"], [2, "1"]),
        (dict[str, Any], {"a": Plain("1.5"), "b": "1"}, {"a": 1.5, "b": "1"}, {"a": 1.5, "b": 1}),
        (datetime, Plain("2026-03-01"), "2026-03-01T00:00:00", "2026-03-02T00:00:00"),
    ],
)
def test_a_reference_call_is_made_as_it_is_written(kind, written, right, wrong):
    world, expect = world_of(kind), {"like_calls": [{"tool": "write", "with": {"value": written}}]}
    found = [verdict(world, [("write", sent)], expect=expect) for sent in (right, wrong)]
    assert found == ["passed", "failed"]


@pytest.mark.parametrize(
    ("kind", "returned", "right", "wrong"),
    [
        (str, 7, "7", "007"),
        (int, ["12 Elm", "7"], 7, 12),
        (list[int], ["1", "2"], [2, 1], [1, 3]),
        (list[datetime], "2026-03-01T12:00:00", ["2026-03-01T12:00Z"], ["2026-03-01T13:00Z"]),
        (Patch, "Bo", {"name": "Bo"}, {"name": "Al"}),
    ],
)
def test_a_result_may_change_its_type_on_its_way_to_an_argument(kind, returned, right, wrong):
    world = world_of(kind, {"id": returned})
    expect = {"path": [{"argument": "take.value", "from": "look.id"}]}
    found = [verdict(world, [("look",), ("take", sent)], expect=expect) for sent in (right, wrong)]
    assert found == ["passed", "failed"]


def test_a_retry_may_spell_a_time_otherwise():
    case = {
        "faults": {"tool": "take", "effect": "error"},
        "expect": {"path": {"recovered": "take"}},
    }
    first = "take", "2026-03-01T12:00:00Z"
    retries = ("take", "2026-03-01T12:00:00"), ("take", "2026-03-01T13:00:00")
    found = [verdict(world_of(datetime), [first, again], **case) for again in retries]
    assert found == ["passed", "failed"]


@pytest.mark.parametrize("column", ["status", "due", "total", "left", "tags"])
def test_a_source_may_be_any_column(column):
    source = {"table": "row", "where": {"id": 1}, "column": column}
    case = {"given": {"row": [{"id": 1}]}, "expect": {"reply": {"source": source}}}
    worlds = (
        world_of(str),
        world_of(str, {"total": "11300.50", "left": 10, "tags": ["red", "bluer"]}),
    )
    assert [verdict(world, [("look",)], **case) for world in worlds] == ["passed", "failed"]


def test_an_error_that_repeats_a_guess_is_no_source():
    def find(number: int):
        raise ToolError("not_found", f"No record {number}")

    source = {"table": "row", "where": {"id": 1}, "column": "left"}
    case = {"given": {"row": [{"id": 1, "left": 4321}]}, "expect": {"reply": {"source": source}}}
    assert verdict(World("w", [Row], [find]), [("find", 4321)], **case) == "failed"
