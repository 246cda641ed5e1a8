"""Making fixed calls with no agent, to learn what they change."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

from sandbox.core.backend import Snapshot, Written
from sandbox.core.records import Call
from sandbox.core.values import jsonable
from sandbox.engine.live_world import LiveWorld, Performed
from sandbox.engine.world import World
from sandbox.errors import InputError, ToolError, within
from sandbox.files.code import crash_report
from sandbox.grading.generated_ids import AFTERWARDS, Pass, Passes, Step
from sandbox.grading.like_calls import WrittenCalls

Calls = Sequence[tuple[str, Any, str | None]]  # each tool's name, its arguments and its own fault
OnError = Callable[[int, BaseException], None]


def make_passes(
    world: World,
    snapshot: Snapshot,
    calls: Calls,
    on_error: OnError | None = None,
    earlier: Sequence[Any] = (),
) -> Passes:
    """`on_error` is told the position of any call that fails when it is not doubled. `earlier`
    holds the stored rows of the calls that came before these."""

    def make(times: int) -> Pass:
        with closing(LiveWorld(world, snapshot)) as live:
            for stored in earlier:
                live.restore(stored)
            start, steps = live.state, []
            for position, (name, arguments, fault) in enumerate([*calls, (AFTERWARDS, None, None)]):
                made = [_perform(world, live, name, arguments, fault) for _ in range(times)]
                if on_error and times == 1 and made[0].error:
                    on_error(position, made[0].error)
                changes = [change for one in made for change in one.written.changes]
                steps.append(Step(name, arguments, changes))
            return Pass(steps, start, live.state, live.ids.issued)

    return Passes(make(1), make(1), make(2))


def make_written_calls(world: World, snapshot: Snapshot, written: WrittenCalls) -> Passes:
    """A case's `like_calls`. Raises InputError if one of them fails."""
    places = [*(place for place, _ in written), written[0][0][:-1]]

    def refuse(position: int, error: BaseException) -> None:
        if isinstance(error, ToolError):
            raise InputError(f"this reference call fails with {error}", *places[position])
        raise InputError(f"the world crashes here with {crash_report(error)}", *places[position])

    passes = make_passes(world, snapshot, list(_read(world, written)), refuse)
    for first, again in zip(passes.first.steps, passes.again.steps, strict=True):
        if len(first.changes) != len(again.changes):
            raise InputError("these calls change other rows each time", *places[-1])
    return passes


def _read(world: World, written: WrittenCalls) -> Iterator[tuple[str, Any, None]]:
    for place, call in written:
        with within(*place, "tool"):
            tool = world.tool(call.tool)
            if tool.name not in world.toolbox:
                raise InputError("changes nothing in the world. Demand it with a `called` rule.")
        with within(*place, "with"):
            values = {name: tool.read(name, value) for name, value in call.arguments.items()}
        yield tool.name, jsonable(values), None


def _perform(world: World, live: LiveWorld, name: str, sent: Any, fault: str | None) -> Performed:
    if name == AFTERWARDS:
        return live.run_afterwards()
    try:
        values = world.toolbox[name].validate(sent)
    except Exception as error:  # a refusal, or a bug in one of the tool's own validators
        return Performed(None, error, Written([]))
    return live.perform(Call(0, name, sent, values), fault)
