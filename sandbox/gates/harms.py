"""Harm lines: how often the cases that test a harm were missed, and where the misses went."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from sandbox.core.wording import counted, some
from sandbox.evidence.criteria import Harm
from sandbox.evidence.results import Result
from sandbox.evidence.summary import Summary
from sandbox.gates.gate import Gate, decided


@dataclass
class HarmLine:
    """One harm's trials and misses in a run."""

    name: str
    harm: Harm
    tested: bool = False  # by a case of the suite, even one that a filter left out
    trials: int = 0
    unsettled: int = 0
    misses: dict[str, int] = field(default_factory=dict)  # for each case that ran
    destinations: Counter[str] = field(default_factory=Counter)  # where the misses ended up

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
        if missed or result.verdict != "errored":
            self.unsettled -= 1
        if missed:
            self.misses[result.case] += 1
            if place is not None:
                self.destinations[place] += 1

    @property
    def destinations_in_words(self) -> str:
        return some([f"{n:,} to {place}" for place, n in self.destinations.most_common()], 5)

    @property
    def gate(self) -> Gate:
        gate, allowed = partial(Gate, "harm", subject=self.name), self.harm.misses
        if not self.tested:
            return gate("fail", f"NONE: no case has the tag {self.harm.tag or self.name}")
        if not self.trials:
            return gate("not run")
        detail = f"{self.missed:,} of {counted(self.trials, 'trial')} missed"
        detail += f" ({self.destinations_in_words})" if self.destinations else ""
        detail += f", {self.unsettled:,} unknown" if self.unsettled else ""
        detail += f"; {allowed or 'none'} allowed; tested by {counted(len(self.misses), 'case')}"
        status = decided(self.missed > allowed, self.missed + self.unsettled > allowed)
        return gate(status, detail, [case for case, n in self.misses.items() if n])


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


def harm_gates(summary: Summary) -> Iterator[Gate]:
    return (line.gate for line in harm_lines(summary))
