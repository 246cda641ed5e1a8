"""Making fixed calls with no agent, to learn what they change."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from sandbox.core.backend import Snapshot, Written
from sandbox.core.case import ReferenceCall
from sandbox.core.records import Call
from sandbox.core.shapes import Shape
from sandbox.core.tool import Tool
from sandbox.core.values import show
from sandbox.engine.live_world import LiveWorld, Performed
from sandbox.engine.repeats import StateOutsideDatabase
from sandbox.engine.sent_arguments import as_sent
from sandbox.engine.world import World
from sandbox.errors import InputError, Location, ToolError, within
from sandbox.files.code import crash_report
from sandbox.grading.generated_ids import AFTERWARDS, Pass, Passes, Step
from sandbox.grading.like_calls import WrittenCalls
from sandbox.grading.renaming import mapped

Arguments = Callable[[list[Any]], Any]  # from the results of the calls before
Calls = Sequence[tuple[str, Arguments, str | None]]  # each tool's name, arguments and own fault
OnAnswer = Callable[[int, BaseException | None], None]
OpenWorld = Callable[[World, Snapshot], LiveWorld]
RESULT = re.compile(r"<call (\d+)((?:\.\w+)*)>")


def make_passes(
    world: World,
    snapshot: Snapshot,
    calls: Calls,
    on_answer: OnAnswer | None = None,
    earlier: Sequence[Any] = (),
    open_world: OpenWorld = LiveWorld,
) -> Passes:
    """`on_answer` is told the position and any error of each call that is not doubled. `earlier`
    holds the stored rows of the calls that came before these."""

    def make(times: int) -> Pass:
        began = time.time()
        with closing(open_world(world, snapshot)) as live:
            for stored in earlier:
                live.restore(stored)
            start, steps = live.state, []
            results: list[Any] = []
            for position, (name, read, fault) in enumerate([*calls, (AFTERWARDS, None, None)]):
                arguments = read and read(results)
                made = [_perform(world, live, name, arguments, fault) for _ in range(times)]
                # Doubling may have a call refused that a later one needs the result of.
                results.append(usual[position] if made[0].error and times > 1 else made[0].result)
                if on_answer and times == 1:
                    on_answer(position, made[0].error)
                changes = [change for one in made for change in one.written.changes]
                steps.append(Step(name, arguments, changes))
            usual[:] = results
            return Pass(steps, start, live.state, live.ids.issued, began)

    usual: list[Any] = []
    return Passes(make(1), make(1), make(2))


def make_written_calls(
    world: World, snapshot: Snapshot, written: WrittenCalls, open_world: OpenWorld = LiveWorld
) -> Passes:
    """A case's `like_calls`. Raises InputError if one of them does not end as it says."""
    places = [*(place for place, _ in written), written[0][0][:-1]]
    refused = [*(call.refused for _, call in written), False]  # the last is the world's own step

    def check(position: int, error: BaseException | None) -> None:
        if problem := _unexpected(error, refused[position]):
            raise InputError(problem, *places[position])

    calls = [(call.tool, partial(_read, world, place, call), None) for place, call in written]
    return make_passes(world, snapshot, calls, check, open_world=open_world)


def check_written_calls(world: World, written: WrittenCalls) -> None:
    """As much as can be told of `like_calls` without making them."""
    for place, call in written:
        plain = {n: v for n, v in call.arguments.items() if not RESULT.search(str(v))}
        _read(world, place, call.model_copy(update={"arguments": plain}), [])


def _unexpected(error: BaseException | None, refused: bool | str) -> str | None:
    if error is None:
        return "this reference call is marked `refused`, but it succeeds" if refused else None
    if isinstance(error, StateOutsideDatabase):
        return str(error)
    if not isinstance(error, ToolError):
        return f"the world crashes here with {crash_report(error)}"
    # Arguments that do not fit the tool are a slip, unless the case names that very code.
    by_the_tool = error.code != "invalid_arguments"
    if refused == error.code or (refused is True and by_the_tool):
        return None
    problem = f"this reference call fails with {str(error).rstrip('.')}."
    if isinstance(refused, str):
        return f"{problem} It is marked `refused: {refused}`."
    return f"{problem} If it is meant to, add `refused: {error.code}`." if by_the_tool else problem


def _read(world: World, place: Location, call: ReferenceCall, results: list[Any]) -> Any:
    with within(*place, "tool"):
        tool = world.tool(call.tool)
        if tool.name not in world.toolbox:
            raise InputError("changes nothing in the world. Demand it with a `called` rule.")
    with within(*place, "with"):
        return read_arguments(tool, call.arguments, results)


def read_arguments(tool: Tool, written: dict[str, Any], results: list[Any]) -> Any:
    """What a case writes under `with`, as an agent would send it."""
    filled = mapped(written, lambda _, value: with_results(value, results))
    return {
        name: as_sent(value, Shape.of(tool.parameters.get(name, Any)), tool.read(name, value))
        for name, value in filled.items()
    }


def with_results(value: Any, results: list[Any]) -> Any:
    """`<call 1.id>` stands for the field `id` of the first call's result."""

    def result(written: re.Match[str]) -> Any:
        if not 0 < int(written[1]) <= len(results):
            raise InputError(f"{written[0]} should name an earlier call, counting from 1")
        whole = found = results[int(written[1]) - 1]
        try:
            for part in written[2].split(".")[1:]:
                found = found[int(part) if isinstance(found, list) else part]
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{written[0]} is not in that call's result, {show(whole)}") from None
        return found

    if not isinstance(value, str) or not (first := RESULT.search(value)):
        return value
    return result(first) if first[0] == value else RESULT.sub(lambda one: str(result(one)), value)


def _perform(world: World, live: LiveWorld, name: str, sent: Any, fault: str | None) -> Performed:
    if name == AFTERWARDS:
        return live.run_afterwards()
    return perform_sent(world, live, Call(0, name, sent), fault)


def perform_sent(world: World, live: LiveWorld, call: Call, fault: str | None) -> Performed:
    """Validate a call's arguments, and carry it out."""
    try:
        call.values = world.tools_and_actions[call.tool].validate(call.arguments)
    except Exception as error:  # a refusal, or a bug in one of the tool's own validators
        return Performed(None, error, Written([]))
    return live.perform(call, fault)
