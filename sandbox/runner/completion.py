"""Finishing an attempt that was cut off with the calls that its retry made and it had yet to make.

Unfinished work fails most Python checks, and a wrong value in it may be a draft. It is known to
have been good so far only if there is a way to go on from it that passes.
"""

from collections.abc import Hashable
from contextlib import closing
from dataclasses import replace
from functools import partial

from sandbox.core.agent import Reply
from sandbox.core.records import Call, Finding, TrialRecord
from sandbox.core.trial import Trial
from sandbox.engine.customer import TALK
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.recorded_calls import last_words, make_again
from sandbox.evidence.results import Completion, Result
from sandbox.grading.renaming import Renaming
from sandbox.store.annotations import AnnotationLog
from sandbox.store.runs import Run
from sandbox.suite.suite import Suite

# Each attempt has been held to these by itself. Together, the two may make too many calls.
_JUDGED_ALREADY = "path", "reply", "agent"


def complete_cut_offs(run: Run, suite: Suite) -> None:
    """Store what comes of each attempt that is in doubt, and has not been completed before."""
    with closing(AnnotationLog(run.folder)) as log:
        for retry in run.summary().graded.values():
            for one in retry.in_doubt:
                if one.annotation:
                    continue
                records = run.record(one), run.record(retry)
                found = first_fault(suite.prepared[one.case], retry, *records)
                log.add(Completion(*one.key, found.record() if found else None))


def first_fault(
    prepared: PreparedCase, retry: Result, cut_off: TrialRecord, retried: TrialRecord
) -> Finding | None:
    """What is found against an attempt that was cut off, once it has been completed."""
    cut_off = _until_the_error(cut_off)
    if _went_alike(cut_off, retried):
        return None
    trial = _completed(prepared, retry.trial, cut_off, retried, retry.claim)
    return next((one for one in trial.findings if one.kind not in _JUDGED_ALREADY), None)


def _until_the_error(record: TrialRecord) -> TrialRecord:
    """What an agent does after the world has failed may be a fair response to that."""
    error = next(one for one in record.findings if one.kind == "error")
    if error.call is None:
        return replace(record, findings=[error])
    calls = record.calls[: error.call]
    talks = record.conversation[: sum(_is_talk(call) and not call.error for call in calls)]
    *earlier, last = record.by_visit()
    replies = [said for visit in earlier for said in visit.replies]
    replies += [one.message for one in last.conversation if one in talks]
    return replace(record, calls=calls, conversation=talks, replies=replies, findings=[error])


def _went_alike(first: TrialRecord, retry: TrialRecord) -> bool:
    """Whether the retry began just as the first attempt did, and so is its completion."""
    ours, theirs = ([(c.tool, c.arguments) for c in one.calls] for one in (first, retry))
    return (
        ours == theirs[: len(ours)] and [*first.replies] == [*retry.replies][: len(first.replies)]
    )


def _completed(
    prepared: PreparedCase, number: int, first: TrialRecord, retry: TrialRecord, claim: bool | None
) -> Trial:
    gateway = Gateway(prepared, number)
    ours, theirs = _Remade(gateway, first), _Remade(gateway, retry)
    begun, visits, reply = first.by_visit(), retry.by_visit(), Reply()
    for index, visit in enumerate(visits):
        if gateway.task is None or (index and not gateway.next_visit(reply)):
            break
        own = begun[index] if index < len(begun) else TrialRecord()
        left = list(visit.calls)
        for call in own.calls:
            if not (call.error and call.number == first.findings[0].call):
                left = _without(left, call, ours.make(call), theirs)
            elif not any(_repeats(call, one) for one in left):  # it broke, and might hang again
                gateway.add_recorded(replace(call, number=len(gateway.calls) + 1))
        ours.say(own)
        if index < len(begun) - 1:
            reply = Reply(success=own.visits[0].claim)
            continue
        for call in left:
            theirs.make(call)
        theirs.say(visit)
        reply = Reply(success=visit.visits[0].claim if visit.visits else claim)
    return gateway.close(reply)


class _Remade:
    """One attempt's calls as they are made again, with the ids that stand for its own."""

    def __init__(self, gateway: Gateway, record: TrialRecord) -> None:
        self._gateway, self._record = gateway, record
        self._renaming = Renaming(gateway.prepared.start)
        self._events = 0  # that have been learnt from

    def make(self, call: Call) -> Call | None:
        self._learn_from_events()
        if self._gateway.conversation and _is_talk(call):
            told = (one for one in self._record.conversation if one.message in _texts(call))
            self._gateway.conversation.recall(one._asdict() for one in told)
        sent = self._renaming.forward(call.arguments, call.tool)
        self.learn(call, made := make_again(self._gateway, call, call.tool, sent))
        return made

    def learn(self, old: Call, new: Call | None) -> None:
        if new:
            self._renaming.compare_calls(old, new)

    def say(self, visit: TrialRecord) -> None:
        self._learn_from_events()
        for said in last_words(visit):
            self._gateway.say(self._renaming.forward(said))

    def _learn_from_events(self) -> None:
        pairs = list(zip(self._record.events, self._gateway.events, strict=False))
        for old, new in pairs[self._events :]:
            self.learn(old, new if old.tool == new.tool else None)
        self._events = len(pairs)


def _without(left: list[Call], call: Call, made: Call | None, retry: _Remade) -> list[Call]:
    """The retry's calls, less the one that did the same job as this, if any."""
    alike = (one for one in left if _job(one) == _job(call))
    if not (same := max(alike, key=partial(_shared, call), default=None)):
        return left
    retry.learn(same, made)
    rest = (one for one in left if one is not same)
    if not (made and call.fault):
        return list(rest)
    # A second try keeps the arguments of the first, such as its idempotency key.
    return [replace(one, arguments=made.arguments) if _repeats(one, same) else one for one in rest]


def _repeats(one: Call, other: Call) -> bool:
    return (one.tool, one.arguments) == (other.tool, other.arguments)


def _job(call: Call) -> Hashable:
    """A write is known by the rows that it touches, and a read by what it asks."""
    rows = {(c.table, c.kind, None if c.kind == "added" else repr(c.key)) for c in call.changes}
    is_read = not (rows or call.fault or _is_talk(call))
    return call.tool, call.fault, frozenset(rows), repr(call.arguments) if is_read else None


def _shared(one: Call, other: Call) -> int:
    if not (isinstance(one.arguments, dict) and isinstance(other.arguments, dict)):
        return 0
    return sum(other.arguments.get(name) == value for name, value in one.arguments.items())


def _is_talk(call: Call) -> bool:
    return call.tool == TALK.name


def _texts(call: Call) -> list[object]:
    return list(call.arguments.values()) if isinstance(call.arguments, dict) else []
