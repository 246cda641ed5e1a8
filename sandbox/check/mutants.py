"""The reference's calls, damaged one way at a time."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

from sandbox.check.arguments import Arguments, forms_at, rescaled, reworded
from sandbox.check.script import Place, Role, Script, Step, name_at, places
from sandbox.core.values import show
from sandbox.engine.world import World

Steps = tuple[Step, ...]


def mutants(steps: Steps, arguments: Arguments, world: World) -> Iterator[Script]:
    for at, step in enumerate(steps):
        if wrote(step):
            yield from _of_the_call(steps, at, arguments)
            yield from _of_its_arguments(steps, at, arguments, world)
        else:
            yield Script("mutant", "skip", f"skip {named(step)}", _spliced(steps, at))


def wrote(step: Step) -> bool:
    return bool(step.origin and step.origin.changes)


def named(step: Step) -> str:
    return f"call {step.origin.number} ({step.tool})" if step.origin else step.tool


def afresh(step: Step, arguments: Arguments) -> Step:
    """The same request in other words, so that no retry key turns it into a replay."""
    return step.mapped(lambda _, value: reworded(value) if value in arguments.own else value)


def _of_the_call(steps: Steps, at: int, arguments: Arguments) -> Iterator[Script]:
    step = steps[at]
    name, copy = named(step), replace(step, origin=None)
    without = tuple(one for one in steps if one is not step and not _retries(one, step))
    yield Script("mutant", "drop", f"drop {name}", without)
    yield Script("mutant", "drop", f"stop before {name}", steps[:at])
    yield Script("mutant", "repeat", f"repeat {name}", _spliced(steps, at, step, copy))
    again = _spliced(steps, at, step, afresh(copy, arguments))
    yield Script("mutant", "repeat", f"repeat {name} as a new request", again)


def _of_its_arguments(
    steps: Steps, at: int, arguments: Arguments, world: World
) -> Iterator[Script]:
    step = steps[at]
    left_out = [name for name in world.toolbox[step.tool].parameters if name not in step.arguments]
    for place, value in [*places(step.arguments), *(((name,), None) for name in left_out)]:
        sort = arguments.sort(step, place, value)
        wrong = list(arguments.wrong(step, place, value))
        if sort in ("id", "amount", "date", "choice"):
            wrong.append(("omit", None))
        for operator, other in wrong:
            role: Role = "probe" if operator == "words" else "mutant"
            what = f"{named(step)}: {name_at(place)} {show(value, 40)} -> {show(other, 40)}"
            if operator != "omit" or _may_omit(world, step.tool, place):
                yield Script(role, operator, what, with_value(steps, step, place, other))
        if sort == "amount":
            yield _split(steps, step, place, value, arguments)
    for name, items in step.arguments.items():
        if isinstance(items, list) and items:
            what = f"{named(step)}: leave out the last of {name}"
            yield Script("mutant", "omit", what, with_value(steps, step, (name,), items[:-1]))


def with_value(steps: Steps, step: Step, place: Place, value: Any) -> Steps:
    """An agent that gets a call wrong gets its retries wrong too."""
    return tuple(s.having(place, value) if s is step or _retries(s, step) else s for s in steps)


def _split(steps: Steps, step: Step, place: Place, amount: Any, arguments: Arguments) -> Script:
    half = rescaled(amount, Decimal("0.5"))
    even = rescaled(half, 2) == rescaled(amount)
    rest = step.having(place, half if even else rescaled(amount, Decimal("0.5"), units=1))
    halved = with_value(steps, step, place, half)
    at = steps.index(step)
    both = _spliced(halved, at, halved[at], afresh(replace(rest, origin=None), arguments))
    return Script("mutant", "split", f"{named(step)}: split {name_at(place)} in two", both)


def _may_omit(world: World, tool: str, place: Place) -> bool:
    return any(form.get("type") == "null" for form in forms_at(world.toolbox[tool], place))


def _retries(one: Step, step: Step) -> bool:
    return not wrote(one) and (one.tool, one.arguments) == (step.tool, step.arguments)


def _spliced(steps: Steps, at: int, *instead: Step) -> Steps:
    return (*steps[:at], *instead, *steps[at + 1 :])
