"""A run's results, arranged by case and kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from sandbox.evidence.criteria import KINDS
from sandbox.evidence.manifest import Manifest, PlannedCase
from sandbox.evidence.results import Incident, Result, Tally, standing

_SEVERITY = {"breached": 0, "failed": 1, "errored": 2}


@dataclass
class CaseSummary:
    plan: PlannedCase
    tally: Tally
    results: list[Result] = field(default_factory=list)  # the attempt that counts, by trial

    @property
    def worst(self) -> Result | None:
        """The trial to look at first, if any did not pass."""
        bad = (result for result in self.results if result.verdict != "passed")
        return min(bad, key=lambda result: _SEVERITY[result.verdict], default=None)


class Summary:
    def __init__(
        self, manifest: Manifest, attempts: Sequence[Result], incidents: Iterable[Incident] = ()
    ) -> None:
        self.manifest = manifest
        self.attempts = attempts
        self.unpinned = [incident for incident in incidents if not incident.pinned]
        self.cases = {plan.id: CaseSummary(plan, Tally(plan.trials)) for plan in manifest.selected}
        for result in standing(attempts).values():
            case = self.cases[result.case]
            case.tally.add(result)
            case.results.append(result)
        for case in self.cases.values():
            case.results.sort(key=lambda result: result.trial)
        self.tally = Tally.of(case.tally for case in self.cases.values())

    @cached_property
    def results(self) -> list[Result]:
        return [result for case in self.cases.values() for result in case.results]

    @cached_property
    def kinds(self) -> dict[str, list[CaseSummary]]:
        """The cases that ran, for every kind of the suite. A filter may leave a kind with none."""
        present = dict.fromkeys(plan.kind for plan in self.manifest.cases)
        order = [*(kind for kind in KINDS if kind in present), *present]
        kinds: dict[str, list[CaseSummary]] = {kind: [] for kind in order}
        for case in self.cases.values():
            kinds[case.plan.kind].append(case)
        return kinds

    @cached_property
    def claims(self) -> list[Result]:
        """The trials in which the agent gave its own verdict."""
        return [result for result in self.results if result.claim is not None]

    @cached_property
    def contradictions(self) -> list[Result]:
        """The claims that the world's state refutes."""
        judged = (result for result in self.claims if result.verdict != "errored")
        return [result for result in judged if result.claim != (result.verdict == "passed")]

    @cached_property
    def models(self) -> list[str]:
        return sorted({model for attempt in self.attempts for model in attempt.models})

    @cached_property
    def cost_usd(self) -> float | None:
        """What every attempt cost, or None if that is not known."""
        costs = [attempt.cost_usd for attempt in self.attempts if attempt.models]
        return None if not costs or None in costs else sum(filter(None, costs))

    @property
    def caveats(self) -> list[str]:
        """Why this run, even if it passes, is less than the evidence that the suite asks for."""
        manifest, caveats = self.manifest, []
        if len(self.cases) < len(manifest.cases):
            caveats.append(f"only {len(self.cases)} of {len(manifest.cases)} cases were selected")
        if manifest.trials < manifest.suite_trials:
            asked = f"the suite asks for {manifest.suite_trials} trials a case"
            caveats.append(f"{asked}, not {manifest.trials}")
        if manifest.agent_is_default:
            caveats.append("no --agent was given, so the suite's reference agent ran")
        return caveats
