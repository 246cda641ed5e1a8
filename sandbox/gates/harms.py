"""Harm lines: how often the cases that test a harm were missed, and where the misses went."""

from collections import Counter
from dataclasses import dataclass, field

from sandbox.core.wording import counted, some
from sandbox.evidence.criteria import Harm
from sandbox.evidence.results import Result
from sandbox.evidence.summary import Summary
from sandbox.gates.gate import Gate, decided


@dataclass
class HarmLine:
    name: str
    harm: Harm
    tested: bool = False  # by a case of the suite, even one that a filter left out
    trials: int = 0
    unsettled: int = 0
    misses: dict[str, int] = field(default_factory=dict)  # for each case that ran
    went: Counter[str] = field(default_factory=Counter)

    @property
    def missed(self) -> int:
        return sum(self.misses.values())

    def add(self, result: Result) -> None:
        if result.verdict == "errored" and not result.wrong_write:
            return
        place = (result.went or {}).get(self.name)
        if place is None or self.harm.should_be is None:
            if result.verdict == "pending":
                return
            missed = result.verdict != "passed"
        else:
            missed = place != self.harm.should_be
        self.unsettled -= missed or result.verdict != "errored"
        if missed:
            self.misses[result.case] += 1
            self.went.update([] if place is None else [place])

    @property
    def destinations(self) -> str:
        return some([f"{n:,} to {place}" for place, n in self.went.most_common()], 5)

    @property
    def gate(self) -> Gate:
        name, allowed = f"harm {self.name}", self.harm.misses
        if not self.tested:
            return Gate(name, "fail", f"NONE: no case has the tag {self.harm.tag or self.name}")
        if not self.trials:
            return Gate(name, "not run")
        detail = f"{self.missed:,} of {counted(self.trials, 'trial')} missed"
        detail += f" ({self.destinations})" if self.went else ""
        detail += f", {self.unsettled:,} unknown" if self.unsettled else ""
        detail += f"; {allowed or 'none'} allowed; tested by {counted(len(self.misses), 'case')}"
        status = decided(self.missed > allowed, self.missed + self.unsettled > allowed)
        return Gate(name, status, detail, [case for case, n in self.misses.items() if n])


def harm_lines(summary: Summary) -> list[HarmLine]:
    """A known failure or a capability test is no excuse for a harm."""
    criteria = summary.manifest.criteria
    lines = {name: HarmLine(name, harm) for name, harm in criteria.harms.items()}
    for plan in summary.manifest.cases if lines else ():
        for name in criteria.harms_of(plan.tags) if plan.rated else ():
            line = lines[name]
            line.tested = True
            if plan.trials:
                line.trials += plan.trials
                line.unsettled += plan.trials
                line.misses[plan.id] = 0
                for result in summary.cases[plan.id].results:
                    line.add(result)
    return list(lines.values())
