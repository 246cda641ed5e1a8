"""The result of each trial, and how attempts and counts add up."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any

from sandbox.core.records import Finding

AttemptKey = tuple[str, int, int]  # case, trial, attempt
NOWHERE = "nowhere"  # the destination of work that a trial left in no place
VERDICTS = "passed", "failed", "breached", "errored", "pending"  # that grading gives
CHECKS = "checks"  # in `revised`: its Python checks could not judge it


@dataclass(slots=True)
class Result:
    """One attempt at one trial, in brief."""

    case: str
    trial: int  # from 0
    verdict: str  # one of VERDICTS, or "accepted" for a draft that a person passed
    attempt: int = 1
    reason: str = ""  # the first finding, as "kind: subject", to show and to group by
    finding_kinds: Sequence[str] = ()
    went: Mapping[str, str] | None = None  # for each harm, where the work ended up
    claim: bool | None = None
    wrong_write: bool = False  # it errored, but had already done something wrong
    unmet: Sequence[str] = ()  # faults that never fired, planted text that was never read
    calls: int = 0
    seconds: float = 0.0
    models: Sequence[str] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0  # these two are part of the input tokens
    cache_write_tokens: int = 0
    cost_usd: float | None = None  # None if no use was reported, or a model has no known price
    details: tuple[str, int, int] | tuple[()] = ()  # its full record's writer, offset and length
    near_miss: str = ""  # what went nearly wrong, if grading found no fault
    error_owner: str = ""  # who must fix it, if it errored
    # If it errored, what it may have had wrong: each `table.column`, and `CHECKS`. A stored
    # retry may list those that it mended.
    revised: Sequence[str] = ()
    annotation: Finding | None = None  # of a label, a judge or a completion
    # Earlier attempts that were cut off at a fault, which may have been a draft or a mistake.
    in_doubt: Sequence["Result"] = ()

    def record(self) -> dict[str, Any]:
        """What is stored. Labels and judgements are applied again each time that a run is read."""
        stored = {name: getattr(self, name) for name in STORED_FIELDS}
        if not self.revised:
            del stored["revised"]
        if not (self.cache_read_tokens or self.cache_write_tokens):
            del stored["cache_read_tokens"], stored["cache_write_tokens"]
        return stored

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Result":
        return cls(**record)

    @property
    def key(self) -> AttemptKey:
        return self.case, self.trial, self.attempt

    @property
    def faultless(self) -> bool:
        return self.verdict in ("passed", "pending", "accepted")


STORED_FIELDS = [one.name for one in fields(Result) if one.name not in ("annotation", "in_doubt")]


@dataclass(frozen=True)
class Completion:
    """What came of holding an attempt that was cut off beside its retry."""

    case: str
    trial: int
    attempt: int
    finding: dict[str, Any] | None  # the record of what is still in doubt, if anything

    @property
    def key(self) -> AttemptKey:
        return self.case, self.trial, self.attempt

    def applied(self, result: Result) -> Result:
        if self.finding is None:
            return replace(result, revised=())
        return replace(result, annotation=replace(Finding.from_record(self.finding), call=None))


@dataclass(frozen=True)
class Incident:
    """A worker's crash. Until it is pinned on a trial, the run cannot pass."""

    id: str
    message: str
    pinned: bool = False


def model_costs(attempts: Iterable[Result]) -> list[float | None]:
    """Of each attempt that used a model."""
    return [attempt.cost_usd for attempt in attempts if attempt.models]


def total_cost(costs: Sequence[float | None]) -> float | None:
    """None if there is no cost to add, or one of them is unknown."""
    return None if not costs or None in costs else sum(filter(None, costs))


def standing(attempts: Iterable[Result]) -> dict[tuple[str, int], Result]:
    """The attempt that counts for each trial: the last, unless an earlier one did harm."""
    counted: dict[tuple[str, int], Result] = {}
    cut_off: list[Result] = []
    for result in attempts:
        key = result.case, result.trial
        earlier = counted.get(key)
        counted[key] = result if earlier is None else _outranking(earlier, result)
        if result.verdict == "errored" and result.revised:
            cut_off.append(result)
    for one in sorted(cut_off, key=attrgetter("attempt")):
        retry = counted[one.case, one.trial]
        if retry.faultless and set(one.revised) - set(retry.revised):
            in_doubt = *retry.in_doubt, one
            counted[one.case, one.trial] = replace(retry, verdict="pending", in_doubt=in_doubt)
    return counted


def _outranking(one: Result, other: Result) -> Result:
    def rank(result: Result) -> tuple[bool, ...]:
        verdict = result.verdict
        harmful = verdict == "breached", verdict == "failed", result.wrong_write
        return *harmful, verdict != "errored"

    counted = max(other, one, key=lambda result: (rank(result), result.attempt))
    if counted.verdict == "errored" and counted.wrong_write:
        named = not counted.reason.startswith("error")  # format 1 kept only the error
        reason = counted.reason if named else "unexpected: before an error"
        return replace(counted, verdict="failed", reason=reason)
    return counted


def awaiting_a_person(result: Result) -> Result:
    """A result that is in doubt, with the reason."""
    first = result.in_doubt[0]
    if found := first.annotation:
        why = (
            "and its retry does not show that its work so far was right.\n"
            "That may have been a draft or a mistake. Say which with `sandbox review`."
        )
    else:
        why = "and has yet to be compared with its retry.\n`sandbox run --resume` does that."
    subject = found.subject if found else "not yet compared"
    why = f"attempt {first.attempt} was cut off, {why}"
    annotation = Finding("check" if found and found.kind == "check" else "wrong", subject, why)
    reason = f"draft or mistake: {subject}"
    return replace(result, verdict="pending", reason=reason, annotation=annotation)


@dataclass(slots=True)
class Tally:
    """Counts out of the trials that were planned, so that the denominator never shrinks."""

    total: int = 0
    passed: int = 0
    failed: int = 0
    breached: int = 0
    errored: int = 0
    doomed: int = 0  # errored trials that no retry can turn into a pass
    pending: int = 0  # no fault was found, and a person or a judge has yet to speak
    accepted: int = 0  # a draft's trials that a person passed

    @property
    def missing(self) -> int:
        ended = self.passed + self.failed + self.breached + self.errored
        return self.total - ended - self.pending - self.accepted

    @property
    def unsettled(self) -> int:
        """Trials that could yet pass."""
        return self.errored - self.doomed + self.missing + self.pending

    @property
    def at_best(self) -> int:
        """The passes, if every unsettled trial were to pass."""
        return self.passed + self.unsettled

    @property
    def count(self) -> tuple[int, int]:
        return self.passed, self.total

    def add(self, result: Result) -> None:
        setattr(self, result.verdict, getattr(self, result.verdict) + 1)
        if result.verdict == "errored" and result.wrong_write:
            self.doomed += 1

    @classmethod
    def of(cls, tallies: Iterable["Tally"]) -> "Tally":
        rows = map(attrgetter(*(field.name for field in fields(cls))), tallies)
        return cls(*map(sum, zip(*rows, strict=True)))

    def record(self) -> dict[str, int]:
        names = "total", "passed", "failed", "breached", "errored", "missing", "pending"
        return {name: getattr(self, name) for name in names}
