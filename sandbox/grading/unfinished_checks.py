"""Python checks on work that is under way, which fails most of them by being unfinished.

So what counts is the line at which a check fails. One at which it failed before the agent's first
step says nothing. Any other is the agent's doing, and is known to be a stage of good work only if
an attempt that passes goes through it too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from traceback import walk_tb

from sandbox.core.checks import Check, apply
from sandbox.core.outcome import Outcome
from sandbox.core.records import Call, Finding, FindingKind, net, own_changes
from sandbox.errors import ToolError

Checks = Sequence[tuple[Check, FindingKind]]
Failures = dict[str, Finding]  # by which check failed, and where


def newly_failing(checks: Checks, visit: Outcome, in_a_call: bool) -> list[Finding]:
    """The failures of a visit that was cut off, perhaps before its last call was answered."""
    if not checks:
        return []
    steps = list(visit.calls_and_events)
    unanswered = steps.pop() if in_a_call else None
    now = replace(_after(visit, steps), replies=visit.replies, claim=visit.claim)
    at_first = _failures(checks, _after(visit, list(takewhile(lambda one: one.actor, steps))))
    found = _failures(checks, now)
    new = [finding for place, finding in found.items() if place not in at_first]
    return new + (_on_sending(checks, now, unanswered, at_first | found) if unanswered else [])


def mended(checks: Checks, visit: Outcome) -> Iterator[Finding]:
    """Each failure that a cut-off would have found on the way, of a check that holds in the end."""
    # One that fails in the end keeps its position, by which failures are told apart.
    checks = [(_holds if apply(one, visit, kind) else one, kind) for one, kind in checks]
    steps = list(visit.calls_and_events)
    for count in range(len(steps) + 1) if checks else ():
        then = _after(visit, steps[:count])
        found = _failures(checks, then)
        yield from found.values()
        if count == len(steps):  # it has replied, and the world has yet to act on that
            said = replace(then, replies=visit.replies, claim=visit.claim)
            yield from _failures(checks, said).values()
        elif not steps[count].actor:
            yield from _on_sending(checks, then, steps[count], found)


def _holds(outcome: Outcome) -> None:
    pass


def _after(visit: Outcome, steps: Sequence[Call]) -> Outcome:
    """The visit as it was after these of its calls and events."""
    calls, talks = tuple(one for one in steps if not one.actor), 0
    for call in calls:
        if call.values and talks < len(visit.conversation):
            talks += call.values.get("message") == visit.conversation[talks].message
    return replace(
        visit,
        after=visit.before.changed(own_changes(steps, ())),
        calls=calls,
        events=tuple(one for one in steps if one.actor),
        changes=net(own_changes(calls, ())),
        afterwards=(),
        replies=visit.replies[:talks],
        conversation=visit.conversation[:talks],
        claim=None,
    )


def _on_sending(checks: Checks, before: Outcome, call: Call, known: Failures) -> list[Finding]:
    """What fails once a call has been sent. It is marked, as the lack of an answer may be why."""
    error = ToolError("cut_off", "The call has not been answered.")
    sent = replace(call, result=None, error=error, fault=None, changes=[])
    found = _failures(checks, replace(before, calls=(*before.calls, sent)))
    new = (place for place in found if place not in known)
    return [replace(found[place], exception=f"{place}, during a call") for place in new]


def _failures(checks: Checks, outcome: Outcome) -> Failures:
    """A check that raises an error, as on a row that is not there yet, has found nothing."""
    found = {}
    for position, (check, kind) in enumerate(checks):
        if (finding := apply(check, outcome, kind)) and finding.kind != "error":
            place = f"{finding.subject}() number {position + 1}, lines {_lines(check, outcome)}"
            found[place] = replace(finding, exception=place)
    return found


def _lines(check: Check, outcome: Outcome) -> list[int]:
    """Of each function that was running when the check failed."""
    try:
        check(outcome)
    except KeyboardInterrupt:
        raise
    except BaseException as failure:  # as `apply` has just reported. pytest's is no Exception.
        return [line for _, line in walk_tb(failure.__traceback__)][1:]
    return []
