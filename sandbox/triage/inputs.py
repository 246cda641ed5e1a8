"""The shape of an input: what sets failing cases apart from those that always pass."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from sandbox.core.records import TrialRecord
from sandbox.core.values import show
from sandbox.evidence.manifest import PlannedCase
from sandbox.evidence.stats import wilson

Facts = dict[str, None]  # in order, the most telling sort first
_MOST_SHAPES = 3
_LONGEST_VALUE = 40


class Shape(NamedTuple):
    """A fact about the input that some failing cases share."""

    fact: str
    cases: list[str]  # of the cluster
    passing: int  # the cases that always pass, and of which it is true too
    of_passing: int


def input_facts(plan: PlannedCase, record: TrialRecord) -> Facts:
    """Only what a stored trial shows: its faults, what it read before it wrote, and its task."""
    faults = (f"the fault {call.fault} on {call.tool}" for call in record.calls if call.fault)
    reads = takewhile(lambda call: not call.changes, record.calls)
    fields = (fact for call in reads for fact in _fields(call.tool, call.result))
    labels = [f"the kind {plan.kind}", *(f"the tag {tag}" for tag in plan.tags)]
    words = re.findall(r"[^\W\d_]{4,}", record.task.casefold())
    return dict.fromkeys([*faults, *fields, *labels, *(f'"{word}" in the task' for word in words)])


def _fields(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _fields(f"{path}.{name}", item)
    elif isinstance(value, list):
        yield f"{path} {'not empty' if value else 'empty'}"
        for item in value[:5]:
            yield from _fields(path, item)
    elif len(str(value)) <= _LONGEST_VALUE:
        yield f"{path} = {show(value)}"


def shapes(inputs: dict[str, Facts], passing: Counter[str], of_passing: int) -> list[Shape]:
    """Groups of cases, each with the fact that best tells it from the passing ones, if any does."""
    found: list[Shape] = []
    while len(inputs) > 1 and of_passing and len(found) < _MOST_SHAPES:
        counts = Counter(fact for facts in inputs.values() for fact in facts)
        gaps = {fact: n / len(inputs) - passing[fact] / of_passing for fact, n in counts.items()}
        fact = max(gaps, key=gaps.__getitem__)
        here, there = wilson(counts[fact], len(inputs)), wilson(passing[fact], of_passing)
        if counts[fact] < 2 or here.low <= there.high:
            break
        cases = [case for case, facts in inputs.items() if fact in facts]
        found.append(Shape(fact, cases, passing[fact], of_passing))
        inputs = {case: facts for case, facts in inputs.items() if fact not in facts}
    return found
