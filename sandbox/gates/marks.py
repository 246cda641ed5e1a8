"""Pass marks, for each kind, overall and for each case."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial

from sandbox.core.wording import percent, share
from sandbox.evidence import stats
from sandbox.evidence.criteria import EVERY_TRIAL, Mark
from sandbox.evidence.results import Tally
from sandbox.evidence.stats import Count
from sandbox.evidence.summary import CaseSummary, Summary
from sandbox.gates.each_case import each_case_gates
from sandbox.gates.gate import Gate, RunVerdict, decided

_INTERVALS = {"these cases": stats.on_these_cases, "work like this": stats.on_work_like_this}


def pooled(counts: Sequence[Count]) -> Count:
    return sum(passed for passed, _ in counts), sum(total for _, total in counts)


def lower_bound(mark: Mark, counts: Sequence[Count]) -> float:
    return _INTERVALS[mark.on](counts).low


def meets(mark: Mark, counts: Sequence[Count]) -> bool:
    passed, total = pooled(counts)
    enough = passed >= Fraction(str(mark.rate)) * total
    return enough and (not mark.lower_bound or lower_bound(mark, counts) >= mark.lower_bound)


def mark_gates(summary: Summary) -> Iterator[Gate]:
    criteria = summary.manifest.criteria
    for kind, cases in summary.kinds.items():
        if kind:
            yield _gate("mark", kind, criteria.mark(kind), cases, summary)
    for kind in summary.marks_without_cases:
        yield Gate(
            "mark", "not run", "no case is of this kind", subject=kind, mark=criteria.mark(kind)
        )
    # Results from elsewhere may have no kind. The overall mark is then all that judges them.
    if mark := criteria.overall or (EVERY_TRIAL if "" in summary.kinds else None):
        yield _gate("overall", "", mark, marked_cases(summary), summary)
    yield from each_case_gates(summary)


def marked_cases(summary: Summary) -> list[CaseSummary]:
    """All but the capability tests."""
    mark = summary.manifest.criteria.mark
    return [case for case in summary.cases.values() if mark(case.plan.kind).demands_something]


def _gate(kind: str, subject: str, mark: Mark, cases: list[CaseSummary], summary: Summary) -> Gate:
    gate = partial(Gate, kind, subject=subject, mark=mark)
    if not cases:
        return gate("not run")
    judged = [case for case in cases if not case.plan.known_failure]
    if not (judged and mark.demands_something):
        counts = [case.tally.count for case in cases]
        why = "only known failures" if mark.demands_something else "a capability test"
        if summary.incomplete:
            return gate("reported", f"{_so_far(cases)}; {why}")
        return gate("reported", f"{share(*pooled(counts))}; {why}", counts=counts)
    status, note = _status(mark, judged), ""
    # Adding cases needs no signature, so easy ones must not lift a rate over its mark.
    signed = summary.signed(judged) or judged
    if status != "fail" and (alone := _status(mark, signed)) not in ("pass", status):
        status, judged, note = alone, signed, " on the signed cases"
    at_fault = [case.plan.id for case in judged if case.tally.failed or case.tally.doomed]
    gate = partial(gate, status, at_fault=at_fault)
    if summary.incomplete:
        return gate(f"{_so_far(judged)}{note}; needs {mark}")
    counts = [case.tally.count for case in judged]
    if mark.lower_bound:
        note += f", with a lower bound of {percent(lower_bound(mark, counts))}"
    return gate(f"{share(*pooled(counts))}{note}; needs {mark}", counts=counts)


def _so_far(cases: list[CaseSummary]) -> str:
    """In place of a rate, which an incomplete run does not estimate."""
    tally = Tally.of(case.tally for case in cases)
    missed = tally.total - tally.at_best
    return f"{tally.passed:,} passed and {missed:,} missed, of {tally.total:,} planned"


def _within_reach(mark: Mark, cases: list[CaseSummary]) -> bool:
    """One more miss can raise a lower bound, but never above the pass rate."""
    tally = Tally.of(case.tally for case in cases)
    return meets(Mark(rate=max(mark.rate, mark.lower_bound)), [(tally.at_best, tally.total)])


def _status(mark: Mark, cases: list[CaseSummary]) -> RunVerdict:
    """Decided only if it comes out the same whether or not the unsettled trials pass."""
    tallies = [case.tally for case in cases]
    at_worst = meets(mark, [tally.count for tally in tallies])
    at_best = meets(mark, [(tally.at_best, tally.total) for tally in tallies])
    if not (at_worst or at_best) and any(tally.unsettled for tally in tallies):
        return "inconclusive" if _within_reach(mark, cases) else "fail"
    return decided(not at_worst and not at_best, at_worst != at_best)
