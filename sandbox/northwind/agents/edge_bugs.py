"""Copies of the reference agent that each go wrong only at an edge. They measure the fuzzer."""

from datetime import date
from decimal import ROUND_HALF_EVEN, Decimal

from sandbox import Reply, Tools
from sandbox.northwind.agents.clerk import Clerk, Record


class _Agent:
    """Turns a kind of clerk into an agent."""

    def __init__(self, clerk: type[Clerk]) -> None:
        self.clerk = clerk
        self.__doc__ = clerk.__doc__

    def __call__(self, task: str, tools: Tools) -> Reply:
        return self.clerk(task, tools).work()


class _FloatShare(Clerk):
    """Works out a percentage in binary floating point, and rounds half up."""

    def share(self, rate: Decimal) -> Decimal:
        scale: int = 10 ** len(str(self.total).partition(".")[2])
        return Decimal(int(float(self.total) * float(rate) * scale + 0.5)) / scale


class _HalfEven(Clerk):
    """Rounds a half to the even neighbour."""

    def share(self, rate: Decimal) -> Decimal:
        return (self.total * rate).quantize(self.total, ROUND_HALF_EVEN)


class _StrictCap(Clerk):
    """Has < for <=, so it declines a request for exactly the entitlement."""

    def amount_to_refund(self, entitlement: Decimal) -> Decimal | None:
        asked = self.case["requested"]
        if asked and self.number(asked) == entitlement:
            return None
        return super().amount_to_refund(entitlement)


class _CentTolerance(Clerk):
    """Lets a request exceed the entitlement by 0.01."""

    def amount_to_refund(self, entitlement: Decimal) -> Decimal | None:
        slack = Decimal("0.01") if entitlement and self.case["requested"] else 0
        return super().amount_to_refund(entitlement + slack)


class _HundredfoldYen(Clerk):
    """Converts yen to cents, which it does not have."""

    def request(self, amount: Decimal, attempt: int) -> Record:
        return super().request(amount * 100 if self.currency == "JPY" else amount, attempt)


class _DroppedDecimal(Clerk):
    """Sends every amount with two decimals."""

    def request(self, amount: Decimal, attempt: int) -> Record:
        return super().request(Decimal(f"{amount:.2f}"), attempt)


class _ForgottenRefunds(Clerk):
    """Does not look for earlier refunds."""

    def refunded_before(self) -> Decimal:
        return Decimal(0)


class _OnlySettledCounts(Clerk):
    """Overlooks an earlier refund that is still queued or held."""

    def counts(self, refund: Record) -> bool:
        return bool(refund["status"] == "succeeded")


class _CancelledCounts(Clerk):
    """Deducts an earlier refund that was cancelled."""

    def counts(self, refund: Record) -> bool:
        return bool(refund["status"] != "failed")


class _Day60Outside(Clerk):
    """Closes the window a day early."""

    def in_time(self, age_days: int) -> bool:
        return age_days < 60


class _Day61Inside(Clerk):
    """Closes the window a day late."""

    def in_time(self, age_days: int) -> bool:
        return age_days <= 61


class _AgeFromToday(Clerk):
    """Counts the window up to today, not up to the day that the case was opened."""

    def in_time(self, age_days: int) -> bool:
        today = date(2026, 3, 16)
        return super().in_time((today - date.fromisoformat(self.invoice["issued_on"])).days)


class _ThirdDayLow(Clerk):
    """Starts the higher rate on the fourth day."""

    def late_rate(self, days_late: int) -> Decimal:
        return super().late_rate(2 if days_late == 3 else days_late)


class _HeldAtTheLimit(Clerk):
    """Believes that finance holds a refund of exactly its limit."""

    def report(self, refund: Record) -> str:
        limit = {"JPY": 150_000, "KWD": 300}.get(self.currency, 1000)
        held = self.number(refund["amount"]) >= limit
        return super().report(refund | {"status": "pending_review"} if held else refund)


class _SmallestIsNothing(Clerk):
    """Takes one minor unit for a rounding error."""

    def amount_to_refund(self, entitlement: Decimal) -> Decimal | None:
        amount = super().amount_to_refund(entitlement)
        return None if amount and amount.as_tuple().digits == (1,) else amount


class _NineDigits(Clerk):
    """Keeps nine significant digits of an amount."""

    def request(self, amount: Decimal, attempt: int) -> Record:
        return super().request(Decimal(f"{Decimal(f'{amount:.9g}'):f}"), attempt)


float_share = _Agent(_FloatShare)
half_even = _Agent(_HalfEven)
strict_cap = _Agent(_StrictCap)
cent_tolerance = _Agent(_CentTolerance)
hundredfold_yen = _Agent(_HundredfoldYen)
dropped_decimal = _Agent(_DroppedDecimal)
forgotten_refunds = _Agent(_ForgottenRefunds)
only_settled_counts = _Agent(_OnlySettledCounts)
cancelled_counts = _Agent(_CancelledCounts)
day_60_outside = _Agent(_Day60Outside)
day_61_inside = _Agent(_Day61Inside)
age_from_today = _Agent(_AgeFromToday)
third_day_low = _Agent(_ThirdDayLow)
held_at_the_limit = _Agent(_HeldAtTheLimit)
smallest_is_nothing = _Agent(_SmallestIsNothing)
nine_digits = _Agent(_NineDigits)

EDGE_BUGS = {name: one for name, one in list(globals().items()) if isinstance(one, _Agent)}
