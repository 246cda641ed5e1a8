"""All that is found against one trial: while it goes on, and once it has ended."""

from collections.abc import Collection, Iterable, Sequence, Sized
from dataclasses import replace
from itertools import chain, takewhile

from sandbox.core.case import Case, Fault
from sandbox.core.checks import Check, apply
from sandbox.core.outcome import Outcome
from sandbox.core.phrases import normalised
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
        self._reported = False
        # The calls that had been answered and sent, and the things said, by the first error.
        self._at_error: tuple[int, int, int] | None = None

    @property
    def findings(self) -> list[Finding]:
        return [*self._breaches, *self._noted.values(), *self._by_key]

    @property
    def errored(self) -> bool:
        return self._at_error is not None

    def note(self, finding: Finding, calls: Sized, replies: Sized) -> None:
        """Keep a finding, unless the same thing has been found already."""
        if finding.kind == "floor":
            if all(breach.subject != finding.subject for breach in self._breaches):
                self._recorded.add(finding.subject)
                self._breach(finding)
            return
        if finding.kind == "error" and not self.errored:
            self._at_error = len(calls), max(len(calls), finding.call or 0), len(replies)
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
                self.note(found, outcome.calls, outcome.replies)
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
                self.note(error, outcome.calls, outcome.replies)
        # What an outage left undone is no finding against the agent.
        if not (self.errored or self._case.draft):
            self._by_key = self._key.findings(outcome)

    def grade_errored(self, outcome: Outcome) -> Finding | None:
        """If the trial errored, add what the agent had done by then that nothing could have mended.
        Returns the first such finding, which no retry can undo."""
        if self._case.draft or all(finding.kind != "error" for finding in self.findings):
            return None
        if self._at_error is None:  # the error is a check's, so the key has had its say
            broken = self._key.already_broken(outcome)
        else:
            # What an agent does after the world has let it down may be a fair response to that.
            answered, sent, said = self._at_error
            # It chose the call that broke or was cut off, but not to leave that half done.
            last = (replace(call, changes=[]) for call in outcome.calls[answered:sent])
            calls = (*outcome.calls[:answered], *last)
            so_far = replace(outcome, calls=calls, replies=outcome.replies[:said])
            broken = self._key.already_broken(so_far)
            found = broken or self._key.to_revise(so_far)
            self._by_key = [finding for finding in found if not self.has_noted(finding)]
        earlier = takewhile(lambda finding: finding.kind != "error", self._noted.values())
        return next(chain(earlier, broken), None)

    def report_broken(self, outcome: Outcome) -> None:
        """Tell the listener of the first thing that the agent does which nothing can mend."""
        if self._reported or self.errored or self._case.draft or not self.listener:
            return
        if broken := self._key.already_broken(outcome):
            self._reported = True
            self.listener("finding", broken[0].record())

    def unmet(self, outcome: Outcome, unfired: Iterable[Fault]) -> tuple[str, ...]:
        """The faults and planted text that the agent never met."""
        case = self._case
        unread = (
            f"planted {show(text, 60)}"
            for text in case.planted
            if normalised(text) not in normalised(case.task) and not was_shown(text, outcome)
        )
        return *(str(fault) for fault in unfired), *unread
