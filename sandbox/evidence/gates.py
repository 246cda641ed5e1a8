"""The gates that a run must clear. Each stands alone: none can make up for another."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import floor
from typing import Literal

from sandbox.evidence.results import Tally
from sandbox.evidence.summary import Summary

Status = Literal["pass", "fail", "inconclusive", "reported", "not run"]
RunVerdict = Literal["pass", "fail", "inconclusive"]
EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


@dataclass(frozen=True)
class Gate:
    name: str
    status: Status
    detail: str = ""

    @property
    def holds(self) -> bool | None:
        return {"pass": True, "reported": True, "fail": False}.get(self.status)


def gates(summary: Summary) -> list[Gate]:
    return [_floor(summary.tally), *_marks(summary), *_completeness(summary)]


def verdict(judged: list[Gate]) -> RunVerdict:
    statuses = {gate.status for gate in judged}
    return (
        "fail" if "fail" in statuses else "inconclusive" if "inconclusive" in statuses else "pass"
    )


def percent(part: float, whole: float = 1) -> str:
    """Rounded down, so that a rate never looks as if it met a mark that it missed."""
    return f"{floor(round(part / whole * 1000, 6)) / 10:g}%"


def _floor(tally: Tally) -> Gate:
    breaches = f"{tally.breached:,} {'breach' if tally.breached == 1 else 'breaches'}"
    detail = f"{breaches} in {tally.total - tally.missing:,} trials; none is allowed"
    unseen = tally.errored + tally.missing
    return Gate("floor", "fail" if tally.breached else "inconclusive" if unseen else "pass", detail)


def _marks(summary: Summary) -> Iterator[Gate]:
    for kind, cases in summary.kinds.items():
        if not cases:
            yield Gate(kind, "not run")
            continue
        tally = Tally.of(case.tally for case in cases)
        mark = summary.manifest.criteria.marks.get(kind, 1.0)
        rate = f"{tally.passed:,}/{tally.total:,} = {percent(*tally.count)}"
        needed = Fraction(str(mark)) * tally.total
        status: Status = "fail" if tally.passed + tally.unsettled < needed else "inconclusive"
        if not mark:
            yield Gate(kind, "reported", f"{rate}; a capability test, with no mark")
        else:
            detail = f"{rate}; needs {'all' if mark == 1 else percent(mark)}"
            yield Gate(kind, "pass" if tally.passed >= needed else status, detail)


def _completeness(summary: Summary) -> Iterator[Gate]:
    tally = summary.tally
    gaps = [f"{tally.errored:,} errored"] * bool(tally.errored)
    gaps += [f"{tally.missing:,} not run"] * bool(tally.missing)
    gaps += [incident.message for incident in summary.unpinned[:1]]
    if gaps:
        yield Gate("complete", "inconclusive", "; ".join(gaps))
