"""Running an agent through one trial."""

import threading
from functools import lru_cache

from sandbox.core.agent import Agent, require_agent
from sandbox.core.case import Case
from sandbox.core.records import Finding
from sandbox.core.trial import Trial
from sandbox.engine.attempt import Attempt, in_a_thread
from sandbox.engine.gateway import Gateway
from sandbox.engine.late_calls import LateCallWatch
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.world import World
from sandbox.errors import InputError

_LATE_CALL_SECONDS = 0.25  # shorter than a whole run waits, since each trial may pay it


def run(
    world: World,
    case: Case,
    agent: Agent,
    *,
    seed: int = 0,
    number: int = 0,
    timeout: float | None = None,
) -> Trial:
    """Put the agent through one case in a fresh world, and grade what it leaves.

    `seed` fixes the background rows. With the trial's `number`, it also fixes `tools.seed`.
    """
    return _run(Attempt(_gateway(world, case, seed, number), require_agent(agent)), timeout)


async def arun(
    world: World,
    case: Case,
    agent: Agent,
    *,
    seed: int = 0,
    number: int = 0,
    timeout: float | None = None,
) -> Trial:
    """Like `run`, but an async agent runs on the caller's event loop, where its connections are.

    A sync agent runs in a thread. Cancelling this stops the agent.
    """
    import asyncio

    loop = asyncio.get_running_loop()
    attempt = Attempt(_gateway(world, case, seed, number), require_agent(agent), loop)
    try:
        return await asyncio.wrap_future(in_a_thread(lambda: _run(attempt, timeout)))
    except asyncio.CancelledError:
        # Not on the loop, since a tool call that is under way must end first.
        in_a_thread(lambda: attempt.stop(Finding.error("runner", "it was cancelled")))
        raise


def _run(attempt: Attempt, timeout: float | None) -> Trial:
    trial = attempt.run(timeout)
    if attempt.gateway.returned and threading.active_count() > 1:  # or nothing is left to call
        watch = LateCallWatch(_LATE_CALL_SECONDS)
        watch.add(attempt)
        watch.wait()
    return attempt.gateway.with_late_calls(trial)


def _gateway(world: World, case: Case, seed: int, number: int) -> Gateway:
    if case.not_runnable:
        raise InputError(f"the draft {case.id} is not runnable: {case.not_runnable}")
    return Gateway(_prepared(world, _Same(case), seed), number, tests_agent=True)


class _Same:
    """A cache key for this very case object."""

    def __init__(self, case: Case) -> None:
        self.case = case

    def __hash__(self) -> int:
        return id(self.case)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.case is self.case


@lru_cache(maxsize=128)
def _prepared(world: World, same: _Same, seed: int) -> PreparedCase:
    return PreparedCase(world, same.case, seed)
