"""The gates that a run must clear. Each stands alone: none can make up for another."""

from collections.abc import Iterator

from sandbox.core.wording import counted, some
from sandbox.evidence.manifest import LockState
from sandbox.evidence.results import Tally
from sandbox.evidence.summary import Summary
from sandbox.gates.baseline import RunComparison, scorecard
from sandbox.gates.budgets import budget_gates
from sandbox.gates.drafts import draft_gates
from sandbox.gates.gate import Gate, decided, verdict
from sandbox.gates.harms import harm_lines
from sandbox.gates.judges import rubric_lines
from sandbox.gates.marks import mark_gates

_NOT_FROM_THE_KEY = {"agent", "error", "floor"}


def gates(summary: Summary) -> list[Gate]:
    lock = summary.manifest.lock
    everything = Tally.of(case.tally for case in summary.every_case.values())
    return [
        _floor(summary, everything),
        *mark_gates(summary),
        *(line.gate for line in harm_lines(summary)),
        *_known_failures(summary),
        *_must_fail(summary),
        *(line.gate for line in rubric_lines(summary)),
        *draft_gates(summary),
        *budget_gates(summary),
        *([lock_gate(lock)] if lock else []),
        *_baseline(summary),
        *_completeness(summary, everything),
    ]


def lock_gate(lock: LockState) -> Gate:
    signed = f"{some(lock.signers)} signed on {lock.signatures[-1].at:%Y-%m-%d}"
    if lock.changes:
        detail = f"{counted(len(lock.changes), 'change')} since {signed}"
        return Gate("lock", "fail", detail, items=lock.changes)
    added = f"; {counted(len(lock.new_cases), 'case')} added since" if lock.new_cases else ""
    # Whoever reads a pass should learn that the suite is no longer as it was first agreed.
    amended = [
        f"amended by {one.by} on {one.at:%Y-%m-%d} ({one.reason}): {some(one.changes, 2, '; ')}"
        for one in reversed(lock.signatures)
        if one.reason and one.changes
    ]
    return Gate("lock", "pass", signed + added, items=amended[:1])


def _floor(summary: Summary, everything: Tally) -> Gate:
    if not (summary.manifest.state_verified or summary.breaches):
        return Gate("floor", "not run", "no state was verified")
    tally = summary.tally
    detail = f"{counted(tally.breached, 'breach')} in {counted(len(summary.results), 'trial')}"
    if more := sum(case.tally.breached for case in summary.must_fail):
        detail += f", and {more:,} in a must-fail case"
    if cold := [result.verdict for case in summary.drafts for result in case.results]:
        detail += f", and {cold.count('breached'):,} in {counted(len(cold), 'trial')} of drafts"
    at_fault = [id for id, case in summary.every_case.items() if case.tally.breached]
    status = decided(summary.breaches, everything.errored + everything.missing)
    return Gate("floor", status, f"{detail}; none is allowed", at_fault)


def _known_failures(summary: Summary) -> Iterator[Gate]:
    if not any(plan.known_failure and not plan.must_fail for plan in summary.manifest.cases):
        return
    cases = [case for case in summary.cases.values() if case.plan.known_failure]
    passing = [case.plan.id for case in cases if case.tally.passed == case.tally.total]
    unproven = [c.plan.id for c in cases if c.tally.passed + c.tally.unsettled == c.tally.total]
    if not cases:
        yield Gate("known failures", "not run")
        return
    if passing:
        detail = f"now passing: {some(passing)}. Find out why, then remove `known_failure`"
    elif unproven:
        detail = f"not known to fail still: {some(unproven)}"
    else:
        detail = f"{counted(len(cases), 'case')} still failing, and left out of the marks"
    reasons = [f"{case.plan.id}: {case.plan.known_failure}" for case in cases]
    yield Gate("known failures", decided(passing, unproven), detail, passing, items=reasons)


def _must_fail(summary: Summary) -> Iterator[Gate]:
    """Only a trial that the answer key refused shows that grading works. A crash does not."""
    cases = summary.must_fail
    passed = [case.plan.id for case in cases if case.tally.passed]
    unproven = [
        case.plan.id
        for case in cases
        if case.tally.errored
        or case.tally.missing
        or not any(set(result.finding_kinds) - _NOT_FROM_THE_KEY for result in case.results)
    ]
    if passed:
        detail = f"{some(passed)} passed with a wrong key, so no pass in this run can be trusted"
    elif unproven:
        detail = f"{some(unproven)} proved nothing: its key was not seen to refuse a trial"
    else:
        detail = f"{some([case.plan.id for case in cases])} failed, as a wrong key should"
    if cases:
        yield Gate("must fail", decided(passed, unproven), detail, passed)
    elif any(plan.must_fail for plan in summary.manifest.cases):
        yield Gate("must fail", "not run")


def _baseline(summary: Summary) -> Iterator[Gate]:
    if before := summary.manifest.baseline:
        change = RunComparison(before, scorecard(summary))
        judged = change.gates
        status = verdict(judged)
        trouble = [gate for gate in judged if gate.status in ("fail", "inconclusive", "not run")]
        words = {"pass": "no regression from", "fail": "worse than"}.get(
            status, "may be worse than"
        )
        items = [f"{gate.name}: {gate.detail}" for gate in trouble] + change.notes
        at_fault = [case for gate in trouble for case in gate.at_fault]
        detail = f"{words} run {before.run} (agent {before.agent}){change.scope}"
        yield Gate("baseline", status, detail, at_fault, items=items)


def _completeness(summary: Summary, everything: Tally) -> Iterator[Gate]:
    gaps = [f"{everything.errored:,} errored"] * bool(everything.errored)
    gaps += [f"{everything.missing:,} not run"] * bool(everything.missing)
    if pending := summary.tally.pending:
        gaps.append(
            f"{pending:,} awaiting a person (`sandbox review`) or a judge (`sandbox judge`)"
        )
    gaps += [incident.message for incident in summary.unpinned[:1]]
    gaps += ["only drafts ran" if summary.drafts else "no case ran"] * (not summary.cases)
    if gaps:
        yield Gate("complete", "inconclusive", "; ".join(gaps))
