"""Columns whose type is a decorator, with or without a `Mapped[...]` that says what it gives."""

import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from ipaddress import ip_address
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from sandbox import Case, InputError, World, run
from sandbox.files.document import Plain


class Currency:
    def __init__(self, code):
        self.code = getattr(code, "code", code)


@dataclass
class Money:
    cents: int


def decorator(stored_as, write, read):
    class Own(sa.TypeDecorator):
        impl, cache_ok = stored_as, True

        def process_bind_param(self, value, dialect):
            return None if value is None else write(value)

        def process_result_value(self, value, dialect):
            return None if value is None else read(value)

    return Own


CURRENCY = decorator(sa.String, lambda one: Currency(one).code, Currency)
ZONE = decorator(sa.String, str, ZoneInfo)
MONEY = decorator(sa.Integer, lambda one: one.cents, Money)
YES_NO = decorator(sa.String, lambda one: "Y" if one else "N", lambda one: one == "Y")
CENTS = decorator(sa.Integer, lambda one: int(one * 100), lambda one: Decimal(one) / 100)
JSON_TEXT = decorator(sa.Text, json.dumps, json.loads)


def world_of(kind, hint, right, wrong, database="sqlite"):
    class Base(DeclarativeBase):
        pass

    class Row(Base):
        __tablename__ = "t"
        __annotations__ = {"a": Mapped[hint]} if hint else {}
        id = mapped_column(sa.Integer, primary_key=True)
        a = mapped_column(kind)

    def put(db: Session, is_right: bool):
        row = db.merge(Row(id=1, a=right if is_right else wrong))
        db.flush()
        db.refresh(row)
        return row

    return World("w", Base, [put], database=database)


def verdicts(world, expect, given=None):
    case = Case(id="c", task="t", expect=expect, given=given or {})
    agents = (lambda task, tools, one=one: tools.put(is_right=one) for one in (True, False))
    return [run(world, case, agent).verdict for agent in agents]


@pytest.mark.parametrize(
    ("kind", "hint", "right", "wrong", "written", "other"),
    [
        (CURRENCY, None, Currency("USD"), Currency("EUR"), "USD", "EUR"),
        (CURRENCY, Currency, Currency("USD"), Currency("EUR"), Currency("USD"), "EUR"),
        (ZONE, ZoneInfo, "Asia/Tokyo", "UTC", "Asia/Tokyo", "UTC"),
        (MONEY, None, Money(5), Money(6), 5, 6),
        (MONEY, Money, Money(5), Money(6), {"cents": 5}, {"cents": 6}),
        (decorator(sa.String, str, ip_address), None, "::1", "::2", "::1", "::2"),
        (YES_NO, None, False, True, Plain("false"), True),
        (CENTS, None, Decimal("0.29"), Decimal("0.28"), Plain("0.29"), 0.28),
        (JSON_TEXT, None, {"n": [1]}, {"n": [2]}, {"n": [Plain("1")]}, {"n": [2]}),
    ],
)
def test_a_case_can_name_forbid_and_give_a_value(
    kind, hint, right, wrong, written, other, database
):
    world = world_of(kind, hint, right, wrong, database)
    for expect, given in [
        ({"added": {"t": [{"a": written}]}}, None),
        ({"added": {"t": [{"a": {"not": other}}]}}, None),
        ({"updated": {"t": [{"id": 1, "a": written}]}}, {"t": [{"id": 1, "a": other}]}),
        ({"like_calls": [{"tool": "put", "with": {"is_right": True}}]}, None),
    ]:
        assert verdicts(world, expect, given) == ["passed", "failed"], expect


def test_a_check_finds_a_row_by_what_is_stored(database):
    world = world_of(MONEY, None, Money(5), Money(6), database)
    case = Case(id="c", task="t", given={"t": [{"id": 1, "a": 6}]}, expect={"unchanged": True})
    outcome = run(world, case, lambda task, tools: tools.put(is_right=True)).outcome
    rows = outcome.before.rows("t", a=6) + outcome.after.rows("t", a=5)
    assert [row.a for row in rows] == [Money(6), Money(5)]


def test_a_value_that_the_type_would_not_give_back_is_refused():
    days = decorator(sa.Integer, date.toordinal, date.fromordinal)
    world = world_of(days, None, date(2026, 1, 1), date(2026, 1, 2))
    assert verdicts(world, {"added": {"t": [{"a": date(2026, 1, 1)}]}}) == ["passed", "failed"]
    with pytest.raises(InputError, match="should be a valid integer"):
        verdicts(world, {"added": {"t": [{"a": "soon"}]}})
    with pytest.raises(InputError, match="should be a valid boolean"):
        verdicts(world_of(YES_NO, None, True, False), {"added": {"t": [{"a": "maybe"}]}})
