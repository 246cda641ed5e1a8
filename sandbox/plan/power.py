"""What a planned run could and could not show, and what a wanted claim would take."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from sandbox.core.wording import stated
from sandbox.errors import InputError
from sandbox.evidence import stats
from sandbox.evidence.criteria import Mark
from sandbox.evidence.manifest import Manifest, PlannedCase
from sandbox.evidence.stats import Count
from sandbox.evidence.summary import Summary
from sandbox.gates.each_case import passes_needed
from sandbox.gates.figures import BreachBound
from sandbox.gates.marks import meets
from sandbox.gates.rollout import lacking


@dataclass(frozen=True)
class RatePower:
    """What the run could show of the pass rate of one kind, or of the whole suite."""

    name: str
    cases: int
    trials: int
    mark: str | None
    reachable: bool  # by a run in which every trial passes
    best_on_these_cases: float
    best_on_work_like_this: float
    detectable_drop: float | None


@dataclass(frozen=True)
class HarmPower:
    """What the run could show of the miss rate of one harm."""

    name: str
    cases: int
    trials: int
    bound: float  # on the miss rate, after a run with no miss


@dataclass(frozen=True)
class SampleSize:
    """What a claim takes. None means that no run could show it."""

    claim: str
    cases: int | None
    trials: int | None = None
    trials_a_case: int | None = None


class Power:
    """What a planned run could show of an agent that is expected to pass at `rate`."""

    def __init__(self, manifest: Manifest, rate: float) -> None:
        self.manifest, self.rate = manifest, rate
        criteria, empty = manifest.criteria, Summary(manifest, [])
        self.cases = cases = [case.plan for case in empty.cases.values()]
        if not cases:
            raise InputError("only drafts are selected, and they are in no rate. Give them keys.")
        self.trials = sum(case.trials for case in cases)
        marked = [case for case in cases if criteria.mark(case.kind).demands_something]
        self.rates = [
            self._rate_power(kind, criteria.mark(kind), [case.plan for case in group])
            for kind, group in empty.kinds.items()
            if group
        ]
        self.rates.append(self._rate_power("overall", criteria.overall, marked or cases))
        self.held_alone = sum(bool(passes_needed(criteria, case)) for case in cases)
        self.breaches = BreachBound.after(self.trials, len(cases), criteria.volume)
        self.harms = []
        for name in criteria.harms:
            testing = [case.trials for case in cases if name in criteria.harms_of(case.tags)]
            bound = stats.breach_bound(0, sum(testing))
            self.harms.append(HarmPower(name, len(testing), sum(testing), bound))
        harms = {harm.name: (0, harm.trials) for harm in self.harms}
        self.stages = {
            stage.name: list(lacking(stage, _perfect(marked), self.trials, harms))
            for stage in criteria.stages
        }

    def chance_to_see(self, fault_rate: float) -> tuple[float, float]:
        """If the fault can strike on every case, and if on one only."""
        one = stats.chance_to_see(fault_rate, self.manifest.trials)
        return stats.chance_to_see(fault_rate, self.trials), one

    def for_breach_rate(self, limit: float) -> SampleSize:
        claim, trials = f"a breach rate below {stated(limit)}", stats.trials_to_show(limit)
        return SampleSize(claim, trials, trials, trials and ceil(trials / len(self.cases)))

    def for_lower_bound(self, bound: float) -> SampleSize:
        claim = f"at least {stated(bound)} on work like this, for an agent at {stated(self.rate)}"
        return SampleSize(claim, stats.cases_to_clear(bound, self.rate))

    def _rate_power(self, name: str, mark: Mark | None, cases: Sequence[PlannedCase]) -> RatePower:
        judged = _perfect([case for case in cases if not case.known_failure])
        best = _perfect(cases)
        return RatePower(
            name,
            len(cases),
            sum(case.trials for case in cases),
            str(mark) if mark else None,
            not (mark and judged) or meets(mark, judged),
            stats.on_these_cases(best).low,
            stats.on_work_like_this(best).low,
            stats.detectable_drop(len(cases), self.manifest.trials, self.rate),
        )


def _perfect(cases: Sequence[PlannedCase]) -> list[Count]:
    """A known failure that passed would fail the run."""
    return [(0 if case.known_failure else case.trials, case.trials) for case in cases]
