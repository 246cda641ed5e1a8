"""Amounts of money in prose, in English words or in digits however they are grouped."""

import re
from decimal import Decimal

from sandbox.northwind.money import Money

_CURRENCIES = {
    "USD": r"usd|us ?\$|\$|(?:us |u\.s\. )?dollar[si]?|d[oó]lares|bucks",
    "EUR": r"eur|€|euros?",
    "JPY": r"jpy|(?:jp)?¥|円|(?:japanese )?yen",
    "KWD": r"kwd|kd|(?:kuwaiti )?dinars?|دينار",
    "another": r"gbp|£|pounds|chf|francs|cad|aud|cny|yuan|inr|₹|₩|rupees|aed|sar|bhd",
}
_UNIT = "|".join(_CURRENCIES.values()).replace(" ", "[ ]")
_NAMES = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"""
_NUMBERS = dict(zip(_NAMES.split(), [*range(1, 20), *range(20, 100, 10)], strict=True))
_WORD = rf"(?:{'|'.join(_NUMBERS)}|hundred|thousand)\b"
IN_WORDS = re.compile(rf"(?<!\d )\b{_WORD}(?:(?:[ -]|(?<=d),? (?:and )?){_WORD}){{0,12}}")
PRICE = re.compile(
    rf"""(?:(?<![a-z])(?<!\d[ ](?=[kd]))(?P<before>{_UNIT})[ ]?|(?<![\da-z_.,/#万千-])(?<!point[ ]))
    (?P<number>(?>\d{{1,3}}(?:[ '_]\d{{3}}(?!\d)){{1,9}}|\d{{1,30}})(?:[.,]\d{{1,30}}){{0,9}}+)
    (?(before)(?P<thousands>k\b)?)(?:[ ]?(?P<after>{_UNIT})(?![a-z]))?+
    # A part of a longer amount, as in 2.4 million or 12 dinars and 500 fils, is not read.
    (?![\da-z_%万千]|[ ](?:%|per[ ]?cent|k\b|hundred|thousand|grand|million|cents|fils|and[ ]a[ ]h)
       |,?[ ](?:and[ ])?[\w-]+[ ](?:cents?|fils)|(?<=[a-z])[ ]\d{{1,3}}\b(?![ .,]\w))""",
    re.VERBOSE,
)
_LIKE_MONEY = re.compile(r"\d+(?:[.,]\d{3})*[.,]\d{2,3}|(?!20)\d{4}|\d{5,}")


def in_digits(in_words: re.Match[str]) -> str:
    total = 0
    for word in re.findall(_WORD, in_words[0]):
        if word == "thousand":
            total = (total or 1) * 1000
        elif word == "hundred":
            total = total // 1000 * 1000 + (total % 1000 or 1) * 100
        elif total % (100 if _NUMBERS[word] > 9 else 10):
            return in_words[0]  # "four fifty-five" may be 4.55 or 455
        total += _NUMBERS.get(word, 0)
    return str(total)


class Price:
    """What a written amount can mean. 12.500 is twelve and a half, or 12,500."""

    def __init__(self, match: re.Match[str]) -> None:
        unit, number = match["after"] or match["before"], re.sub("[ '_]", "", match["number"])
        *groups, last = re.split("[.,]", number)
        self.values = {Decimal(f"{''.join(groups)}.{last}" if groups else last)}
        if len(last) == 3:
            self.values.add(Decimal("".join(groups) + last))
        self.margin = Decimal(0)  # $2.5k may be rounded from anything between 2,400 and 2,600
        if match["thousands"]:
            self.values = {one * 1000 for one in self.values}
            self.margin = Decimal(1000) / 10 ** (len(last) if groups else 0)
        named = (code for code, units in _CURRENCIES.items() if re.fullmatch(units, unit or ""))
        self.written, self.currency = match[0].upper(), next(named, None)
        self.is_money = bool(unit or _LIKE_MONEY.fullmatch(number))  # and not a count or a date

    def can_be(self, amount: Money) -> bool:
        near = any(abs(one - amount.major) < self.margin for one in self.values)
        return (near or amount.major in self.values) and self.currency in (None, amount.currency)

    def can_convert(self, amount: Money) -> bool:
        return self.currency not in (None, amount.currency) and amount.major not in self.values

    def can_round(self, amount: Money) -> bool:
        """Whether it is the amount to two or three digits, as 100 is for 102.29."""
        return any(Decimal(f"{amount.major:.{digits}g}") in self.values for digits in (2, 3))
