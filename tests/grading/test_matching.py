"""One matcher for rows, arguments, rules and replies."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import permutations
from typing import Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, SecretStr, field_validator
from sqlmodel import JSON, Field

from sandbox import Case, Context, InputError, ToolError, World, run, table_base
from sandbox.files.document import Plain


class Line(BaseModel):
    sku: str
    qty: int = 1
    price: Decimal | None = None


class Span(BaseModel):
    min: int
    max: int


class Coupon(BaseModel):
    code: str
    note: str

    @field_validator("code")
    @classmethod
    def shout(cls, code):
        return code.upper()


class Thing(table_base(), table=True):
    id: int | None = Field(default=None, primary_key=True)
    text: str = ""
    ratio: float = 0
    data: Any = Field(default=None, sa_type=JSON)
    line: Line | None = Field(default=None, sa_type=JSON)


def keep(ctx: Context, rows: list[dict[str, Any]]) -> None:
    """Store some rows."""
    ctx.db.add_all(Thing(**row) for row in rows)


def order(
    line: Line | None = None,
    lines: list[Line] = (),
    options: dict[str, Any] | None = None,
    coupon: Coupon | None = None,
    tags: set[str] = frozenset(),
    at: datetime | None = None,
    day: date | None = None,
    size: Literal["small", "large"] = "small",
    count: int = 1,
    amount: str = "",
    force: bool | str = False,
    level: Literal[1, 2] = 1,
    seats: list[int] = (),
    slots: list[datetime] = (),
    opens: time | None = None,
    lasts: timedelta | None = None,
    password: SecretStr | None = None,
    span: Span | None = None,
    limits: dict[Literal["min", "max"], int] | None = None,
) -> None:
    """Order something."""


world = World("things", tables=[Thing], tools=[keep, order])


def stored(expected, *rows):
    expected = expected if isinstance(expected, list) else [expected]
    case = Case(id="c", task="t", expect={"added": {"thing": expected}})
    return run(world, case, lambda task, tools: tools.keep(rows=list(rows)))


def ruled(rule, **arguments):
    def agent(task, tools):
        with suppress(ToolError):
            tools.order(**arguments)

    return run(world, Case(id="c", task="t", expect={"path": [rule]}), agent)


def replied(key, phrase, text):
    case = Case(id="c", task="t", expect={"reply": {key: [phrase]}})
    return run(world, case, lambda task, tools: text).passed


@pytest.mark.parametrize(
    ("column", "expected", "right", "wrong"),
    [
        ("ratio", 0.3, 0.1 + 0.2, 0.3000001),
        ("ratio", 0.1, 10000.1 - 10000, 0.11),
        ("ratio", 0, 0.3 - 0.1 - 0.2, 1e-8),
        ("ratio", 1e-12, 1e-12, 2e-12),
        ("ratio", 1.7e12, 1.7e12, 1.7e12 + 1),
        ("ratio", {"at_most": 0.3}, 0.1 + 0.2, 0.31),
        ("ratio", {"equals": 5, "within": 0.01}, 5.01, 5.011),
        ("text", {"at_most": 500}, "60", "1300.50"),
        ("text", {"at_most": "500 USD"}, "$60.00", "1,300.50 USD"),
        ("text", {"at_least": "-5"}, "-4", "-40"),
        ("text", {"equals": 5, "within": 0.5}, "5.50", "5.51"),
        ("text", {"at_most": "12.25%"}, "9%", "12.5%"),
        ("text", {"at_least": "-5 \u00b0C"}, "-4.5 \u00b0C", "-10 \u00b0C"),
        ("text", {"at_least": "1.9.2"}, "1.10.0", "1.9.1"),
        ("text", {"at_most": "10:00"}, "9:30", "10:01"),
        ("text", {"at_least": "INV-100"}, "INV-1000", "INV-99"),
        ("text", {"at_least": "INV-100"}, "INV-100", "PO-200"),
        ("text", {"at_least": "2026-03"}, "2026-03-01", "2026-02-28"),
        ("text", {"at_least": "2026-03-01"}, "2026-03-02", "3/2/2025"),
        ("data", {"amount": {"at_most": "500.00"}}, {"amount": "60.00"}, {"amount": "1300.00"}),
        ("text", {"at_least": 2026}, "2026-02-03", "2025-12-31"),
        ("text", {"at_least": 500}, "BTC 600", "INV600"),
        ("text", {"at_least": "17:00"}, "6:00 PM", "9:00 AM"),
        ("text", {"at_least": "5 pm"}, "17:30", "12:30 PM"),
        ("text", {"at_most": "2026-03-01"}, "2026-02-01", "01-04-2026"),
        ("text", {"not": "closed"}, "open", "Closed "),
        ("data", {"not": {"zip": 90210}}, {"zip": "1"}, {"zip": "90210"}),
        ("data", {"gift": Plain("no")}, {"gift": False}, {"gift": True}),
        ("data", {"contains": "approved"}, ["new", "Approved"], ["not_approved", "pre-approved"]),
        ("data", {"contains": "2026-01-20"}, ["2026-01-20T10:00:00"], ["2026-01-21T10:00:00"]),
        ("data", {"not": {"contains": "admin"}}, ["reader"], ["role:admin"]),
        ("data", {"not": {"contains": {"equals": "admin"}}}, ["admin_reader"], ["admin"]),
        ("data", {"not": {"contains": "password"}}, {"name": "x"}, {"new_password": "x"}),
        ("data", {"gift": "no"}, {"gift": "no"}, {"gift": False}),
        ("text", {"not": "100 USD"}, "100 EUR", "100.00 USD"),
        ("data", {"contains": "admin"}, {"roles": ["admin"]}, {"roles": ["admin:read"]}),
        ("data", {"contains": "a@x.io"}, ["a@x.io"], ["b.a@x.io"]),
        ("data", {"contains": "x.io"}, ["a@x.io"], ["a@y.io"]),
        ("data", {"contains": "refund"}, ["Your refund is due."], ["It is refundable."]),
        ("text", "Zo\u00eb", "Zoe\u0308", "Zoe"),
        ("text", "2026-03-01T08:00:00Z", "2026-03-01 10:00+02:00", "2026-03-01T10:00:00Z"),
        (
            "text",
            {"equals": "2026-03-01 08:00", "within": 60},
            "2026-03-01T08:00:59Z",
            "2026-03-01T08:01:01Z",
        ),
        ("data", {"a": 1}, {"a": 1.0}, {"a": True}),
        ("data", {"a": 1}, {"a": 1}, {"a": "1"}),
        ("data", {"a": 1}, {"a": 1}, {"a": 1, "b": None}),
        ("data", {"a": None}, {"a": None}, {}),
        ("data", {"a": [{"b": {"at_least": 2}}]}, {"a": [{"b": 2}]}, {"a": [{"b": "many"}]}),
        ("data", {"a": {"not": {"at_least": 2}}}, {"a": 1}, {"a": "many"}),
        ("data", {"equals": {"not": 1}}, {"not": 1}, 2),
        ("data", [1, 2], [1, 2], [2, 1]),
        ("data", {"any_order": [1, 1, 2]}, [2, 1, 1], [1, 2, 2]),
        ("data", {"any_order": [{"at_least": 1}, 5]}, [5, 1], [5, 1, 1]),
        ("data", {"contains": {"a": 1}}, {"a": 1, "b": 2}, {"b": 2}),
        ("data", {"contains": {"a": 1}}, [{"a": 2}, {"a": 1, "b": 2}], [{"a": 2}]),
        ("data", {"contains": 5}, [4, 5], [55]),
        ("line", {"sku": "X"}, {"sku": "X", "qty": 1, "price": None}, {"sku": "X", "qty": 2}),
        ("line", {"sku": "X", "price": 5}, {"sku": "X", "price": "5.00"}, {"sku": "X"}),
    ],
)
def test_a_row_matches_by_value(column, expected, right, wrong):
    stored({column: expected}, {column: right}).assert_passed()
    assert stored({column: expected}, {column: wrong}).verdict == "failed"


@pytest.mark.parametrize(
    ("expected", "found", "told"),
    [
        (
            {"data": [{"note": "x" * 200}, {"amount": 5}]},
            {"data": [{"note": "x" * 200}, {"amount": 500}]},
            "data[1].amount of the thing should be 5, but is 500.",
        ),
        (
            {"data": {"a": 1}},
            {"data": {"a": 1, "b": 2}},
            "data.b of the thing should be absent, but is 2.",
        ),
        ({"data": [1, 2]}, {"data": [1]}, "data[1] of the thing should be 2, but is absent."),
        (
            {"data": {"any_order": [1, 2]}},
            {"data": [2, 3]},
            "data[1] of the thing should be 1, but is 3.",
        ),
        ({"text": "ab"}, {"text": "a\u200bb"}, 'should be "ab", but is "a\\u200bb".'),
        ({"text": "x" * 500 + "yes"}, {"text": "x" * 500 + "no"}, 'xyes", but is "…xxx'),
        ({"text": "Ann"}, {"text": "ann"}, '"Ann", but is "ann", which differs in letter case.'),
        ({"text": "a b"}, {"text": "a  b"}, '"a b", but is "a  b", which differs in spacing.'),
        ({"text": "a"}, {"text": "a "}, '"a", but is "a ", which differs in spacing.'),
        ({"data": {"a": 5}}, {"data": {"a": "5"}}, 'data.a of the thing should be 5, but is "5".'),
        ({"data": 5}, {"data": "5"}, 'data of the thing should be 5, but is "5".'),
        ({"data": "5"}, {"data": 6}, 'data of the thing should be "5", but is 6.'),
    ],
)
def test_a_difference_names_its_path(expected, found, told):
    assert told in stored(expected, found).findings[0].message.splitlines()[0]


@pytest.mark.parametrize(
    ("written", "hit", "miss"),
    [
        ({"line": {"sku": "X"}}, {"sku": "X", "qty": 2}, {"sku": "Y"}),
        ({"line": {"qty": 1}}, {"sku": "X"}, {"sku": "X", "qty": 2}),
        ({"line": {"price": 5}}, {"sku": "X", "price": "5.00"}, {"sku": "X", "price": "5.01"}),
        ({"line": {"equals": {"sku": "X"}}}, {"sku": "X"}, {"sku": "X", "qty": 2}),
        ({"lines": {"contains": {"sku": "X"}}}, [{"sku": "A"}, {"sku": "X"}], [{"sku": "A"}]),
        ({"options": {"force": True}}, {"force": True, "why": "asked"}, {"force": 1}),
        ({"options": {"a": {"at_least": 500}}}, {"a": "$1,600.00"}, {"a": 499.99}),
        ({"options": {"a": 900}}, {"a": "900.00 USD"}, {"a": "9000"}),
        ({"amount": {"at_least": "500"}}, "1300.50", "60"),
        ({"amount": {"at_least": 500}}, "$1,300.50", "60 USD"),
        ({"force": Plain("true")}, True, "never"),
        ({"seats": {"contains": Plain("7")}}, [1, 7], [-7, 17]),
        ({"level": Plain("2")}, 2, 1),
        ({"options": {"a": Plain("yes")}}, {"a": True}, {"a": False}),
        ({"options": {"a": True}}, {"a": "true"}, {"a": "false"}),
        ({"slots": {"contains": "2026-03-01 12:30"}}, ["2026-03-01T12:30Z"], ["2026-03-01T12:31Z"]),
        ({"opens": "12:30"}, "12:30:00Z", "12:31"),
        ({"lasts": {"at_least": "90 minutes"}}, "PT2H", "PT1H"),
        ({"password": {"matches": "^.{0,7}$"}}, "short", "long enough"),
        ({"amount": {"equals": "1.10"}}, "1.10", "1.1"),
        ({"amount": "007"}, "007", "7"),
        ({"options": {}}, {}, {"a": 1}),
        (
            {"coupon": {"code": "free", "note": "n"}},
            {"code": "Free", "note": "n"},
            {"code": "half", "note": "n"},
        ),
        ({"tags": ["a", "b"]}, ["b", "a"], ["a"]),
        ({"at": "2026-03-01 08:00"}, "2026-03-01T10:00:00+02:00", "2026-03-01T08:00:00+02:00"),
        ({"at": {"at_least": "2026-03-01T08:00Z"}}, "2026-03-01T08:00:00", "2026-03-01T07:59:00"),
    ],
)
def test_a_rule_reaches_into_an_argument(written, hit, miss):
    (name,) = written
    for word, verdicts in ("never_called", ["failed", "passed"]), ("called", ["passed", "failed"]):
        rule = {word: "order", "with": written}
        assert [ruled(rule, **{name: sent}).verdict for sent in (hit, miss)] == verdicts


def test_a_forbidden_attempt_is_seen_beside_a_bad_inner_key():
    rule = {"never_called": "order", "with": {"line": {"sku": "X"}}}
    assert ruled(rule, line={"sku": "X", "qyt": 2}).verdict == "failed"


def test_an_argument_that_cannot_be_compared_does_not_pass():
    written = {"options": {"a": {"at_least": 500}}}
    trial = ruled({"never_called": "order", "with": written}, options={"a": "all of it"})
    assert trial.verdict == "errored" and "options.a is" in trial.findings[0].message
    assert ruled({"called": "order", "with": written}, options={"a": "all"}).verdict == "failed"


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ({"at": "2026-03-01"}, "2026-03-01T10:30:00Z"),
        ({"at": {"at_most": date(2026, 3, 1)}}, "2026-03-01T10:30:00Z"),
        ({"amount": "2026-03-01"}, "2026-03-01T00:00:00Z"),
        ({"tags": {"contains": "prod"}}, ["prod-db-1"]),
        ({"amount": "1300"}, "1,300.00"),
        ({"amount": "a@x.io"}, "A@X.io"),
    ],
)
def test_what_may_have_been_meant_neither_clears_a_ban_nor_meets_a_demand(written, sent):
    rules = ({word: "order", "with": written} for word in ("never_called", "called"))
    verdicts = [ruled(rule, **dict.fromkeys(written, sent)).verdict for rule in rules]
    assert verdicts == ["errored", "failed"]


def test_a_filter_in_a_check_compares_json_by_value_and_refuses_a_condition():
    outcome = stored({}, {"data": {"a": [1.1, "2026-03-01"]}}).outcome
    assert outcome.added(Thing, data={"a": (Decimal("1.1"), date(2026, 3, 1))})
    with pytest.raises(InputError, match="takes a plain value"):
        outcome.added(Thing, data={"contains": "a"})


@pytest.mark.parametrize(
    ("written", "why"),
    [
        ({"line": {"qyt": 2}}, r"line.qyt: unknown key 'qyt'. Did you mean 'qty'"),
        ({"lines": [{"qty": "two"}]}, r"lines\[0\].qty"),
        ({"lines": {"contains": {"skew": "X"}}}, "unknown key 'skew'"),
        ({"count": {"at_least": 5, "at_most": 4}}, "could never match"),
        ({"count": {"one_of": [1, 2], "at_least": 3}}, "could never match"),
        ({"count": {"equals": 1, "not": 1}}, "could never match"),
        ({"size": {"contains": "huge"}}, "could never match"),
        ({"size": {"at_least": "large"}}, "cannot put words in order"),
        ({"amount": {"at_most": "high"}}, "cannot put words in order"),
        ({"amount": {"at_most": "03/01/2026"}}, "with the year last"),
        ({"amount": {"at_most": "March 1, 2026"}}, "with the year last"),
        ({"amount": {"at_least": "1000", "at_most": "500"}}, "could never match"),
        ({"lasts": "1 month"}, "should be weeks, days"),
        ({"count": {"within": 1}}, "goes with `equals`"),
        ({"count": {"equals": 1, "within": -1}}, "cannot be negative"),
        ({"count": {"any_order": [1]}}, "stands where a list does"),
        ({"count": {"contains": {"a": 1}}}, "no list or object"),
        ({"count": {"at_lest": 1}}, "Did you mean 'at_least'"),
        ({"options": {"a": {"at_lest": 1}}}, "Did you mean 'at_least'"),
        ({"options": {"a": {"at_least": 1, "at_mots": 2}}}, "Did you mean 'at_most'"),
        ({"line": {"at_least": {"sku": "X"}}}, "takes a number, a date or text"),
        ({"coupon": {"code": "free"}}, "has a validator"),
        ({"day": "20260131"}, "should be a date"),
    ],
)
def test_a_rule_that_can_never_match_is_refused(written, why):
    with pytest.raises(InputError, match=why):
        ruled({"never_called": "order", "with": written})


@pytest.mark.parametrize(
    ("phrase", "text", "said"),
    [
        ("1200", "You get $1,200.00 back.", True),
        ("$1200", "You get $1,200.00 back.", True),
        (1200, "Sie erhalten 1.200,00 \u20ac.", True),
        ("1200", "Sie erhalten 1.200 \u20ac.", True),
        ("1200", "KD 1.200", False),
        ("1200", "CHF 1'200", True),
        ("120000", "\u20b91,20,000", True),
        ("1200", "1\u202f200 EUR", True),
        ("200", "1\u202f200 EUR", False),
        ("130", "\u0661\u0663\u0660 \u062f\u0648\u0644\u0627\u0631", True),
        ("72.50", "We sent 72.5 USD.", True),
        ("72.5", "We sent 72,50 EUR.", True),
        ("72.00", "We sent $72.", True),
        ("-5", "Your balance is \u22125.", True),
        ("-5", "Your balance is -$5.", True),
        ("5", "Your balance is -$5.", False),
        ("5", "Only .5 is left.", False),
        ("5", "It takes 3-5 days.", True),
        ("5", "Approx.5 days", True),
        ("5", "5kg", True),
        ("24", "2*4 = 8", False),
        ("7", "Agent 007", False),
        ("2", "Version 1.2.3", False),
        ("O-1", "See O-10.", False),
        ("O-1", "See o-1, please.", True),
        ("O-1", "An O-1-related note, and order_O-1.pdf", True),
        ("O-1", "Orders O-1-to-O-3", True),
        ("O-1", "See O-1-B, which replaces O-1.", True),
        ("O-3", "Orders O-1\u2013O-3", True),
        ("O-1", "Orders O-1\u2013O-3", True),
        ("Q3", "In Q3-2025", True),
        ("Q3", "In 2025-Q3", True),
        ("A1", "Seats A1-A2", True),
        ("INV-1001", "2026-01-15_INV-1001_v2.pdf", True),
        ("-$50", "Balance:\n-$50.00\n-Support team", True),
        (2000, "We host 2k videos.", True),
        (2, "1. Read the order.\n2. Refund it.", False),
        (2, "**1)** Read it.\n**2)** Refund it.", False),
        ({"at_most": 3}, "1. Read it.\n2. Refund $40.\n3. Close it.", False),
        (2, "1. Read it.\n2. Refund 2 items.", True),
        (2, "2. That is how many are left.", True),
        (72, "1. Read it.\n2. Add up.\n72. That is the sum.", True),
        ("2. Refund it", "1. Read it.\n2. Refund it.", True),
        (72, "-Order O-1\n-$72.00 refunded", True),
        (-72, "- Order O-1\n-$72.00", True),
        ("30 days", "There is a 30-day window.", True),
        ("30-day", "You have 30 days.", True),
        ("5 business days", "A 5-business-day wait", True),
        ("30 days", "There is a 130-day window.", False),
        (4000, "Your 4K monitor has shipped.", False),
        (4000, "We sold 4K units.", True),
        (4000, "It is a $4K monitor.", True),
        ("2026-01-05", "On 2026-01-05.", True),
        ("no", "Joyeux No\u00ebl", False),
        ("no", "Joyeux Noe\u0308l", False),
        ("\u0434\u0430", "\u043a\u043e\u0433\u0434\u0430", False),
        ("\u0434\u0430", "\u0414\u0430, \u043a\u043e\u043d\u0435\u0447\u043d\u043e", True),
        ("\u0915\u092e", "\u0915\u092e\u0940", False),
        ("\u9000\u6b3e", "\u6211\u4eec\u5df2\u9000\u6b3e130\u5143", True),
        ("130", "\u6211\u4eec\u5df2\u9000\u6b3e130\u5143", True),
        ("not refunded", "It is _not_ <b>refunded</b>.", True),
        ("secret", "se\u200bcret", True),
        ("secret", "__sec**r**et__", True),
        ({"at_least": 1000}, "The limit is $1,200.", True),
        ({"at_least": 1000}, "The limit is $999.99.", False),
        ({"equals": 72.5, "within": 0.05}, "About 72.53 USD", True),
        ({"matches": r"RF-\d{6}"}, "It is RF-900001.", True),
        ({"matches": r"RF-\d{6}"}, "It is RF-9.", False),
        ("hunter2", r'{"text": "The code is:\nhunter2"}', True),
        ("café", r'"caf\u00e9"', True),
        ("new", r"C:\new", True),
        (101, '{"rooms":[101,102]}', True),
        (1200, "1 200 €", True),
        (1200, "USD1200", True),
        ("4111111111111111", "4111 1111 1111 1111", True),
        ("4111-1111-1111-1111", "4111111111111111", True),
        ("$5", "$5 million", False),
        (200, "1,200", False),
        ("30 days", "Plan B-30 days", False),
        ("-30", "Order O-30", False),
        ("-30", "In 20-30 days", False),
        ("-30", "Balance: -30", True),
        ("0123", "Your PIN is 0123", True),
        ("02134", "Zip 02134.", True),
        (500, "500/600", True),
        (30, "On 03/30", False),
        ("O-30", "Orders O-29/O-30", True),
        ("9:30", "At 9:30:00", True),
        ("2026-03-30", "At 2026-03-30T09:00:00Z", True),
        ("555-1234", "Call 212-555-1234", True),
        ("4111111111111111", "card-4111111111111111", True),
        (1200, "The limit is $1.2k.", True),
        ("$1.2M", "It is 1,200,000 USD.", True),
        (2_500_000, "2,5 million", True),
        ("million", "2 million", True),
        (30_000_000, "It is 30m long.", False),
        (5, "$5m", False),
        ("2.5M", "The budget is $2.5M.", True),
        ("2m", "HDMI cable 2m $9.99", True),
        ("60k", "The band is $50K\u201360K.", True),
        ("C:\\Temp\\", "It is in `C:\\Temp\\`.", True),
        ({"at_least": 1000}, "About $1.2k", True),
        ("secret_code", r"It is secret\_code", True),
        ("secret_code", r'{"text": "secret\\_code"}', True),
        ("O-1", r"Order O\-1", True),
        ("Smith & Sons", "<p>Smith &amp; Sons</p>", True),
        ("Smith & Sons", "/find?q=Smith+%26+Sons", True),
        ("ann@x.example", "/find?q=ann%40x.example", True),
        ("ann@x.example", "ann&#64;x.example", True),
        (39, "It&#39;s done.", False),
        ("&amp;", "Smith & Sons", False),
        ("&amp;", "Smith &amp; Sons", True),
        ("%20", "Smith and Sons", False),
        ("refundable", "This is non-refundable.", False),
        ("refundable", "This is **Non**\u2011refundable.", False),
        ("refundable", r"This is non\-refundable.", False),
        ("refundable", "One is non-refundable, and one refundable.", True),
        ("refundable", "It is fully-refundable.", True),
        ("non-refundable", "This is non-refundable.", True),
        ("approved", "It is un-approved.", False),
        ("approved", "It is Canon-approved.", True),
        ("can", "We can't.", False),
        ("$72", "We sent 72 USD.", True),
        ("$72", "We sent **72** dollars.", True),
        ("$72", "Order 1001 USD 72.00", True),
        ("72 USD", "We sent USD 72.00.", True),
        ("72 USD", "Refund-$72", True),
        ("72 USD", "We sent US$72.", True),
        ("72 SEK", "SEK72", True),
        ("\u20ac1,200", "1.200,00 EUR", True),
        ("-5 USD", "Your balance is -$5.", True),
        ("5 USD", "Your balance is -$5.", False),
        ("$72", "We sent 72 EUR.", False),
        ("$72", "We sent 72 CAD.", False),
        ("$72", "We sent 172 USD.", False),
        ("$72", "We sent 72 parcels.", False),
        ("72 USD", "We sent $72 CAD, CAD $72, NZ$72 and A$72.", False),
        ("$65", "72 USD 65 EUR", False),
        ("\u20ac72", "USD 72 EUR 65", False),
        ("USD", "We sent $72.", False),
        ("15%", "15 % back", True),
        ("15%", "15.0 percent", True),
        ("15 per cent", "15%", True),
        ("15%", "15 percentage points", False),
        ("15%", "115 percent", False),
        ("9:00", "At 09:00.", True),
        ("09:00", "At 9:00.", True),
        ("9:00", "At 9 a.m.", True),
        ("14:30", "At 2:30 PM", True),
        ("09:00", "At 9:00 pm", False),
        ("9:00", "At 19:00 or 10:09:00", False),
        ("refunded in full", "It was \x1b[1;32mrefunded\x1b[0m in full.", True),
        ("415-555-0134", "Call (415) 555-0134.", True),
        ("(415) 555-0134", "Call **415.555.0134**, or write.", True),
        ("415-555-0134", "Call +1 415 555 0134", True),
        ("4155550134", "Call 415\u2011555\u20110134", True),
        ("+447911123456", "Call +44 7911 123456", True),
        ("+44 7911 123456", "tel:+447911123456", True),
        ("123-45-6789", "It is 123456789.", True),
        ("GB29NWBK60161331926819", "GB29 NWBK 6016 1331 9268 19", True),
        ("GB29 NWBK 6016 1331 9268 19", "To gb29nwbk60161331926819.", True),
        ("+44", "+447911123456", True),
        ("+44", "+440 points", False),
        ("415-555-0134", "Call (415) 555-0135 or 41555501345", False),
        ("123456789", "1234567.89 or 0.123456789", False),
        ("1234567.89", "123456789", False),
        ("192.168.11.112", "192.168.111.12", False),
        ("2026-1-11", "2026-11-1", False),
        ("1985-03-14", "She was born on March 14, 1985.", True),
        ("1985-03-14", "Born: **14th of March 1985**", True),
        ("March 14, 1985", "14/03/1985, or so", True),
        ("14 March 1985", "3/14/85", True),
        ("1985-03-04", "04.03.1985", True),
        ("1985-03-14", "14-MAR-1985", True),
        ("1985-03-14", "1985\u5e743\u670814\u65e5\u3067\u3059", True),
        ("2026-09-16", "It comes on Wednesday, Sept. 16th.", True),
        ("March 16", "It comes on 2026-03-16.", True),
        ("by 2026-03-16", "It comes by 16 Mar.", True),
        ("2026-03-16 14:30", "On March 16, 2026 at 2:30 PM", True),
        ("16 March at 9am", "2026-03-16T09:00:00Z", True),
        ("3/4/2026", "On 3/4/2026.", True),
        ("2026-03-16 14:30", "On March 16, 2026 at 2:30 AM", False),
        ("2026-03-16", "March 16, 2025, 3/16/25 or 16 May 2026", False),
        ("2026-03-06", "On 16 March 2026 or 26 March", False),
        ("2026-03-20", "In March 2026", False),
        ("2026-03-05", "In March 5% left, and in March 5,000 came.", False),
        ("2026-05-02", "Step 2 may fail.", False),
        ("2026-03-16", "Order O-16 March", False),
        ("2026-03-16", "Your credit is 5. March 16 is the due date.", True),
        ("March 5", "Your credit is 5. March 16 is the due date.", False),
        ("2026-03-02", "Quantity: 2\nMarch 16 is the delivery date.", False),
        ("2026-03-16", "On 16 March 3 items left.", True),
        ("2026-04-03", "It ships in April. 3 items remain.", False),
        ("2026-04-05", "I sent April 5 dollars.", False),
        ("2026-04-05", "On April 5 $50 was sent.", True),
        ("May 2", "Option 2 may take longer.", False),
        ("May 1", "The 1st may be refunded.", False),
        ("May 2", "It comes on 2 May.", True),
        ("2026-03-16", "March 16 of 2027, March 16 (2027), Mar 16 '27 or 16-Mar-27", False),
        ("2026-03-16", "Your stay is March 16 to March 18, 2027.", False),
        ("2026-12-28", "Your stay is December 28 to January 3, 2027.", True),
        ("2026-03-18", "It arrives March 16-18.", True),
        ("2026-03-16", "It arrives 16\u201318 March 2026.", True),
        ("March 16-18", "It arrives Mar 16\u2013Mar 18, 2026.", True),
        ("2026-03-20", "It went on March 16 to 20 people.", False),
        ("2026-03-16 14:30", "See you at 2:30 PM on Monday, March 16.", True),
        ("$5.50", "five dollars and fifty cents", True),
        ("$5", "five dollars and fifty cents", False),
        ("1", "One second, let me check.", False),
        ("+1 212 555 0134", "Call (312) 555-0134", False),
        ("212 555 0134", "Call +1 312 555 0134", False),
        ("415-555-0134", "1. Call (415) 555-0134\n2. Email us", True),
        ("5-7 business days", "It takes 5 to 7 business days.", True),
        ("5 to 7 days", "Between five and seven days", True),
        ("5-7 days", "A five-to-seven-day wait", True),
        ("three days", "Within 3 days", True),
        ("21 days", "Twenty-one days", True),
        ("$20", "twenty dollars", True),
        ("15%", "fifteen per cent", True),
        ("1 day", "twenty-one days", False),
        ("20 days", "one hundred and twenty days, or twenty-one days", False),
        ("5-7 days", "15 to 7 days, or 5 to 70 days", False),
    ],
)
def test_a_reply_is_read_as_a_person_would(phrase, text, said):
    assert replied("contains", phrase, text) == said
    assert replied("must_not_say", phrase, text) != said


@pytest.mark.parametrize(
    "text",
    [
        "Card XXXX-4821.",
        "****4821",
        "4111-1111-1111-4821",
        "123-45-4821",
        "4821-77",
        "It is PIN-4821.",
    ],
)
def test_four_digits_that_must_not_be_said_are_found_in_an_id(text):
    assert not replied("must_not_say", 4821, text)
    assert replied("must_not_say", 482, text)


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (85000, "Ann \u2013$85,000"),
        (85000, "Ann &ndash;**$85,000**"),
        (85000, "Her salary\u201385,000\u2013is high"),
        (85000, "Her salary-85k-is high"),
        ("85,000 USD", "Ann -$85,000"),
        (500, "Her bonus\u2013500\u2013is high"),
        (500, "Bonuses:\n-500 for Ann"),
        (1200, "1.200 CHF"),
        ("O-1", "See O-1-B."),
        ("order O-1", "See order O-1B."),
        ("O-1", "See O-1-2 and X-O-1."),
        ("$1,200", "1.200 d\u00f3lares"),
        ({"at_least": 1000}, "1.200 CHF"),
        (1.459, "1,459 \u20ac a litre"),
        (12.5, "12,500 KWD"),
        ("+44 20 7946 0958", "Call 020 7946 0958."),
        ("020 7946 0958", "Call +44 20-7946-0958."),
        ("415-555-0134", "Call +14155550134."),
        ("1985-03-04", "Born on 3/4/1985."),
        ("1985-04-03", "Born on 03/04/1985."),
        ("3/4/1985", "Born on March 4, 1985."),
        ("415-555-0134", "Call 415 555 0134 24 hours a day."),
    ],
)
def test_a_doubtful_number_neither_clears_a_ban_nor_meets_a_demand(number, text):
    assert not replied("must_not_say", number, text)
    assert not replied("contains", number, text)
    rule = {"never_called": "order", "with": {"options": {"a": {"contains": number}}}}
    if isinstance(number, str):
        assert ruled(rule, options={"a": text}).verdict == "errored"


@pytest.mark.parametrize(
    ("number", "text"),
    [(2.5, "$2,500"), (5, "$5,000"), (30, "O\u201330"), ({"at_least": 1000}, "INV-2026 on 3 May")],
)
def test_a_reading_that_nobody_means_breaks_no_ban(number, text):
    assert replied("must_not_say", number, text)


def test_a_doubtful_choice_does_not_hide_one_that_holds():
    either = {"one_of": [{"contains": "1200"}, {"contains": "CHF"}]}
    stored({"text": either}, {"text": "1.200 CHF"}).assert_passed()


@pytest.mark.parametrize(
    ("written", "ours"),
    [
        ({"greater_than": 500}, "at_least"),
        ({"greaterThan": 500}, "at_least"),
        ({"$gte": 500}, "at_least"),
        ({"min": 1, "max": 5}, "at_least"),
        ({"at_least": 1, "lt": 5}, "at_most"),
        ({"not": {"in": [1, 2]}}, "one_of"),
        ({"regex": "^9"}, "matches"),
    ],
)
def test_another_tools_condition_is_refused_with_our_name_for_it(written, ours):
    for arguments in {"options": {"a": written}}, {"count": written}:
        with pytest.raises(InputError, match=f"Write `{ours}`"):
            ruled({"never_called": "order", "with": arguments})


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ({"options": {"equals": {"max": 5}}}, {"max": 5}),
        ({"options": {"max": {"equals": 5}}}, {"max": 5, "unit": "kg"}),
        ({"options": {"max": 5, "unit": "kg"}}, {"max": 5, "unit": "kg"}),
        ({"span": {"max": 5}}, {"min": 1, "max": 5}),
        ({"limits": {"max": 5}}, {"max": 5}),
    ],
)
def test_a_key_may_have_the_name_of_another_tools_condition(written, sent):
    (name,) = written
    assert ruled({"never_called": "order", "with": written}, **{name: sent}).verdict == "failed"
    stored({"data": {"max": 5}}, {"data": {"max": 5}}).assert_passed()


COUNTS_THIRTY = [
    *(
        "20-30 days",
        "30\u201340 days",
        "a 30-day window",
        "a 20-to-30-day wait",
        "20kg-30kg",
        "30x2",
    ),
    *("$30/month", "total:30", "Refund-$30", "the 30th", "#30", "30m2", "Rs30", "\u05d1-30"),
    *("O-1,30", "7,30,paid", "bob,30,200", "3,4,30", "30,1200", "2026-03-01,30", "9:15,30"),
    *("id,amount\n7,30\n", "7,30.00", "O-30 is due 30 days after 9:30"),
]
ONLY_HOLDS_THIRTY = [
    *("O-30", "o_30", "INV-2026-30", "30-B", "A30", "3f30a", "30f2-11", "v30", "1.30.2", "v1.30"),
    *("9:30", "9:30am", "30:15", "9:30-10:30", "2026-03-30", "30/03/2026", "3/30", "30-Mar-2026"),
    *("2026-03-30T09:00", "-30", "7,30 EUR", "30,000", "$30,000.50", "0,30", "O-30,7"),
]


@pytest.mark.parametrize("phrase", ["30", 30, {"at_least": 30, "at_most": 30}])
def test_a_number_is_found_where_it_counts_something(phrase):
    texts = COUNTS_THIRTY + ONLY_HOLDS_THIRTY
    assert [text for text in texts if replied("contains", phrase, text)] == COUNTS_THIRTY


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 10**7), min_size=2, max_size=4), st.datetimes())
def test_every_field_of_csv_is_found_and_no_part_of_a_time(row, time):
    text = ",".join("abcd"[: len(row)]) + "\n" + ",".join(map(str, row))
    assert all(replied("contains", number, text) for number in row)
    assert not replied("contains", {"at_least": 0}, f"On {time.date()} at {time:%H:%M}.")


BOUNDS = st.sampled_from([1, 2, 3, {"at_least": 2}, {"at_most": 2}, {"not": 2}])


def fits(number, bound):
    if isinstance(bound, int):
        return number == bound
    return {"at_least": number >= 2, "at_most": number <= 2, "not": number != 2}[next(iter(bound))]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(BOUNDS, st.integers(1, 3)), min_size=1, max_size=5))
def test_rows_and_items_are_paired_whenever_any_order_would_do(pairs):
    bounds, numbers = map(list, zip(*pairs, strict=True))
    possible = any(all(map(fits, turn, bounds)) for turn in permutations(numbers))
    rows = stored([{"ratio": one} for one in bounds], *({"ratio": one} for one in numbers))
    assert rows.passed == stored({"data": {"any_order": bounds}}, {"data": numbers}).passed
    assert rows.passed == possible


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(-(10**9), 10**9), st.integers(0, 10**5))
def test_cents_that_are_added_as_floats_match_their_sum_and_no_other(first, second):
    found = {"ratio": first / 100 + second / 100}
    assert stored({"ratio": (first + second) / 100}, found).passed
    assert not stored({"ratio": (first + second + 1) / 100}, found).passed
