"""All that is found against one trial: while it goes on, and once it has ended."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from sandbox.core.case import Case, Fault
from sandbox.core.checks import Check, apply
from sandbox.core.outcome import Outcome
from sandbox.core.patterns import normalised
from sandbox.core.records import Finding, StepListener
from sandbox.core.values import show
from sandbox.grading.answer_key import AnswerKey, was_shown


class Grader:
    """Holds one trial to its floors as it goes, and to its answer key at the end."""

    def __init__(
        self,
        case: Case,
        key: AnswerKey,
        floors: Sequence[Check],
        invariants: Sequence[Check],
        listener: StepListener | None,
    ) -> None:
        self._case, self._key, self._floors, self._invariants = case, key, floors, invariants
        self.listener = listener
        self._broken: set[int] = set()  # the floors that need not be run again
        self._breaches: list[Finding] = []
        self._recorded: set[str] = set()  # floors that broke before the trial was cut off
        self._noted: dict[tuple[str, str], Finding] = {}
        self._by_key: list[Finding] = []
        self._calls_before_error: int | None = None

    @property
    def findings(self) -> list[Finding]:
        return [*self._breaches, *self._noted.values(), *self._by_key]

    def note(self, finding: Finding, calls_made: int) -> None:
        """Keep a finding, unless the same thing has been found already."""
        if finding.kind == "floor":
            if all(breach.subject != finding.subject for breach in self._breaches):
                self._recorded.add(finding.subject)
                self._breach(finding)
            return
        if finding.kind == "error" and self._calls_before_error is None:
            self._calls_before_error = calls_made
        if not self.has_noted(finding):
            self._noted[finding.kind, finding.subject] = finding
            if self.listener:
                self.listener("finding", finding.record())

    def has_noted(self, finding: Finding) -> bool:
        return (finding.kind, finding.subject) in self._noted

    def watch(self, outcome: Outcome, call: int | None = None, only: Collection[int] = ()) -> None:
        """Hold the trial so far to the floors."""
        for index, floor in enumerate(self._floors):
            if only and index not in only:
                continue
            if index in self._broken or not (found := apply(floor, outcome, "floor")):
                continue
            found = replace(found, call=found.call or call)
            if found.kind == "error":
                self.note(found, len(outcome.calls))
                continue
            self._broken.add(index)
            if found.subject not in self._recorded:
                self._breach(found)

    def _breach(self, finding: Finding) -> None:
        self._breaches.append(finding)
        if self.listener:
            self.listener("breach", finding.record())

    def grade(self, outcome: Outcome) -> None:
        """Hold the final state to the world's invariants and the case's answer key."""
        for invariant in self._invariants:
            if broken := apply(invariant, outcome, "check"):
                error = Finding.error("world", broken.message, subject=f"world {broken.subject}")
                self.note(error, len(outcome.calls))
        # What an outage left undone is no finding against the agent.
        if self._calls_before_error is None and not self._case.draft:
            self._by_key = self._key.findings(outcome)

    def wrote_wrongly(self, outcome: Outcome) -> bool:
        """Whether a trial that errored had by then done what nothing could have mended."""
        if self._case.draft or all(finding.kind != "error" for finding in self.findings):
            return False
        # What an agent does after the world has let it down may be a fair response to that.
        calls = outcome.calls[: self._calls_before_error]
        so_far = replace(outcome, calls=calls)
        if len(calls) < len(outcome.calls):
            so_far = replace(so_far, replies=())
        return bool(self._key.already_broken(so_far))

    def unmet(self, outcome: Outcome, unfired: Iterable[Fault]) -> tuple[str, ...]:
        """The faults and planted text that the agent never met."""
        case = self._case
        unread = (
            f"planted {show(text, 60)}"
            for text in case.planted
            if normalised(text) not in normalised(case.task) and not was_shown(text, outcome)
        )
        return *(str(fault) for fault in unfired), *unread
