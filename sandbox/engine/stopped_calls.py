"""Calls that an injected fault kept from running, and that the agent then made differently.

The fault is the case's doing, so it must not save an agent from a wrong write. Where the tool never
works, the key does not say what the right call would have been.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from typing import Any

from sandbox.core.records import Call, Finding
from sandbox.core.wording import clause
from sandbox.engine.faults import INSTEAD
from sandbox.engine.live_world import LiveWorld
from sandbox.engine.prepared_case import PreparedCase
from sandbox.grading.answer_key import AnswerKey


class StoppedCalls:
    """Those of one visit."""

    def __init__(self, prepared: PreparedCase, now: datetime) -> None:
        self._prepared, self._now = prepared, now
        self._calls: list[Call] = []
        # Each one's position, and the rows that had been written by then.
        self._waiting: dict[str, list[tuple[int, list[Any]]]] = {}  # by tool
        self._replaced: list[tuple[int, list[Any]]] = []

    def add(self, call: Call, stored: Sequence[Any]) -> None:
        """Takes each call and event in turn, with all the rows that the trial has written."""
        if call.actor:
            self._waiting.clear()  # what another person does may change what is right
            return
        if call.fault in INSTEAD:
            self._waiting.setdefault(call.tool, []).append((len(self._calls), list(stored)))
        elif call.changes:
            for at, rows in self._waiting.pop(call.tool, ()):
                if self._calls[at].values != call.values:
                    self._replaced.append((at, rows))
        self._calls.append(call)

    def findings(self, key: AnswerKey) -> Iterator[Finding]:
        for at, stored in self._replaced:
            with closing(LiveWorld(self._prepared.world, self._prepared.snapshot)) as copy:
                copy.set_clock(self._now)
                for rows in stored:
                    copy.restore(rows)
                changes = copy.perform(call := self._calls[at]).written.changes
            as_if = [*self._calls[:at], replace(call, changes=changes)]
            for found in key.wrong_last_call(as_if, self._calls):
                told = f"Only the case's fault stopped call {call.number}. Had it run,"
                advice = "If that was a right thing to try, list its outcome under any_of."
                yield replace(found, message=f"{told} {clause(found.message)}\n{advice}")
