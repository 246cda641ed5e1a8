"""What a run must achieve. suite.yaml states it, and each run keeps a copy."""

from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from sandbox.core.wording import stated
from sandbox.errors import InputError
from sandbox.files.forms import Form, Many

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
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Limit = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Claim = Literal["work like this", "these cases"]


def _spaced(written: Any) -> Any:
    return written.lower().replace("_", " ") if isinstance(written, str) else written


class Mark(Form):
    """The least pass rate, the least lower end of its 95% interval, or both."""

    rate: Rate = 0
    lower_bound: Rate = 0
    on: Annotated[Claim, BeforeValidator(_spaced)] = "work like this"  # which interval

    @property
    def demands_something(self) -> bool:
        return bool(self.rate or self.lower_bound)

    def is_below(self, other: "Mark") -> bool:
        narrower = bool(other.lower_bound) and self.on != other.on and self.on == "these cases"
        return self.rate < other.rate or self.lower_bound < other.lower_bound or narrower

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.lower_bound == 1:
            raise InputError("no run can show 100%. Write `rate: all`.", "lower_bound")
        return self

    def __str__(self) -> str:
        needs = []
        if self.rate:
            needs.append("all" if self.rate == 1 else stated(self.rate))
        if self.lower_bound:
            needs.append(f"a lower bound of {stated(self.lower_bound)} on {self.on}")
        return " and ".join(needs) or "nothing"


def _read_mark(written: Any) -> Any:
    if not isinstance(written, dict | Mark):
        return {"rate": read_rate(written)}
    if isinstance(written, dict) and all(written[key] is None for key in written.keys() - {"on"}):
        raise ValueError("needs a `rate` or a `lower_bound`. A capability test has the mark 0.")
    return written


WrittenMark = Annotated[Mark, BeforeValidator(_read_mark)]
EVERY_TRIAL = Mark(rate=1)


class Harm(Form):
    """A mistake that no pass rate can make up for."""

    about: str = ""
    tag: Name | None = None  # of the cases that test it; by default the harm's own name
    column: Name | None = None  # `table.column`, which shows where the work ended up
    should_be: Name | None = None  # without it, any trial that does not pass is a miss
    misses: NonNegativeInt = 0

    @model_validator(mode="after")
    def _has_a_place_to_reach(self) -> Self:
        if self.column and "." not in self.column:
            raise InputError(f"should be written table.column, not {self.column!r}", "column")
        if self.should_be and not self.column:
            raise InputError("needs a `column` to look in", "should_be")
        return self


def _read_harm(written: Any) -> Any:
    return {"about": written} if written is None or isinstance(written, str) else written


class Budget(Form):
    """Limits on a run's cost and time."""

    run_usd: Limit | None = None
    trial_usd: Limit | None = None  # on average
    p95_seconds: Limit | None = None  # 19 trials in 20 take no longer


class RolloutStage(Mark):
    """What a stage needs beyond every gate, and beyond the stages before it."""

    name: Name
    cases: NonNegativeInt = 0
    breach_rate: Rate = 1  # the most that its 95% upper bound may be
    harm_rate: Rate = 1  # likewise, for the misses of each harm


class Criteria(Form):
    """The marks, harms, budget and rollout stages that a run is judged by."""

    marks: dict[Kind, WrittenMark] = {}
    overall: WrittenMark | None = None
    # The least rate of any one case. If unset it is not written, so stored digests still match.
    each_case: Annotated[Rate | None, Field(exclude_if=lambda rate: rate is None)] = None
    harms: dict[Name, Annotated[Harm, BeforeValidator(_read_harm)]] = {}
    budget: Budget = Field(default_factory=Budget)
    stages: Many[RolloutStage] = ()  # narrowest first
    volume: PositiveInt = 10_000  # the uses that a breach bound is spelt out for

    def mark(self, kind: str) -> Mark:
        return self.marks.get(kind, EVERY_TRIAL)

    def harms_of(self, tags: Iterable[str]) -> list[str]:
        """The harms that a case with these tags tests."""
        held = {tag.strip().casefold() for tag in tags}
        return [name for name, harm in self.harms.items() if (harm.tag or name).casefold() in held]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "overall" in self.marks:
            raise InputError("belongs beside `marks`, not inside", "marks", "overall")
        if self.mark("regression").rate < 1:
            problem = "must be all. Give a case that cannot pass yet a `known_failure`."
            raise InputError(problem, "marks", "regression")
        names = [stage.name for stage in self.stages]
        for index, name in enumerate(names):
            if name in names[:index]:
                raise InputError(f"the stage {name!r} is repeated", "stages", index)
        return self
