"""What the runner hands out, and what comes back."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sandbox.engine.trial import Finding
from sandbox.store.steps import Unfinished
from sandbox.suite.suite import Suite

AttemptKey = tuple[str, int, int]


@dataclass(frozen=True)
class Request:
    """What to run. None means the suite's choice, or on a resume the earlier run's."""

    suite: Path | None = None
    agent: str | None = None
    trials: int | None = None
    seed: int | None = None
    cases: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    timeout: float | None = None
    workers: int | None = None
    concurrency: int = 16
    dask: str | None = None
    resume: bool = False


@dataclass(frozen=True)
class Plan:
    """What every worker needs to know."""

    suite: Suite
    agent: str
    timeout: float | None


class Job(NamedTuple):
    """Run an attempt; or, given its steps and why it ended, grade one that was cut off."""

    case: str
    trial: int
    attempt: int = 1
    salvage: tuple[Unfinished, Finding] | None = None
    suspect_of: str | None = None  # the crash that this trial may have caused

    @property
    def key(self) -> AttemptKey:
        return self.case, self.trial, self.attempt


class Done(NamedTuple):
    key: AttemptKey
    verdict: str
    cost_usd: float


def interrupted(why: str) -> Finding:
    return Finding("error", "runner", f"it was cut off when {why}")


@dataclass
class Progress:
    """How far a run has come, and whether it should start any more trials."""

    total: int = 0
    on_change: Callable[["Progress"], None] = lambda _: None
    max_cost_usd: float | None = None
    cost_usd: float = 0.0
    stopped: str | None = None  # why no more trials start
    verdicts: Counter[str] = field(default_factory=Counter)
    _latest: dict[tuple[str, int], str] = field(default_factory=dict)

    def add(self, finished: list[Done]) -> None:
        for (case, trial, _), verdict, cost in finished:
            if earlier := self._latest.pop((case, trial), None):
                self.verdicts[earlier] -= 1
            if verdict != "passed":  # it may be tried again
                self._latest[case, trial] = verdict
            self.verdicts[verdict] += 1
            self.cost_usd += cost
        if self.max_cost_usd is not None and self.cost_usd >= self.max_cost_usd:
            self.stop(f"the cost reached ${self.cost_usd:,.2f}")
        self.on_change(self)

    def stop(self, why: str) -> None:
        self.stopped = self.stopped or why

    def stop_for(self, trouble: OSError) -> None:
        self.stop(f"the store cannot be written ({trouble.strerror})")
