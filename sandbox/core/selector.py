"""Which of an agent's calls a path rule is about."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from sandbox.core.equality import Incomparable
from sandbox.core.matchers import Value
from sandbox.core.patterns import Pattern
from sandbox.core.records import ASKED_APPROVAL, DEFERRED, UNSEEN, Call
from sandbox.core.tool import WorldView
from sandbox.core.values import show
from sandbox.errors import InputError, dotted, unknown, within

# Why a call may or may not have run, and the remedy.
_DOUBTS = {
    UNSEEN: "a model asked for it, but no adapter saw it run. Run it as a tool of a framework whose"
    " adapter is imported, and hold calls back with an approval step or an error",
    ASKED_APPROVAL: "it asked for approval once it had started, so it may have acted first. Ask"
    " before the tool starts, as `requires_approval` and HumanInTheLoopMiddleware do",
}
_UNKNOWN_ENDS = _DOUBTS | {DEFERRED: "it was left to another system. Run it within the trial"}
_NO_SCHEMA = (
    "the arguments of an agent's own tool have no known names, types or defaults, so a rule could"
    " miss them. Make it a tool of the world, or read `outcome.calls` in a check."
)


class Selector:
    """Picks the calls to one tool that have certain arguments. If that tool is the agent's own,
    `own` names all of the agent's own tools."""

    def __init__(
        self,
        world: WorldView,
        tool: str,
        arguments: dict[str, Any],
        key: str,
        own: Sequence[str] = (),
    ) -> None:
        self._name, self._own, self._pattern = tool, own, Pattern()
        self._known_names = {*own, *world.toolbox} if own else set()
        if own and tool not in own:
            raise InputError(unknown("own tool", tool, own), key)
        if own and arguments:
            raise InputError(_NO_SCHEMA, "with")
        if not own:
            with within(key):
                self._tool = world.tool(tool)
            with within("with"):
                self._pattern = Pattern.for_arguments(arguments, self._tool)
            self._name = self._tool.name

    def tried(self, call: Call) -> bool:
        return call.was_tried and self._fits(call)

    def require_at_most(self, most: int, calls: Sequence[Call]) -> None:
        """Before a rule holds because few enough calls were tried for certain."""
        if any(call.own_code in _DOUBTS for call in calls if call.own):
            require_at_most(most, filter(self._fits, calls))

    def _fits(self, call: Call) -> bool:
        """Raises Incomparable if an argument cannot be told from one that is forbidden."""
        if _as_served(call.tool) != _as_served(self._name):
            return False
        if call.values is None and self._is_cleared_by_omission(call):
            return False
        differences = list(self._pattern.differences(self._values(call)))
        if differences and not any(one.certain for one in differences):
            path, found, expected, _ = differences[0]
            doubt = f"cannot be compared with {expected}"
            if isinstance(expected, Value):
                doubt = f"may mean {expected}. If it does not, write the value under `equals`"
            raise Incomparable(
                f"in call {call.number}, {dotted(path)} is {show(found)}, which {doubt}"
            )
        return not differences

    def _is_cleared_by_omission(self, call: Call) -> bool:
        """An invalid call tried no value of a required argument that it left out, and the default
        of any other."""
        for name in self._pattern.matchers.keys() - _sent(call):
            schema = self._schema.get("properties", {}).get(name)
            if name in self._schema.get("required", ()):
                return True
            if isinstance(schema, dict) and "default" in schema:
                with suppress(InputError):
                    default = self._tool.read(name, schema["default"])
                    if not self._pattern.matchers[name].may_fit(default):
                        return True
        return False

    @cached_property
    def _schema(self) -> dict[str, Any]:
        return dict(self._tool.spec()["parameters"])

    def made(self, call: Call) -> bool:
        """A tool of the agent's own cannot stand in for the world's."""
        same_tool = call.tool == self._name and call.own == bool(self._own)
        return same_tool and self._pattern.matches(self._values(call))

    def require_known_results(self, calls: Sequence[Call]) -> None:
        """Before a rule fails because too few calls succeeded."""
        for call in filter(self.made, calls):
            if call.own_code in _UNKNOWN_ENDS:
                raise _cannot_tell(call)

    def require_known_names(self, calls: Sequence[Call]) -> None:
        """Before a rule holds because no call was seen: its tool may go by another name."""
        for call in calls if self._own else ():
            if call.own and call.tool not in self._known_names:
                raise Incomparable(
                    f"the agent called {call.tool}, which `own` does not list. If {self._name}"
                    " means that tool, correct the name. If not, add it to `own`."
                )

    def _values(self, call: Call) -> dict[str, Any]:
        """One bad argument must not hide what the others show the agent trying."""
        if self._own:
            return {}
        if call.values is not None:
            return call.values
        values = {}
        for name, sent in _sent(call).items():
            try:
                values[name] = self._tool.read(name, sent)
            except InputError:
                if isinstance(sent, dict | list) or call.own:
                    values[name] = sent
        return values

    def __str__(self) -> str:
        return f"{self._name}({self._pattern})".removesuffix("()")


def require_at_most(most: int, calls: Iterable[Call]) -> None:
    """Raises Incomparable if the calls that may have run would take these over the limit."""
    possible = [call for call in calls if call.was_tried or call.own_code in _DOUBTS]
    if len(possible) > most:
        raise _cannot_tell(next(call for call in possible if not call.was_tried))


def _sent(call: Call) -> dict[str, Any]:
    return call.arguments if isinstance(call.arguments, dict) else {}


def _cannot_tell(call: Call) -> Incomparable:
    why = _UNKNOWN_ENDS[call.own_code]
    return Incomparable(
        f"it is not known what call {call.number} of {call.tool} did: {why}, or make it a tool of"
        " the world."
    )


def _as_served(tool: str) -> str:
    """A server may take `POST /Refunds` for `POST /refunds`, so a rule against one forbids both."""
    return unquote(tool).lower() if " /" in tool else tool
