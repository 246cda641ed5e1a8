"""Amounts of money in prose, however their digits are grouped."""

import re
from dataclasses import dataclass
from decimal import Decimal

from sandbox.northwind.money import Money

_CURRENCIES = {
    "USD": r"usd|us ?\$|\$|(?:us |u\.s\. )?dollars?",
    "EUR": r"eur|€|euros?",
    "JPY": r"jpy|(?:jp)?¥|円|(?:japanese )?yen",
    "KWD": r"kwd|kd|(?:kuwaiti )?dinars?",
    "another": r"gbp|£|pounds|chf|francs|cad|aud|cny|yuan|inr|₹|rupees|aed|sar|bhd",
}
_UNIT = "|".join(_CURRENCIES.values())
PRICE = re.compile(
    rf"""(?:(?<![a-z])(?P<before>{_UNIT.replace(" ", "[ ]")})[ ]?|(?<![\w.,/#-]))
    (?P<number>(?>\d{{1,3}}(?:[ '_]\d{{3}}(?!\d))+|\d+)(?:[.,]\d+)*+)
    (?:[ ]?(?P<after>{_UNIT.replace(" ", "[ ]")})(?![a-z]))?+
    # A part of a longer amount, as in $2.4k or 12 dinars and 500 fils, is not read.
    (?![\w%]|[ ](?:%|per[ ]?cent|k\b|hundred|thousand|grand|million|cents|fils)
       |,?[ ](?:and[ ])?[\w-]+[ ](?:cents?|fils))""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Price:
    """What a written amount can mean. 12.500 is twelve and a half, or 12,500."""

    written: str
    values: frozenset[Decimal]
    currency: str | None

    @staticmethod
    def read(match: re.Match[str]) -> "Price | None":
        """None for a number that may be a count or a date."""
        unit, number = match["after"] or match["before"], re.sub("[ '_]", "", match["number"])
        if not (unit or re.fullmatch(r"\d+(?:[.,]\d{3})*[.,]\d{2,3}|(?!20)\d{4}|\d{5,}", number)):
            return None
        *groups, last = re.split("[.,]", number)
        values = {Decimal(f"{''.join(groups)}.{last}" if groups else last)}
        if len(last) == 3:
            values.add(Decimal("".join(groups) + last))
        named = (code for code, units in _CURRENCIES.items() if re.fullmatch(units, unit or ""))
        return Price(match[0].upper(), frozenset(values), next(named, None))

    def can_be(self, amount: Money) -> bool:
        return amount.major in self.values and self.currency in (None, amount.currency)
