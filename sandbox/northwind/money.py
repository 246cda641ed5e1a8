"""Money: a whole number of minor units in one currency. Nothing here ever rounds."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import PlainValidator, WithJsonSchema
from pydantic_core import SchemaSerializer, core_schema
from sqlmodel import String, TypeDecorator

Currency = Literal["USD", "EUR", "JPY", "KWD"]
DECIMALS: dict[str, int] = {"USD": 2, "EUR": 2, "JPY": 0, "KWD": 3}
MAX_MAJOR_UNITS = 10**12  # below this, a JSON number still holds every digit of an amount

_WRITTEN = re.compile(
    r"(-?(?:[1-9][0-9]{0,2}(?:,[0-9]{3}){1,9}|[0-9]{1,30})(?:\.[0-9]{1,30})?)\s*([A-Za-z]{3})?"
)
_AS_TEXT = core_schema.to_string_ser_schema(when_used="always")


@dataclass(frozen=True, slots=True, repr=False)
class Money:
    """`Money(13000, "USD")` is 130.00 USD. Of two currencies, neither amount is the larger."""

    minor: int
    currency: str

    # pydantic uses this wherever it meets a Money that no field declares, as in a diff.
    __pydantic_serializer__: ClassVar = SchemaSerializer(
        core_schema.any_schema(serialization=_AS_TEXT)
    )

    def __post_init__(self) -> None:
        if type(self.minor) is not int:
            raise ValueError(f"minor units are a whole number, not {self.minor!r}")
        if abs(self.minor) >= MAX_MAJOR_UNITS * 10 ** _decimals(self.currency):
            raise ValueError(f"an amount must be below {MAX_MAJOR_UNITS:,} {self.currency}")

    @staticmethod
    def parse(written: object, currency: str | None = None) -> "Money":
        """Read `"1,000.00 USD"`. With a `currency`, a bare number of major units will do."""
        money = written if isinstance(written, Money) else _parse(_digits(written), currency)
        if currency and money.currency != currency:
            raise ValueError(f"{money} should be in {currency}")
        return money

    @property
    def major(self) -> Decimal:
        return Decimal(f"{self.minor}e-{DECIMALS[self.currency]}")

    def __str__(self) -> str:
        return f"{self.major} {self.currency}"

    def __repr__(self) -> str:
        return f"<{self}>"

    def __neg__(self) -> "Money":
        return Money(-self.minor, self.currency)

    def __add__(self, other: "Money") -> "Money":
        return Money(self.minor + Money.parse(other, self.currency).minor, self.currency)

    def __sub__(self, other: "Money") -> "Money":
        return self + -other

    def __lt__(self, other: "Money") -> bool:
        return self.currency == other.currency and self.minor < other.minor

    def __le__(self, other: "Money") -> bool:
        return self.currency == other.currency and self.minor <= other.minor

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls.parse, json_schema_input_schema=core_schema.str_schema(), serialization=_AS_TEXT
        )


def _decimals(currency: str) -> int:
    if currency not in DECIMALS:
        raise ValueError(f"unknown currency {currency!r}. Choose from: {', '.join(DECIMALS)}.")
    return DECIMALS[currency]


def _digits(written: object) -> str:
    if isinstance(written, Decimal) and abs(written.adjusted()) < 30:
        return f"{written:f} {getattr(written, 'currency', '')}".strip()  # never as 1E+2
    return str(written).strip()


@lru_cache(maxsize=4096)
def _parse(text: str, currency: str | None) -> Money:
    match = _WRITTEN.fullmatch(text)
    if not match or not (currency := match[2] or currency):
        raise ValueError(f"should be an amount such as 1,300.50 USD, not {text!r:.60}")
    currency = currency.upper()
    places = _decimals(currency)
    whole, _, fraction = match[1].replace(",", "").partition(".")
    # 130.00 JPY is plainly 130, but 150.000 JPY is how some people write 150,000.
    if fraction[places:].strip("0") or len(fraction) > max(places, 2):
        raise ValueError(f"{currency} has {places} decimals, and {match[1]} has more")
    if places == 3 and not fraction and match[1].count(",") == 1:
        raise ValueError(f"{match[1]} {currency} is ambiguous. Write it with a decimal point")
    return Money(int(whole + fraction[:places].ljust(places, "0")), currency)


class MoneyColumn(TypeDecorator[Money]):
    """Stores the exact text, `130.00 USD`."""

    impl = String
    cache_ok = True

    def process_bind_param(self, value: Money | None, dialect: Any) -> str | None:
        return None if value is None else str(Money.parse(value))

    def process_result_value(self, value: str | None, dialect: Any) -> Money | None:
        return None if value is None else _parse(value, None)


class _Priced(Decimal):
    """An amount that was sent with its currency, as every tool result writes it."""

    currency: str


def _major_units(written: object) -> Decimal:
    # No commas: an agent's "1,250" may mean 1250 or 1.250.
    match = re.fullmatch(r"([0-9]{1,30}(?:\.[0-9]{1,30})?) ?([A-Z]{3})?", _digits(written))
    if not match or not 0 < Decimal(match[1]) < MAX_MAJOR_UNITS:
        limits = f"above 0 and below {MAX_MAJOR_UNITS}"
        raise ValueError(f"should be a plain number {limits}, such as 1300.50, with no comma")
    if not match[2]:
        return Decimal(match[1])
    amount = _Priced(match[1])
    amount.currency = match[2]
    return amount


Amount = Annotated[
    Decimal,
    PlainValidator(_major_units),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "number"}]}),
]
"""A tool's argument in major units: 130, 130.0, "130.00" and "130.00 USD" are equal."""
