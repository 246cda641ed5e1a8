from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.northwind import Money


@pytest.mark.parametrize(
    ("written", "minor", "shown"),
    [
        ("1,000.00 USD", 100_000, "1000.00 USD"),
        ("130 usd", 13_000, "130.00 USD"),
        ("10.10EUR", 1_010, "10.10 EUR"),
        ("150,000 JPY", 150_000, "150000 JPY"),
        ("130.00 JPY", 130, "130 JPY"),
        ("0.001 KWD", 1, "0.001 KWD"),
        ("-0.05 USD", -5, "-0.05 USD"),
    ],
)
def test_reads_money_as_people_write_it(written, minor, shown):
    money = Money.parse(written)
    assert (money.minor, str(money)) == (minor, shown)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("130.005 USD", "2 decimals"),
        ("0.5 JPY", "0 decimals"),
        ("150.000 JPY", "0 decimals"),
        ("1.000 EUR", "2 decimals"),
        ("12,545 KWD", "ambiguous"),
        ("130,00 EUR", "such as"),
        ("130", "such as"),
        ("130 GBP", "unknown currency"),
        ("1000000000000 USD", "below"),
        ("NaN USD", "such as"),
        (True, "such as"),
    ],
)
def test_refuses_to_round_or_guess(written, cause):
    with pytest.raises(ValueError, match=cause):
        Money.parse(written)


def test_currencies_do_not_mix():
    dollars, euros = Money(1, "USD"), Money(2, "EUR")
    assert not dollars <= euros and not dollars >= euros
    assert Money.parse(Decimal("1E+2"), "USD") - dollars == Money(9_999, "USD")
    with pytest.raises(ValueError, match="should be in USD"):
        dollars + euros


@settings(derandomize=True, deadline=None)
@given(st.integers(1 - 10**12, 10**12 - 1), st.sampled_from(["USD", "EUR", "JPY", "KWD"]))
def test_text_and_json_numbers_keep_every_digit(minor, currency):
    money = Money(minor, currency)
    assert Money.parse(str(money)) == money == Money.parse(float(money.major), currency)
