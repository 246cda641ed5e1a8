"""Which trial the running code belongs to, when a process has many under way."""

from contextvars import ContextVar, Token
from typing import Any, Protocol

from sandbox.core.agent import Tools
from sandbox.core.background import current_work
from sandbox.core.records import Finding

_NO_TRIAL = (
    "current_tools() was called outside any trial. A thread does not inherit its trial: "
    "use asyncio.to_thread or contextvars.copy_context().run, or hand it `tools`"
)
_CROSSED = (
    "the agent used one trial's `tools` inside another, as happens when they are kept in a "
    "global or on a shared object. Call sandbox.current_tools() instead"
)


class OpenTrial(Protocol):
    """As much of a gateway as is needed here."""

    def note(self, finding: Finding) -> None: ...


_current: ContextVar[tuple[OpenTrial, Tools]] = ContextVar("current_trial")
_under_way: set[OpenTrial] = set()


def current_tools() -> Tools:
    """The tools of the trial that is calling, for an agent's own tools to pass their calls to.

    Where the trial cannot be told, this raises RuntimeError, and the trials under way are errored.
    """
    if current := _current.get(None):
        return current[1]
    mistake = _mistake(_NO_TRIAL, *_under_way.copy())
    starter: Any = (work := current_work()) and work.owner
    if getattr(starter, "returned", False):  # it left this thread behind, so the call is late
        tools: Tools = starter.agent_tools()
        return tools
    raise mistake


def current_trial() -> OpenTrial:
    return _current.get()[0]


def is_in_a_trial() -> bool:
    return _current.get(None) is not None


def enter(trial: OpenTrial, tools: Tools) -> Token[tuple[OpenTrial, Tools]]:
    _under_way.add(trial)
    return _current.set((trial, tools))


def leave(trial: OpenTrial, token: Token[tuple[OpenTrial, Tools]]) -> None:
    _under_way.discard(trial)
    _current.reset(token)


def require_own(trial: OpenTrial) -> None:
    """Refuse a call from inside another trial. A task that outlives its trial may serve any."""
    caller, _ = _current.get((trial, None))
    if caller is not trial and caller in _under_way:
        raise _mistake(_CROSSED, *_under_way & {caller, trial})


def _mistake(message: str, *trials: OpenTrial) -> RuntimeError:
    """It is noted as well as raised, since a framework may catch it and carry on."""
    for trial in trials:
        trial.note(Finding.error("agent", message, subject="tools"))
    return RuntimeError(message)
