"""A run's results, arranged by case and kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil

from sandbox.errors import InputError
from sandbox.evidence.annotations import (
    Judgement,
    Label,
    annotated,
    standing_judgements,
    standing_labels,
)
from sandbox.evidence.criteria import KINDS
from sandbox.evidence.manifest import SERVED, Manifest, PlannedCase
from sandbox.evidence.results import (
    Incident,
    Result,
    Tally,
    awaiting_a_person,
    model_costs,
    standing,
    total_cost,
)
from sandbox.evidence.stats import Interval, wilson

UNSIGNED = "the suite is unsigned"
_CERTAIN_TO_FAIL = "it stopped once it was certain to fail, so its rates are not estimates"
_NOT_ALL_RAN = "some trials did not run, so its rates are not estimates"
_SEVERITY = {"breached": 0, "failed": 1, "errored": 2}


@dataclass
class CaseSummary:
    """One case of a run: what was planned, and how its trials ended."""

    plan: PlannedCase
    tally: Tally
    results: list[Result] = field(default_factory=list)  # the attempt that counts, by trial

    @property
    def worst(self) -> Result | None:
        """The trial to look at first, if any went wrong."""
        bad = (result for result in self.results if result.verdict in _SEVERITY)
        return min(bad, key=lambda result: _SEVERITY[result.verdict], default=None)

    @property
    def in_doubt(self) -> list[Result]:
        """The trials that a person has yet to settle because of an attempt that was cut off."""
        return [one for one in self.results if one.in_doubt and one.verdict == "pending"]

    def no_result(self, trial: int) -> InputError:
        known = f"Its trials are 0 to {self.tally.total - 1}."
        return InputError(f"{self.plan.id} has no result for trial {trial}. {known}")


class Summary:
    """The verdict of each trial, and their counts. Gates, reports and SQL all read this."""

    def __init__(
        self,
        manifest: Manifest,
        attempts: Sequence[Result],
        incidents: Iterable[Incident] = (),
        labels: Iterable[Label] = (),
        judgements: Sequence[Judgement] = (),
    ) -> None:
        self.manifest = manifest
        self.attempts = attempts
        self.unpinned = [incident for incident in incidents if not incident.pinned]
        every = {plan.id: CaseSummary(plan, Tally(plan.trials)) for plan in manifest.selected}
        self.graded = standing(attempts)  # by case and trial, before labels and judges
        self.labels = standing_labels(labels)
        self.judgements = standing_judgements(judgements)
        self.every_judgement = judgements
        for result in self.graded.values():
            case, key = every[result.case], result.key
            annotations = self.labels.get(key, ()), self.judgements.get(key, ())
            result = annotated(result, case.plan, *annotations)
            if result.in_doubt and case.plan.must_fail:  # its wrong key let the retry through
                result = replace(result, verdict="passed")
            elif result.in_doubt and result.faultless and key not in self.labels:
                result = awaiting_a_person(result)  # since a judge sees only the retry
            case.tally.add(result)
            case.results.append(result)
        for case in every.values():
            case.results.sort(key=lambda result: result.trial)
        self.every_case = every
        # Of the cases that are in no rate, only the breaches count.
        self.cases = {id: case for id, case in every.items() if case.plan.rated}
        self.must_fail = [case for case in every.values() if case.plan.must_fail]
        self.drafts = [case for case in every.values() if case.plan.draft]
        self.breaches = sum(case.tally.breached for case in every.values())
        self.tally = Tally.of(case.tally for case in self.cases.values())

    @cached_property
    def results(self) -> list[Result]:
        return [result for case in self.cases.values() for result in case.results]

    @cached_property
    def kinds(self) -> dict[str, list[CaseSummary]]:
        """The cases that ran, for every kind of the suite. A filter may leave a kind with none."""
        present = dict.fromkeys(plan.kind for plan in self.manifest.cases if plan.rated)
        order = [*(kind for kind in KINDS if kind in present), *present]
        kinds: dict[str, list[CaseSummary]] = {kind: [] for kind in order}
        for case in self.cases.values():
            kinds[case.plan.kind].append(case)
        return kinds

    @property
    def marks_without_cases(self) -> list[str]:
        marks = self.manifest.criteria.marks.items()
        return [kind for kind, mark in marks if mark.demands_something and kind not in self.kinds]

    @cached_property
    def claims(self) -> list[Result]:
        """The trials in which the agent gave its own verdict."""
        return [result for result in self.results if result.claim is not None]

    @cached_property
    def contradictions(self) -> list[Result]:
        """The claims that the world's state refutes."""
        graded = (self.graded[result.case, result.trial] for result in self.claims)
        judged = (result for result in graded if result.verdict != "errored")
        return [one for one in judged if one.claim != one.faultless]

    @cached_property
    def models(self) -> list[str]:
        return sorted({model for attempt in self.attempts for model in attempt.models})

    @cached_property
    def paid_judgements(self) -> list[Judgement]:
        """Those that used a model, even if they errored or were replaced."""
        return [j for j in self.every_judgement if j.input_tokens or j.output_tokens or j.cost_usd]

    @cached_property
    def attempts_cost_usd(self) -> float | None:
        return total_cost(model_costs(self.attempts))

    @cached_property
    def judges_cost_usd(self) -> float | None:
        return total_cost([judgement.cost_usd for judgement in self.paid_judgements])

    @property
    def cost_usd(self) -> float | None:
        """What every attempt and judgement cost, or None if that is not known."""
        costs = [self.attempts_cost_usd] if self.models else []
        if self.paid_judgements:
            costs.append(self.judges_cost_usd)
        return total_cost(costs)

    @property
    def trial_cost_usd(self) -> float | None:
        """The mean cost of a trial, without judges."""
        cost = total_cost(model_costs(self.own_attempts))
        return cost and cost / len({(one.case, one.trial) for one in self.own_attempts})

    @cached_property
    def own_attempts(self) -> list[Result]:
        """Without those that errored, whose cost says nothing about the agent."""
        return [one for one in self.attempts if one.verdict != "errored" or one.wrong_write]

    def seconds(self, quantile: float) -> float | None:
        """The time within which this share of the trials ended. Errored ones say nothing."""
        times = sorted(result.seconds for result in self.results if result.verdict != "errored")
        return times[ceil(round(quantile * len(times), 6)) - 1] if any(times) else None

    def signed(self, cases: Iterable[CaseSummary]) -> list[CaseSummary]:
        """Without the cases that were added since the suite was signed."""
        new = set(self.manifest.lock.new_cases if self.manifest.lock else ())
        return [case for case in cases if case.plan.id not in new]

    @property
    def incomplete(self) -> bool:
        """Whether its rates are no estimates, so that nothing may give a range for them. The trials
        that ran are no fair sample, and a rate would take the others for misses."""
        return self.manifest.stopped_early or bool(self.tally.missing)

    def interval(self, count: int, trials: int) -> Interval | None:
        """For how often something happens in this run's trials."""
        return None if self.incomplete else wilson(count, trials)

    @property
    def shortfalls(self) -> list[str]:
        """How the run asked less than the suite does. A trial cut short has no time to breach."""
        manifest, found = self.manifest, self.manifest.shortfalls
        timeout, usual = manifest.timeout, manifest.suite_timeout
        if timeout and usual and timeout < usual and any(map(_stopped, self.attempts)):
            found.append(f"trials had only {timeout:g} s of the suite's {usual:g} s to finish")
        if self.incomplete:
            found.append(_CERTAIN_TO_FAIL if manifest.stopped_early else _NOT_ALL_RAN)
        return found

    @property
    def caveats(self) -> list[str]:
        """Why this run, even if it passes, is less than the evidence that the suite asks for."""
        return list(self.remedies)

    @property
    def remedies(self) -> dict[str, str]:
        """Each caveat, with what to do about it."""
        manifest = self.manifest
        whole = "Run the whole suite as it is for evidence to ship on."
        found = dict.fromkeys(self.shortfalls, whole)
        if not (manifest.imported_from or manifest.agent == SERVED):
            for caveat in found.keys() & {_CERTAIN_TO_FAIL, _NOT_ALL_RAN}:
                found[caveat] = "`sandbox run --resume` completes it."
        if manifest.agent_is_default:
            found["no --agent was given, so the suite's reference agent ran"] = "Name your own."
        if not manifest.state_verified:
            unverified = f"no state was verified, as this run is from {manifest.imported_from}"
            found[unverified] = "`sandbox run` verifies what an agent does."
        elif manifest.imported_from:
            again = f"the calls recorded in {manifest.imported_from} were made again"
            found[f"{again}, which is no fresh sample of an agent"] = "`sandbox run` takes one."
        elif manifest.lock is None:
            found[UNSIGNED] = "Its owner can sign it with `sandbox lock`."
        for kind in self.marks_without_cases:
            found[f"no case tests the mark for {kind}"] = "Add such cases, or remove the mark."
        for rubric in manifest.rubrics:
            if rubric.lacks:
                advice = f"the rubric {rubric.name} is only advice"
                found[advice] = "To let it gate, measure its judge with `sandbox calibrate`."
        return found


def _stopped(result: Result) -> bool:
    """The agent did not finish. A result does not say whether it crashed or timed out."""
    return "agent" in result.finding_kinds
