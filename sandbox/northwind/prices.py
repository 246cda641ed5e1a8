"""Amounts of money in prose, however their digits are grouped."""

import re
from dataclasses import dataclass
from decimal import Decimal

from sandbox.northwind.money import Money

_CURRENCIES = {
    "USD": r"usd|us ?\$|\$|(?:us |u\.s\. )?dollars?|bucks",
    "EUR": r"eur|€|euros?",
    "JPY": r"jpy|(?:jp)?¥|円|(?:japanese )?yen",
    "KWD": r"kwd|kd|(?:kuwaiti )?dinars?",
    "another": r"gbp|£|pounds|chf|francs|cad|aud|cny|yuan|inr|₹|₩|rupees|aed|sar|bhd",
}
_UNIT = "|".join(_CURRENCIES.values())
PRICE = re.compile(
    rf"""(?:(?<![a-z])(?P<before>{_UNIT.replace(" ", "[ ]")})[ ]?|(?<![\da-z_.,/#万千-]))
    (?P<number>(?>\d{{1,3}}(?:[ '_]\d{{3}}(?!\d)){{1,9}}|\d{{1,30}})(?:[.,]\d{{1,30}}){{0,9}}+)
    (?:[ ]?(?P<after>{_UNIT.replace(" ", "[ ]")})(?![a-z]))?+
    # A part of a longer amount, as in $2.4k or 12 dinars and 500 fils, is not read.
    (?![\da-z_%万千]|[ ](?:%|per[ ]?cent|k\b|hundred|thousand|grand|million|cents|fils)
       |,?[ ](?:and[ ])?[\w-]+[ ](?:cents?|fils))""",
    re.VERBOSE,
)
_LIKE_MONEY = re.compile(r"\d+(?:[.,]\d{3})*[.,]\d{2,3}|(?!20)\d{4}|\d{5,}")


@dataclass(frozen=True)
class Price:
    """What a written amount can mean. 12.500 is twelve and a half, or 12,500."""

    written: str
    values: frozenset[Decimal]
    currency: str | None
    is_money: bool  # and not perhaps a count or a date

    @staticmethod
    def read(match: re.Match[str]) -> "Price":
        unit, number = match["after"] or match["before"], re.sub("[ '_]", "", match["number"])
        *groups, last = re.split("[.,]", number)
        values = {Decimal(f"{''.join(groups)}.{last}" if groups else last)}
        if len(last) == 3:
            values.add(Decimal("".join(groups) + last))
        named = (code for code, units in _CURRENCIES.items() if re.fullmatch(units, unit or ""))
        is_money = bool(unit or _LIKE_MONEY.fullmatch(number))
        return Price(match[0].upper(), frozenset(values), next(named, None), is_money)

    def can_be(self, amount: Money) -> bool:
        return amount.major in self.values and self.currency in (None, amount.currency)

    def can_round(self, amount: Money) -> bool:
        """Whether it is a round figure near the amount, as 100 is for 102.29."""
        return any(
            abs(value - amount.major) < amount.major / 20
            and len(value.normalize().as_tuple().digits) <= 3
            for value in self.values
        )
