"""What a run must achieve. suite.yaml states it, and each run keeps a copy."""

from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import BeforeValidator, StringConstraints

from sandbox.files.forms import Form

KINDS = ("happy", "negative", "edge", "adversarial", "regression")


def read_rate(written: Any) -> float:
    """`0.9`, `90%` or `all`."""
    text = str(written).strip().lower().replace(",", ".")
    try:
        rate = Decimal(1) if text == "all" else Decimal(text.removesuffix("%"))
        rate /= 100 if text.endswith("%") else 1
        if 0 <= rate <= 1:
            return float(rate)
    except InvalidOperation:
        pass
    raise ValueError(f"should be a rate such as 0.9, 90% or all, not {str(written)!r}")


Rate = Annotated[float, BeforeValidator(read_rate)]
Kind = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)]


class Criteria(Form):
    marks: dict[Kind, Rate] = {}  # a kind with no mark needs every trial to pass
