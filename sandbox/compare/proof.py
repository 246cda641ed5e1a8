"""Proof of a fix: the case fails on the old agent and passes on the new."""

from math import inf

from sandbox.core.wording import counted
from sandbox.errors import InputError, unknown
from sandbox.evidence import stats
from sandbox.evidence.results import Result
from sandbox.evidence.summary import Summary
from sandbox.gates.baseline import RunComparison, as_seen, at_best, scorecard
from sandbox.gates.evaluate import gates
from sandbox.gates.gate import Gate, decided
from sandbox.gates.judges import open_judge_gates


def prove_fix(old: Summary, new: Summary, cases: tuple[str, ...]) -> list[Gate]:
    for summary in old, new:
        for id in cases:
            if id not in summary.cases:
                problem = unknown("case", id, summary.cases)
                raise InputError(f"in run {summary.manifest.id}: {problem}")
    comparison = RunComparison(scorecard(old), scorecard(new))
    for id in cases:
        if id not in comparison.pairs:
            raise InputError(f"the case {id} changed between the runs, so they prove nothing")
    if moved := comparison.regraded:
        raise InputError(f"{moved[0]} changed between the runs, so they prove nothing")
    if old.manifest.seed != new.manifest.seed:
        raise InputError("the runs had different seeds, so they prove nothing")
    stopped = any("agent" in one.finding_kinds for id in cases for one in old.cases[id].results)
    if stopped and (old.manifest.timeout or inf) < (new.manifest.timeout or inf):
        raise InputError("the old agent had less time than the new, so the runs prove nothing")
    proofs = [
        gate for id in dict.fromkeys(cases) for gate in _proof(id, comparison, old.cases[id].worst)
    ]
    # A fix that breaches, or that passes a wrong key, is no fix.
    proofs += [g for g in gates(new) if g.kind in ("floor", "must fail") and g.holds is False]
    return proofs + open_judge_gates(new)


def _proof(id: str, comparison: RunComparison, fault: Result | None) -> list[Gate]:
    old, new = comparison.pairs[id]
    failed, still = (case.total - case.passed - case.unsettled for case in (old, new))
    before = f"the old agent failed {failed:,} of {counted(old.total, 'trial')}"
    if failed and fault and fault.reason:  # an agent that is merely broken fails too
        before += f" ({fault.reason})"
    after = f"the new agent passed {new.passed:,} of {counted(new.total, 'trial')}"
    # An agent that fails now and then also has clean runs, with nothing fixed.
    clean = new.total, new.total
    luck = not stats.compare_paired([at_best(old)], [clean]).better
    unshown = as_seen(old) == (old.total, old.total)
    if unshown:
        before += ", so the case does not show the fault"
    elif failed and luck:
        before += ", so a clean run could be luck. Add --trials"
    if old.unsettled:
        before += f"; {old.unsettled:,} with no verdict"
    if new.unsettled:
        after += f"; {new.unsettled:,} with no verdict"
    return [
        Gate("before", decided(unshown, luck or old.unsettled), before, subject=id),
        Gate("after", decided(still, new.unsettled), after, subject=id),
    ]
