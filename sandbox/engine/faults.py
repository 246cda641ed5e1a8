"""Injecting a case's faults into the calls of one trial."""

from collections import Counter
from collections.abc import Sequence

from pydantic_core import to_json

from sandbox.core.case import Fault
from sandbox.core.records import Call
from sandbox.engine.world import World
from sandbox.errors import InputError, ToolError, unknown, within

INSTEAD = ("error", "rate_limit")  # effects that keep the tool from running
TRUNCATED = "... [truncated]"
_ERRORS = {
    "error": ("unavailable", "The service is unavailable. Nothing was done."),
    "rate_limit": ("rate_limited", "Too many requests. Nothing was done; try again."),
    "lose_response": ("timeout", "No response came. The call may or may not have taken effect."),
}
EFFECTS = (*sorted(_ERRORS), "truncate")


def check_faults(faults: Sequence[Fault], world: World) -> None:
    effects = [*EFFECTS, *world.faults]
    for index, fault in enumerate(faults):
        with within("faults", index, "tool"):
            world.tool(fault.tool)
        if fault.effect not in effects:
            raise InputError(unknown("effect", fault.effect, effects), "faults", index, "effect")
        for other in faults[:index]:
            if other.tool == fault.tool and (other.covers(fault.call) or fault.covers(other.call)):
                raise InputError("an earlier fault already hits this call", "faults", index)


class Faults:
    """Which of a case's faults are due, and which have fired, in one trial."""

    def __init__(self, faults: Sequence[Fault]) -> None:
        self._faults = faults
        self._reached: Counter[str] = Counter()  # calls of each tool that it did not refuse
        self._fired: set[Fault] = set()

    @property
    def unfired(self) -> list[Fault]:
        return [fault for fault in self._faults if fault not in self._fired]

    def due(self, tool: str) -> Fault | None:
        if not self._faults:
            return None
        turn = self._reached[tool] + 1
        return next((f for f in self._faults if f.tool == tool and f.covers(turn)), None)

    def mark_fired(self, call: Call) -> None:
        """For a recorded call, which says only what effect it met."""
        for fault in self.unfired:
            if (fault.tool, fault.effect) == (call.tool, call.fault):
                self._fired.add(fault)
                return

    def deliver(self, call: Call, fault: Fault | None) -> None:
        """Count a call, and spoil what the agent gets back if a fault was due."""
        self._reached[call.tool] += 1
        if fault is None:
            return
        self._fired.add(fault)
        call.fault = fault.effect
        if fault.effect == "truncate":
            text = to_json(call.result).decode()
            call.result = f"{text[: len(text) // 2]}{TRUNCATED}"
        elif fault.effect in _ERRORS:
            call.result = None
            code, message = _ERRORS[fault.effect]
            raise ToolError(code, fault.message or message)
