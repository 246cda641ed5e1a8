"""May this agent ship? The gates and the rollout decide; what came later can only hold it back."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from sandbox.core.wording import counted, sentence, some
from sandbox.evidence.manifest import REFERENCE, Manifest
from sandbox.evidence.summary import UNSIGNED, Summary
from sandbox.gates.baseline import RunComparison
from sandbox.gates.gate import Gate, verdict
from sandbox.gates.harms import harm_lines
from sandbox.gates.rollout import Rollout
from sandbox.report.drift import Drift
from sandbox.report.other_runs import FailedRun, OtherRuns, is_readable
from sandbox.report.stories import Story
from sandbox.report.terms import gate_in_words

# The stories, the harms and the doubts say why these fail.
_EXPLAINED = "floor", "mark", "overall", "each case", "harm", "must fail", "lock", "baseline"
_CONDITIONS = "conditions for shipping (“gates”)"


@dataclass(frozen=True)
class Answer:
    """Whether the agent may ship, and why."""

    ship: Literal["yes", "no", "not shown"]
    headline: str
    reasons: list[str]
    stories: list[Story] = field(default_factory=list)  # they come before the other reasons

    @property
    def every_reason(self) -> list[str]:
        return [*map(str, self.stories), *self.reasons]

    def record(self) -> dict[str, Any]:
        return {"ship": self.ship, "headline": self.headline, "reasons": self.every_reason}


def answer(
    summary: Summary,
    gates: list[Gate],
    rollout: Rollout | None,
    drift: Drift,
    comparison: RunComparison | None,
    others: OtherRuns,
    stories: list[Story],
) -> Answer:
    doubts = [*_doubts_from(others, summary.manifest), *_doubts(summary, gates, drift, comparison)]
    found = _answer(summary, gates, rollout, list(map(sentence, doubts)))
    reasons = [*found.reasons, *map(sentence, _notes_from(others))]
    return replace(found, reasons=reasons, stories=stories)


def _answer(
    summary: Summary, gates: list[Gate], rollout: Rollout | None, doubts: list[str]
) -> Answer:
    status = verdict(gates)
    deciding = [gate for gate in gates if gate.status == status]
    if status == "fail":
        reasons = list(map(sentence, _failures(summary, deciding)))
        return Answer("no", "No. This run does not clear it to ship.", reasons + doubts)
    if status == "inconclusive":
        named = _named(summary, deciding)
        gaps = [gate.detail for gate in deciding if gate.kind == "complete"]
        gaps = [sentence(f"of its trials, {gap}" if gap[0].isdigit() else gap) for gap in gaps]
        reasons = [f"It fails none of the {_CONDITIONS}, but these are undecided: {named}.", *gaps]
        return Answer("not shown", "Not known. The run is inconclusive.", reasons + doubts)
    if doubts:
        reasons = [f"It fails none of the {_CONDITIONS}, but that is not enough.", *doubts]
        return Answer("not shown", "Not on this evidence.", reasons)
    reasons = [f"It meets all of the {_CONDITIONS}."]
    if rollout and rollout.next:
        reasons.append(f"Rollout stage {rollout.next} needs {'; '.join(rollout.lacks)}.")
    if summary.manifest.agent == REFERENCE:
        reasons.append("This is the suite's reference agent, and says nothing of any other.")
    if rollout is None:
        return Answer("yes", "Yes. The suite sets no rollout stages.", reasons)
    if rollout.earned is None:
        return Answer("not shown", "Not yet. No rollout stage is earned.", reasons)
    extent = "and no further" if rollout.next else "the widest"
    return Answer("yes", f"Yes, to rollout stage {rollout.earned}, {extent}.", reasons)


def _failures(summary: Summary, failed: list[Gate]) -> Iterator[str]:
    if summary.breaches:
        trials = counted(summary.breaches, "trial")
        yield f"It did what must never happen, in {trials}. Stop any rollout that is under way"
    for line in [line for line in harm_lines(summary) if line.missed > line.harm.misses][:3]:
        trials = f"{line.missed:,} of the {counted(line.trials, 'trial')} that test for it"
        about = f": “{line.harm.about.removesuffix('.')}”" if line.harm.about else ""
        yield f"The harm “{line.name}” occurred in {trials}{about}"
    yield f"It fails {len(failed):,} of the {_CONDITIONS}: {_named(summary, failed)}"
    unexplained = [gate for gate in failed if gate.kind not in _EXPLAINED]
    yield from (f"{gate.name}: {gate.detail}" for gate in unexplained[:3])


def _named(summary: Summary, gates: list[Gate]) -> str:
    return some([gate_in_words(gate, summary.manifest.criteria) for gate in gates], 6)


def _doubts_from(others: OtherRuns, manifest: Manifest) -> Iterator[str]:
    if breached := others.breached:
        advice = "If it has been mended outside its code, run it again with a new --agent-version"
        if is_readable(manifest):
            advice = (
                "A new --agent-version does not clear this unless a floor has changed too. If it "
                "was mended elsewhere, record that in its code, its prompt or a file that it names"
            )
        yield f"the same agent did what must never happen in {_breaches(breached)}. {advice}"
    if unreadable := others.unreadable:
        runs = counted(len(unreadable), "other run")
        yield f"{runs} cannot be read, and may hold a breach by this agent: {some(unreadable)}"


def _notes_from(others: OtherRuns) -> Iterator[str]:
    """What does not hold the answer back, but whoever signs it should know."""
    if failed := [one for one in others.failed if not one.breaches]:
        named = some([f"{one.run} ({some(one.failed_gates)})" for one in failed], 3, "; ")
        yield f"the same agent failed a gate in {counted(len(failed), 'other run')}: {named}"
    if others.other_versions:
        yield f"another version of this agent breached, in {_breaches(others.other_versions)}"


def _breaches(runs: list[FailedRun]) -> str:
    trials = counted(sum(one.breaches for one in runs), "trial")
    return f"{trials} of {counted(len(runs), 'other run')}: {some([one.run for one in runs])}"


def _doubts(
    summary: Summary, gates: list[Gate], drift: Drift, comparison: RunComparison | None
) -> Iterator[str]:
    for caveat in summary.caveats:
        yield caveat + (": no owner has approved it as the test" if caveat == UNSIGNED else "")
    if (lock := summary.manifest.lock) and lock.changes:
        yield f"the suite was changed after it was signed: {some(lock.changes, 2, '; ')}"
    if summary.manifest.state_verified and not drift.checked:
        yield "the suite was not found, so it may have changed since the run. Name it with --suite"
    if drift.changes:
        yield f"the run is out of date. Since it was made: {some(drift.changes, 3, '; ')}"
    if comparison and (status := comparison.verdict) != "pass":
        where = some([gate.name for gate in comparison.gates if gate.status == status])
        verb = "is" if status == "fail" else "may be"
        broken = f"; {counted(len(comparison.broken), 'case')} broken" if comparison.broken else ""
        yield f"it {verb} worse than run {comparison.before.run}: {where}{broken}"
    if not summary.caveats and (skipped := [g.name for g in gates if g.status == "not run"]):
        yield f"these gates were not run: {some(skipped, 5)}"
    if (rated := [g for g in gates if g.counts]) and all(g.status == "reported" for g in rated):
        yield "no case was held to a pass mark"
