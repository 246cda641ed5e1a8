"""A gate's answer, and what the answers of several come to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from sandbox.evidence.stats import Count

Status = Literal["pass", "fail", "inconclusive", "reported", "not run"]
RunVerdict = Literal["pass", "fail", "inconclusive"]
EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


@dataclass(frozen=True)
class Gate:
    name: str
    status: Status
    detail: str = ""
    at_fault: Sequence[str] = ()  # the cases that count against it
    counts: Sequence[Count] = ()  # of its cases, if it judges a pass rate
    items: Sequence[str] = ()  # more to say, a line each

    @property
    def holds(self) -> bool | None:
        return {"pass": True, "reported": True, "fail": False}.get(self.status)


def decided(fails: object, in_doubt: object = False) -> RunVerdict:
    return "fail" if fails else "inconclusive" if in_doubt else "pass"


def verdict(judged: Iterable[Gate]) -> RunVerdict:
    statuses = {gate.status for gate in judged}
    return decided("fail" in statuses, "inconclusive" in statuses)
