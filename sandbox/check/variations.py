"""Other ways to do the same work, which a fair key accepts."""

import re
from collections.abc import Collection, Container, Iterator
from itertools import pairwise

from sandbox.check.arguments import Arguments, reworded
from sandbox.check.extra_calls import ToolUse
from sandbox.check.script import Script, Step, Steps, name_at, places, spliced, with_value
from sandbox.check.survivors import Survivors
from sandbox.core.argument_names import RETRY_KEY
from sandbox.core.records import Call
from sandbox.core.values import leaves
from sandbox.engine.prepared_case import PreparedCase


def extra_reads(steps: Steps, prepared: PreparedCase, tool_use: ToolUse) -> Iterator[Script]:
    """Only reads that the reference made, since another one could be prying."""
    faulty = {fault.tool for fault in prepared.case.faults}  # one more call would move the fault
    seen: set[str] = set()
    for at, step in enumerate(steps if len(steps) < prepared.max_calls else ()):
        worked = step.origin and not step.origin.error
        if worked and tool_use.only_reads(step.tool) and step.tool not in faulty | seen:
            seen.add(step.tool)
            again = Step(step.tool, step.arguments)
            twice = spliced(steps, at, step, again)
            yield Script("variation", "read", f"make {step.name} twice", twice)
            if len(seen) == 1:
                yield Script("variation", "read", f"end with {step.tool} again", (*steps, again))


def reorderings(
    steps: Steps, task: str, tool_use: ToolUse, triggers: Container[str]
) -> Iterator[Script]:
    """Two reads, or two writes. A write may rest on a read in ways that no argument shows, and a
    call of one of the `triggers` is followed by another person's."""
    known = task
    for at, (first, second) in enumerate(pairwise(steps)):
        assert first.origin and second.origin
        reads = tool_use.only_reads(first.tool) and tool_use.only_reads(second.tool)
        calls = first.origin, second.origin
        troubled = any(call.fault or call.error or call.tool in triggers for call in calls)
        learnt = {str(leaf) for leaf in leaves(first.origin.result)}
        known += f" {first.arguments}"
        sent = map(str, leaves(second.arguments))
        depends = any(value in learnt and value not in known for value in sent)
        if (reads or (first.wrote and second.wrote)) and not troubled and not depends:
            what = f"make {second.name} before {first.name}"
            swapped = *steps[:at], second, first, *steps[at + 2 :]
            yield Script("variation", "reorder", what, swapped)
        known += f" {first.origin.result}"


def reads_put_last(steps: Steps, tool_use: ToolUse, triggers: Collection[str]) -> Iterator[Script]:
    """The same work, with the read that an event follows left until the end."""
    for tool in sorted(filter(tool_use.only_reads, triggers)):
        reads = tuple(step for step in steps if step.tool == tool)
        rest = tuple(step for step in steps if step.tool != tool)
        if reads and any(step.wrote for step in steps[steps.index(reads[0]) :]):
            yield Script("probe", "read last", f"call {tool} last", (*rest, *reads))


def rewordings(
    steps: Steps, played: tuple[Call, ...], arguments: Arguments, survivors: Survivors
) -> Iterator[Script]:
    """Another retry key, or more words in a text that no agent could have copied from anywhere."""
    heard = arguments.heard_words
    for step, call in zip(steps, played, strict=True):
        for place, value in places(step.arguments) if step.wrote else ():
            if value not in arguments.own:
                continue
            words = re.findall(r"[^\W\d]+", value.casefold())
            prose = " " in value and len(words) > 2 and not heard.issuperset(words)
            stated = any(
                survivors.is_conditional(change, column)
                for change in call.changes
                for column, held in change.row.items()
                if held == value
            )
            if (prose or RETRY_KEY.search(name_at(place))) and not stated:
                what = f"{step.name}: reword {name_at(place)}"
                other = with_value(steps, step, place, reworded(value))
                yield Script("variation", "reword", what, other)
