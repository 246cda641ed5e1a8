"""Making fixed calls with no agent and no faults, to learn what they change."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sandbox.core.backend import Snapshot
from sandbox.core.records import Change
from sandbox.core.values import jsonable
from sandbox.engine.live_world import LiveWorld, Performed
from sandbox.engine.world import World
from sandbox.errors import InputError, ToolError, within
from sandbox.files.code import crash_report
from sandbox.grading.generated_ids import AFTERWARDS, Pass, Passes, Step
from sandbox.grading.like_calls import WrittenCalls

Calls = Sequence[tuple[str, Any]]  # each tool's name, and its arguments
OnError = Callable[[int, BaseException], None]


def make_passes(
    world: World, snapshot: Snapshot, calls: Calls, on_error: OnError | None = None
) -> Passes:
    """`on_error` is told the position of any call that fails when it is not doubled."""
    first, again = (_make(world, snapshot, calls, 1, on_error) for _ in range(2))
    return Passes(first, again, _make(world, snapshot, calls, 2, None))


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


def _read(world: World, written: WrittenCalls) -> Iterator[tuple[str, Any]]:
    for place, call in written:
        with within(*place, "tool"):
            tool = world.tool(call.tool)
            if tool.name not in world.toolbox:
                raise InputError("changes nothing in the world. Demand it with a `called` rule.")
        with within(*place, "with"):
            values = {name: tool.read(name, value) for name, value in call.arguments.items()}
        yield tool.name, jsonable(values)


def _make(
    world: World, snapshot: Snapshot, calls: Calls, times: int, on_error: OnError | None
) -> Pass:
    live = LiveWorld(world, snapshot)

    def perform(name: str, arguments: Any) -> Performed:
        if name == AFTERWARDS:
            return live.run_afterwards()
        tool = world.toolbox[name]
        return live.perform(lambda scope: tool.run(scope, tool.validate(arguments)))

    steps = []
    every: Calls = [*calls, (AFTERWARDS, {})]
    try:
        for position, (name, arguments) in enumerate(every):
            changes: list[Change] = []
            for _ in range(times):
                _, error, written = perform(name, arguments)
                changes += written.changes
                if error and on_error:
                    on_error(position, error)
            steps.append(Step(name, arguments, changes))
        return Pass(steps, snapshot.state, live.state, live.ids.issued)
    finally:
        live.close()
