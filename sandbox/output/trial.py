"""One stored trial, as text."""

from collections.abc import Iterator
from typing import Any

from sandbox.core.records import Call, Change, net_changes
from sandbox.core.values import show
from sandbox.evidence.results import Result
from sandbox.output.text import coloured, indented, one_line

_MOST_FINDINGS = 6
_MOST_CHANGES = 8
_CLAIMS = {True: "claimed success and said", False: "claimed failure and said", None: "said"}


def diagnosis(result: Result, details: dict[str, Any]) -> Iterator[str]:
    """What was wrong and which call did it; then the agent's word beside the world's rows."""
    yield from _findings(details, _MOST_FINDINGS)
    if details["replies"] or result.claim is not None:
        said = show(details["replies"][-1] if details["replies"] else "", 240)
        yield f"  the agent {_CLAIMS[result.claim]}: {one_line(said)}"
    if details["task"] and details.get("state_verified", True):
        changes = net_changes(details)
        yield "  the world shows:" if changes else "  the world shows no change"
        yield from indented("\n".join(map(str, changes)), 4, _MOST_CHANGES)


def timeline(result: Result, details: dict[str, Any]) -> Iterator[str]:
    title = f"{one_line(result.case)}, trial {result.trial}, attempt {result.attempt}"
    yield f"{coloured(result.verdict)}  {title}  ({result.seconds:.3g} s)"
    if details["task"]:
        yield "task:"
        yield from indented(details["task"], 4, 100)
    for call in map(Call.from_record, details["calls"]):
        yield one_line(call, 1000) + (f"  [fault: {one_line(call.fault)}]" if call.fault else "")
        if call.error is None:
            yield f"    -> {one_line(show(call.result, 240))}"
        yield from indented("\n".join(map(str, call.changes)), 4, 100)
    if details["afterwards"]:
        yield "afterwards:"
        yield from indented("\n".join(str(Change.from_record(c)) for c in details["afterwards"]), 4)
    for number, reply in enumerate(details["replies"], 1):
        yield f"the agent {_CLAIMS[result.claim if number == len(details['replies']) else None]}:"
        yield from indented(reply, 4, 100)
    if not details.get("state_verified", True):
        yield "imported: no state was verified"
    if result.unmet:
        yield f"not exposed to: {one_line('; '.join(result.unmet))}"
    if details["findings"]:
        yield "findings:"
        yield from _findings(details, 1000)


def _findings(details: dict[str, Any], most: int) -> Iterator[str]:
    findings = details["findings"]
    unshown = {call["number"]: call for call in details["calls"]}  # a call is spelt out once
    for finding in findings[:most]:
        first, _, rest = finding["message"].partition("\n")
        yield "  " + one_line(f"{finding['kind']} ({finding['subject']}): {first}", 400)
        yield from indented(rest, 6)
        if call := unshown.pop(finding["call"], None):
            yield f"      {one_line(Call.from_record(call))}"
    if len(findings) > most:
        yield f"  … and {len(findings) - most} more findings"
