"""Choosing among several runs: the cheapest agent that clears every gate."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from sandbox.evidence.summary import Summary
from sandbox.gates.evaluate import gates
from sandbox.gates.gate import Gate, RunVerdict, decided, verdict


@dataclass(frozen=True)
class Candidate:
    summary: Summary
    gates: list[Gate]
    set_aside: list[str]  # why it cannot be chosen, even if it passes

    @property
    def clears(self) -> bool:
        return verdict(self.gates) == "pass" and not self.set_aside


class Choice:
    def __init__(self, summaries: Sequence[Summary]) -> None:
        # A run of an easier suite must not win. The usual suite counts; in a tie, the last run's.
        tests = [_test(summary) for summary in summaries]
        [(usual, _)] = Counter(reversed(tests)).most_common(1)
        other = ["its cases, checks or marks are not those of the other runs"]
        self.candidates = [
            Candidate(one, gates(one), one.shortfalls + other * (test != usual))
            for one, test in zip(summaries, tests, strict=True)
        ]
        self.clearing = [one.summary for one in self.candidates if one.clears]
        self.unpriced = [one for one in self.clearing if one.trial_cost_usd is None]
        priced = (one for one in self.clearing if one.trial_cost_usd is not None)
        self.cheapest = min(priced, key=lambda one: one.trial_cost_usd or 0, default=None)

    @property
    def verdict(self) -> RunVerdict:
        all_fail = all(verdict(one.gates) == "fail" for one in self.candidates)
        return decided(all_fail, not self.clearing)


def _test(summary: Summary) -> Hashable:
    manifest = summary.manifest
    cases = frozenset(
        (case.id, case.kind, case.digest, case.tags, bool(case.known_failure), case.must_fail)
        for case in manifest.cases
    )
    return cases, manifest.criteria.model_dump_json(), frozenset(manifest.grading.items())
