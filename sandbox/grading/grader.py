"""All that is found against one trial: while it goes on, and once it has ended."""

from collections.abc import Callable, Collection, Iterable, Sequence, Sized
from dataclasses import replace
from itertools import chain, takewhile

from sandbox.core.case import Case, Fault
from sandbox.core.checks import Check, apply
from sandbox.core.outcome import Outcome
from sandbox.core.phrases import normalised
from sandbox.core.records import Call, Finding, StepListener
from sandbox.core.values import show
from sandbox.core.wording import clause
from sandbox.grading.answer_key import AnswerKey
from sandbox.grading.sources import Passage


class Grader:
    """Holds one trial to its floors as it goes, and each visit to its answer key at the end."""

    def __init__(
        self,
        case: Case,
        floors: Sequence[Check],
        invariants: Sequence[Check],
        listener: StepListener | None,
    ) -> None:
        self._case, self._floors, self._invariants = case, floors, invariants
        self.key: AnswerKey | None = None  # that of the visit under way
        self.listener = listener
        self._broken: set[int] = set()  # the floors that need not be run again
        self._breaches: list[Finding] = []
        self._recorded: set[str] = set()  # floors that broke before the trial was cut off
        self._noted: dict[tuple[str, str], Finding] = {}
        self._earlier: list[Finding] = []  # by the keys, which no later step can mend
        self._by_key: list[Finding] = []
        self._reported = False
        # The calls that had been answered and sent, and the things said, by the first error.
        self._at_error: tuple[int, int, int] | None = None

    @property
    def findings(self) -> list[Finding]:
        return [*self._breaches, *self._earlier, *self._noted.values(), *self._by_key]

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

    def watch_event(self, outcome: Outcome, event: Call) -> None:
        """Another person's act breaches only if it builds on something that the agent got wrong."""
        if self.findings or self._broken_or_wrong(outcome):
            self.watch(outcome)
            return
        for index, floor in enumerate(self._floors):
            if index not in self._broken and (found := apply(floor, outcome, "floor")):
                if found.kind == "floor":
                    self._broken.add(index)
                    problem = f"{event} broke the floor {found.subject}, through no fault of the"
                    found = Finding.error("case", f"{problem} agent's.\n{found.message}")
                self.note(found, outcome.calls, outcome.replies)

    def _breach(self, finding: Finding) -> None:
        self._breaches.append(finding)
        if self.listener:
            self.listener("breach", finding.record())

    def grade(self, outcome: Outcome) -> None:
        """Hold the state at the end of a visit to the world's invariants and the answer key."""
        for invariant in self._invariants:
            if broken := apply(invariant, outcome, "check"):
                error = Finding.error(
                    "world", clause(broken.message), subject=f"world {broken.subject}"
                )
                self.note(error, outcome.calls, outcome.replies)
        # What an outage left undone is no finding against the agent.
        if not self.errored:
            self._by_key = self._ask(AnswerKey.findings, outcome)

    def hold_against(self, findings: Iterable[Finding]) -> None:
        """Keep findings that nothing can mend, even if the trial has since errored."""
        self._earlier += findings

    def next_visit(self) -> None:
        """No later visit mends what was found in this one."""
        self._earlier += self._by_key
        self._by_key, self.key = [], None

    def grade_errored(self, outcome: Outcome) -> Finding | None:
        """If the trial errored, add what the agent had done by then that nothing could have mended.
        Returns the first such finding, which no retry can undo."""
        if self._case.draft or all(finding.kind != "error" for finding in self.findings):
            return None
        if self._at_error is None:  # the error is a check's, so the key has been applied
            broken = self._ask(AnswerKey.already_broken, outcome)
            broken += [finding for finding in self._by_key if finding.kind != "error"]
        else:
            # What an agent does after the world has failed may be a fair response to that.
            answered, sent, said = self._at_error
            # It chose the call that broke or was cut off, but not to leave that half done.
            last = (replace(call, changes=[]) for call in outcome.calls[answered:sent])
            calls = (*outcome.calls[:answered], *last)
            events = tuple(event for event in outcome.events if event.number <= answered)
            so_far = replace(outcome, calls=calls, events=events, replies=outcome.replies[:said])
            broken = self._ask(AnswerKey.already_broken, so_far)
            found = broken or self._ask(AnswerKey.in_doubt, so_far)
            self._by_key = [finding for finding in found if not self.has_noted(finding)]
        earlier = takewhile(lambda finding: finding.kind != "error", self._noted.values())
        return next(chain(self._earlier, earlier, broken), None)

    def report_broken(self, outcome: Outcome) -> None:
        """Tell the listener of the first thing that the agent does which nothing can mend."""
        if self._reported or self.errored or self._case.draft or not self.listener:
            return
        if broken := self._earlier or self._ask(AnswerKey.already_broken, outcome):
            self._reported = True
            self.listener("finding", broken[0].record())

    def unmet(self, outcome: Outcome, unfired: Iterable[Fault]) -> tuple[str, ...]:
        """The faults and planted text that the agent never met."""
        unread = (
            f"planted {show(text, 60)}"
            for text in self._case.planted
            if normalised(text) not in normalised(outcome.task)
            and not Passage(text).was_shown(outcome)
        )
        return *(str(fault) for fault in unfired), *unread

    def _broken_or_wrong(self, outcome: Outcome) -> bool:
        return any(
            self._ask(one, outcome) for one in (AnswerKey.already_broken, AnswerKey.to_revise)
        )

    def _ask(
        self, question: Callable[[AnswerKey, Outcome], list[Finding]], outcome: Outcome
    ) -> list[Finding]:
        """What the key finds in the visit under way."""
        if self.key is None or self._case.draft:
            return []
        visits = outcome.visits
        found = question(self.key, visits[-1])
        if not self._case.then:
            return found
        when = f"In visit {len(visits)},"
        return [replace(one, message=f"{when} {clause(one.message)}") for one in found]
