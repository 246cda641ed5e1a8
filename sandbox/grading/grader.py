"""All that is found against one trial: while it goes on, and once it has ended."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from sandbox.core.case import Fault
from sandbox.core.checks import apply
from sandbox.core.outcome import Outcome
from sandbox.core.patterns import normalised
from sandbox.core.records import Finding, net
from sandbox.core.values import show
from sandbox.engine.prepared_case import PreparedCase
from sandbox.grading.answer_key import was_shown

StepListener = Callable[[str, Any], None]
"""Told of each step before it is taken, and of each breach, so that a crash cannot hide either."""


class Grader:
    def __init__(self, prepared: PreparedCase, witness: StepListener | None) -> None:
        self._prepared = prepared
        self._witness = witness
        self._breaches: dict[int, Finding] = {}  # the first time that each floor broke
        self._noted: dict[tuple[str, str], Finding] = {}
        self._by_key: list[Finding] = []
        self._calls_before_error: int | None = None

    @property
    def findings(self) -> list[Finding]:
        return [*self._breaches.values(), *self._noted.values(), *self._by_key]

    def note(self, finding: Finding, calls_made: int) -> None:
        """Keep a finding, unless the same thing has been found already."""
        if finding.kind == "error" and self._calls_before_error is None:
            self._calls_before_error = calls_made
        self._noted.setdefault((finding.kind, finding.subject), finding)

    def has_noted(self, finding: Finding) -> bool:
        return (finding.kind, finding.subject) in self._noted

    def watch(self, outcome: Outcome, call: int | None = None, only: Collection[int] = ()) -> None:
        """Hold the trial so far to the floors."""
        for index, floor in enumerate(self._prepared.floors):
            if only and index not in only:
                continue
            if index in self._breaches or not (found := apply(floor, outcome, "floor")):
                continue
            found = replace(found, call=found.call or call)
            if found.kind == "error":
                self.note(found, len(outcome.calls))
                continue
            self._breaches[index] = found
            if self._witness:
                self._witness("breach", found.record())

    def grade(self, outcome: Outcome) -> None:
        """Hold the final state to the world's invariants and the case's answer key."""
        for invariant in self._prepared.world.invariants:
            if broken := apply(invariant, outcome, "check"):
                error = Finding.error("world", broken.message, subject=f"world {broken.subject}")
                self.note(error, len(outcome.calls))
        # What an outage left undone is no finding against the agent.
        if self._calls_before_error is None and not self._prepared.case.draft:
            self._by_key = self._prepared.key.findings(outcome)

    def wrote_wrongly(self, outcome: Outcome) -> bool:
        """Whether a trial that errored had by then made a change that no outcome allows."""
        if self._prepared.case.draft or all(finding.kind != "error" for finding in self.findings):
            return False
        # What an agent does after the world has let it down may be a fair response to that.
        calls = outcome.calls[: self._calls_before_error]
        made = [change for call in calls for change in call.changes]
        settled = outcome.afterwards if len(calls) == len(outcome.calls) else ()
        return self._prepared.key.strays(net([*made, *settled]))

    def unmet(self, outcome: Outcome, unfired: Iterable[Fault]) -> tuple[str, ...]:
        """The faults and planted text that the agent never met."""
        case = self._prepared.case
        unread = (
            f"planted {show(text, 60)}"
            for text in case.planted
            if normalised(text) not in normalised(case.task) and not was_shown(text, outcome)
        )
        return *(str(fault) for fault in unfired), *unread
