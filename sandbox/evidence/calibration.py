"""How well a judge was found to do, and whether that is well enough to gate a release."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, field_validator

from sandbox.core.wording import percent_up, stated
from sandbox.evidence.criteria import Rate
from sandbox.evidence.stats import Confusion, Count, wilson
from sandbox.files.forms import Form


class Bar(Form):
    """The most that the upper end of each error rate's 95% interval may be."""

    false_pass: Rate
    false_fail: Rate

    @field_validator("false_pass", "false_fail")
    @classmethod
    def _can_be_met_and_missed(cls, rate: float) -> float:
        if not 0 < rate <= 0.5:
            raise ValueError("should be above 0, which no sample can show, and at most 50%")
        return rate

    def misses(self, confusion: Confusion) -> list[str]:
        rates: dict[str, tuple[Count, float]] = {
            "false passes": (confusion.false_passes, self.false_pass),
            "false fails": (confusion.false_fails, self.false_fail),
        }
        return [
            f"{name} may be as high as {percent_up(high)}, and the bar is {stated(most)}"
            for name, (count, most) in rates.items()
            if (high := wilson(*count).high) > most
        ]


class Calibration(BaseModel):
    """A judge's verdicts on one rubric, counted against labels."""

    model_config = ConfigDict(frozen=True)

    rubric: str
    digest: str
    model: str
    version: str  # that answered
    at: datetime
    runs: tuple[str, ...]
    labelled_by: tuple[str, ...]
    confusion: Confusion
    cannot_tell: int = 0  # in neither error rate, since such a trial goes to a person


class PlannedRubric(BaseModel):
    """A rubric, as it stood when a run was judged."""

    model_config = ConfigDict(frozen=True)

    name: str
    digest: str
    cases: tuple[str, ...]
    bar: Bar | None = None
    calibration: Calibration | None = None

    @property
    def current(self) -> Calibration | None:
        """The calibration, if it is of this very rubric and model."""
        found = self.calibration
        return found if found and found.digest == self.digest else None

    @property
    def lacks(self) -> str:
        """Why it does not gate though it is meant to."""
        if self.bar is None:
            return ""
        if self.calibration is None:
            return "it has no calibration"
        if self.current is None:
            return "the rubric or its model has changed since it was calibrated"
        return "; ".join(self.bar.misses(self.current.confusion))

    @property
    def gating_version(self) -> str | None:
        """The one version of the model whose answers gate, if any does."""
        return self.current.version if self.current and self.bar and not self.lacks else None
