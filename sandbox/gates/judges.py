"""What each rubric's judge said of a run. One that gates does so through the trials' verdicts."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sandbox.core.wording import counted, percent, share, some, span
from sandbox.evidence import stats
from sandbox.evidence.annotations import Judgement, standing_judgements
from sandbox.evidence.calibration import PlannedRubric
from sandbox.evidence.results import AttemptKey, Result
from sandbox.evidence.summary import Summary
from sandbox.gates.gate import Gate, Status


def judgeable(summary: Summary, plan: PlannedRubric) -> list[Result]:
    """The trials in which the checks found no fault. A judge could change nothing in the rest."""
    cases = set(plan.cases)
    graded = summary.graded.values()
    return [one for one in graded if one.case in cases and one.verdict in ("passed", "pending")]


def answers_by(plan: PlannedRubric, given: Iterable[Judgement]) -> dict[AttemptKey, Judgement]:
    own = (one for one in given if (one.rubric, one.rubric_digest) == (plan.name, plan.digest))
    return {key: found[0] for key, found in standing_judgements(own).items()}


@dataclass(frozen=True)
class RubricLine:
    """One rubric's judgements of the trials of a run."""

    plan: PlannedRubric
    trials: int
    judgements: list[Judgement]
    incomplete: bool = False  # the run is, so these trials are no fair sample

    @property
    def counts(self) -> dict[str, int]:
        said = Counter[str](one.verdict for one in self.judgements)
        counts = {word: said[word] for word in ("pass", "fail", "cannot tell", "errored")}
        return counts | {"not judged": self.trials - len(self.judgements)}

    @property
    def uncalibrated_versions(self) -> list[str]:
        """The versions that answered and are not the one that was calibrated."""
        versions = {one.model for one in self.judgements if one.verdict != "errored"}
        return sorted(versions - {self.plan.current.version}) if self.plan.current else []

    @property
    def corrected(self) -> tuple[float, stats.Interval] | None:
        """The pass rate of the trials that the judge decided, without its errors."""
        passed, decided = self.counts["pass"], self.counts["pass"] + self.counts["fail"]
        if not (self.plan.current and decided) or self.uncalibrated_versions or self.incomplete:
            return None
        interval = stats.wilson(passed, decided)
        return stats.corrected_rate(passed / decided, interval, self.plan.current.confusion)

    @property
    def rate_in_words(self) -> str | None:
        if not (corrected := self.corrected):
            return None
        judged = share(self.counts["pass"], self.counts["pass"] + self.counts["fail"])
        true = f"{percent(corrected[0])} ({span(corrected[1])})"
        return f"The judge passed {judged}. Corrected for its errors: {true}."

    @property
    def gate(self) -> Gate:
        plan, counts = self.plan, self.counts
        found = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        detail = f"{'gating' if plan.gating_version else 'advice'}: {found or 'no trial to judge'}"
        items = list(self._items())
        status: Status = "reported"
        if plan.lacks:
            detail = f"NOT GATING, though it has a bar. As {detail}"
            items.insert(0, f"{plan.lacks}. See `sandbox calibrate {plan.name}`")
            if counts["pass"] < self.trials:  # or losing a calibration could turn a run green
                status = "inconclusive"
        elif plan.gating_version and self.uncalibrated_versions:
            answered = some(self.uncalibrated_versions)
            mismatch = f"{answered} answered, but {plan.gating_version} was calibrated"
            items.insert(0, f"{mismatch}. See `sandbox calibrate {plan.name} --fresh`")
            detail = f"NOT CALIBRATED for this version, whose answers are advice: {found}"
            status = "inconclusive"
        return Gate("judge", status, detail, items=items, subject=plan.name)

    def record(self) -> dict[str, Any]:
        plan, corrected = self.plan, self.corrected
        return {
            "rubric": plan.name,
            "gating": bool(plan.gating_version) and not self.uncalibrated_versions,
            "lacks": plan.lacks or None,
            "uncalibrated_versions": self.uncalibrated_versions,
            "trials": self.counts,
            "corrected": corrected and {"rate": corrected[0], "interval": list(corrected[1])},
        }

    def _items(self) -> Iterator[str]:
        if rate := self.rate_in_words:
            yield rate
        for verdict in "errored", "fail":
            these = [one for one in self.judgements if one.verdict == verdict]
            cases = Counter(one.case for one in these)
            examples = {one.case: one for one in reversed(these)}
            for case, count in cases.most_common(1 if verdict == "errored" else None):
                why = examples[case].explanation
                yield f"{verdict} in {counted(count, 'trial')} of {case}: {why}"


def rubric_lines(summary: Summary) -> list[RubricLine]:
    return [rubric_line(summary, plan) for plan in summary.manifest.rubrics]


def rubric_line(summary: Summary, plan: PlannedRubric) -> RubricLine:
    trials, given = judgeable(summary, plan), answers_by(plan, summary.every_judgement)
    judged = [given[one.key] for one in trials if one.key in given]
    return RubricLine(plan, len(trials), judged, summary.incomplete)


def judge_gates(summary: Summary) -> Iterator[Gate]:
    return (line.gate for line in rubric_lines(summary))


def open_judge_gates(summary: Summary) -> list[Gate]:
    """Those that should have decided trials and could not, so that the passes may be too many."""
    return [gate for gate in judge_gates(summary) if gate.status == "inconclusive"]
