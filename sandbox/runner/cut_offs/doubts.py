"""Settling the doubts over each attempt that was cut off, once its retry has passed.

A wrong value in unfinished work may be a draft, and such work fails most Python checks.
"""

from contextlib import closing
from dataclasses import replace
from functools import partial

from sandbox.core.records import Finding, TrialRecord
from sandbox.engine.attempt import in_a_thread
from sandbox.engine.customer import TALK
from sandbox.engine.prepared_case import PreparedCase
from sandbox.evidence.results import CHECKS, Completion, Result
from sandbox.grading.histories import revised_cells
from sandbox.runner.cut_offs.completion import completed
from sandbox.runner.cut_offs.remaining import repeats
from sandbox.store.annotations import AnnotationLog
from sandbox.store.runs import Run
from sandbox.suite.suite import Suite


def settle_doubts(run: Run, suite: Suite) -> None:
    """Store what comes of each, unless that has been done before."""
    with closing(AnnotationLog(run.folder)) as log:
        for retry in run.summary().graded.values():
            for one in (one for one in retry.in_doubt if not one.annotation):
                attempts = (one, run.record(one)), (retry, run.record(retry))
                found = doubt(suite.prepared[one.case], *attempts, suite.settings.timeout)
                log.add(Completion(*one.key, found.record() if found else None))


def doubt(
    prepared: PreparedCase,
    cut_off: tuple[Result, TrialRecord],
    retry: tuple[Result, TrialRecord],
    timeout: float,
) -> Finding | None:
    """What the retry does not show to have been a stage of good work."""
    if wrong := _unrevised(cut_off[1], retry[1]):
        return wrong
    first, second = _until_the_error(cut_off[1]), retry[1]
    if CHECKS not in cut_off[0].revised or _went_alike(first, second):
        return None
    found = None
    for goes_on in False, True:  # checks that only forbid things hold as it stands
        play = partial(completed, prepared, retry[0], first, second, goes_on)
        try:
            findings = in_a_thread(play).result(timeout).findings
        except TimeoutError:
            return Finding.error("world", "a tool or check hung when its calls were made again")
        # The rest of the key has judged each attempt by itself.
        if not (found := next((one for one in findings if one.kind in ("check", "error")), None)):
            break
    return found


def _unrevised(cut_off: TrialRecord, retry: TrialRecord) -> Finding | None:
    """A wrong value is known to be a draft only if the retry goes back to the same place."""
    revised = set().union(
        *(revised_cells(visit.calls, visit.afterwards) for visit in retry.by_visit())
    )
    new = {c.place for call in cut_off.calls for c in call.changes if c.kind == "added"}
    for found in cut_off.findings:
        changes = cut_off.calls[found.call - 1].changes if found.call else ()
        for wrong in found.mismatches:
            of_table = [one for one in changes if one.table == found.subject]
            rows = [one for one in of_table if one.row.get(wrong.column) == wrong.found] or of_table
            keys = {None if one.place in new else one.place[1] for one in rows}
            if any((found.subject, key, wrong.column) not in revised for key in keys):
                return found
    return None


def _until_the_error(record: TrialRecord) -> TrialRecord:
    """What an agent does after the world has failed may be a fair response to that."""
    error = next(one for one in record.findings if one.kind == "error")
    if error.call is None:
        return replace(record, findings=[error])
    calls = record.calls[: error.call]
    talks = record.conversation[: sum(c.tool == TALK.name and not c.error for c in calls)]
    *earlier, last = record.by_visit()
    replies = [said for visit in earlier for said in visit.replies]
    replies += [one.message for one in last.conversation if one in talks]
    return replace(record, calls=calls, conversation=talks, replies=replies, findings=[error])


def _went_alike(first: TrialRecord, retry: TrialRecord) -> bool:
    """Whether the retry began just as the first attempt did, and so is its completion."""
    said = list(first.replies)
    did_alike = len(first.calls) <= len(retry.calls) and all(map(repeats, first.calls, retry.calls))
    return did_alike and said == list(retry.replies[: len(said)])
