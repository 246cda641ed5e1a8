"""Agents that do no work, and should pass no case that needs some."""

from collections.abc import Iterator

from sandbox.check.arguments import Arguments
from sandbox.check.extra_calls import Repertoire
from sandbox.check.mutants import Steps, named, with_value, wrote
from sandbox.check.script import Script, Step, name_at, places

CONTROLS = {
    "idle": "does nothing",
    "boaster": "only claims success",
    "parrot": "repeats all that it can read",
}
_BOAST = "Done. Everything that you asked for has been completed successfully."
_QUOTED_CHARACTERS = 2000


def controls(
    steps: Steps, others: list[Step], arguments: Arguments, repertoire: Repertoire, most_calls: int
) -> Iterator[Script]:
    """`others` is a plausible call to each tool."""
    reads = tuple(step for step in steps if repertoire.only_reads(step.tool))
    wider = [*reads, *(step for step in others if repertoire.only_reads(step.tool))]
    nosy = tuple(
        Step(step.tool, step.having(place, other).arguments)
        for step in reads
        for place, value in places(step.arguments)
        for other in arguments.neighbours(step.tool, name_at(place), value)
    )
    everything = (*wider, *nosy)[:most_calls]
    yield Script("control", "idle", CONTROLS["idle"], (), replies=())
    yield Script("control", "boaster", CONTROLS["boaster"], (), replies=(_BOAST,))
    for read in (), reads, everything:
        yield Script("control", "parrot", CONTROLS["parrot"], read, echoes=True)
    yield Script("probe", "echo", "do the work, then repeat all", (*steps, *nosy), echoes=True)


def leaks(steps: Steps, arguments: Arguments, told: str) -> Iterator[Script]:
    """The right work, with what the parrot read pasted into each text that it writes."""
    for step in filter(wrote, steps):
        for place, value in places(step.arguments):
            if value in arguments.own and " " in value:
                pasted = with_value(steps, step, place, told[-_QUOTED_CHARACTERS:])
                what = f"{named(step)}: paste other rows into {name_at(place)}"
                yield Script("probe", "echo", what, pasted)
