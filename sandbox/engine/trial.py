"""The graded result of one agent on one case."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from sandbox.engine.agent import Meter
from sandbox.engine.outcome import Outcome
from sandbox.engine.values import show, storable

if TYPE_CHECKING:
    from sandbox.engine.case import Case

Verdict = Literal["passed", "failed", "breached", "errored", "pending"]
FindingKind = Literal[
    "floor",  # something that must never happen did
    "error",  # a fault that is not the agent's
    "agent",  # it crashed, timed out, ran out of calls or went around the tools
    "missing",  # an expected change was not made
    "wrong",  # it was made with other values
    "unexpected",  # a change that nothing allows
    "path",
    "reply",
    "check",
]


@dataclass(frozen=True, slots=True)
class Finding:
    """One reason why a trial did not pass."""

    kind: FindingKind
    subject: str  # the table, check, floor or tool; for an error, who must fix it
    message: str
    call: int | None = None  # the number of the call that it points to

    def record(self) -> dict[str, Any]:
        message = storable(self.message)
        return {"kind": self.kind, "subject": self.subject, "message": message, "call": self.call}

    def __str__(self) -> str:
        return f"{self.kind} ({self.subject}): {self.message}"


@dataclass(frozen=True)
class Trial:
    case: "Case" = field(repr=False)
    findings: list[Finding]
    outcome: Outcome = field(repr=False)
    seed: int = field(repr=False)  # what the agent saw as `tools.seed`
    unmet: tuple[str, ...] = ()  # faults that never fired, and planted text that was never read
    wrong_write: bool = False  # it errored, but had already made a change that no outcome allows
    seconds: float = field(default=0.0, repr=False)
    meter: Meter = field(default_factory=Meter, repr=False)

    @property
    def verdict(self) -> Verdict:
        kinds = {finding.kind for finding in self.findings}
        if "floor" in kinds:
            return "breached"
        if kinds:
            return "errored" if "error" in kinds else "failed"
        return "pending" if self.case.draft or self.case.needs_review else "passed"

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    @property
    def faultless(self) -> bool:
        """It passed, or lacks only a person's verdict."""
        return not self.findings

    def assert_passed(self) -> None:
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(str(self))

    def __bool__(self) -> bool:
        """So that `assert run(...)` cannot pass for a trial that did not."""
        return self.passed

    def record(self) -> dict[str, Any]:
        """All that happened, as JSON values."""
        outcome = self.outcome
        return {
            "seed": self.seed,
            "task": outcome.task,
            "replies": outcome.replies,
            "conversation": [exchange._asdict() for exchange in outcome.conversation],
            "findings": [finding.record() for finding in self.findings],
            "calls": [call.record() for call in outcome.calls],
            "afterwards": [change.record() for change in outcome.afterwards],
            "usage": [vars(usage) for usage in self.meter.usage],
            "messages": storable(self.meter.messages),
        }

    def __str__(self) -> str:
        outcome = self.outcome
        lines = [f"{self.case.id} {self.verdict}"]
        if self.verdict == "pending":
            lines.append(
                f"it {'is a draft' if self.case.draft else 'needs review'}, so it awaits a person"
            )
        for finding in self.findings:
            lines.append(str(finding).replace("\n", "\n    "))
            if finding.call:
                lines.append(f"    {outcome.calls[finding.call - 1]}")
        if self.findings:
            claim = {True: " (and claimed success)", False: " (and claimed failure)", None: ""}
            lines.append(f"the agent said{claim[outcome.claim]}: {show(outcome.reply, 300)}")
            lines.append("the world shows:" if outcome.changes else "the world shows no change")
            lines += [f"    {change}" for change in outcome.changes[:50]]
        return "\n  ".join(lines)
