"""Running an agent through one trial."""

from functools import lru_cache

from sandbox.core.agent import Agent, require_agent
from sandbox.core.case import Case
from sandbox.core.trial import Trial
from sandbox.engine.attempt import Attempt
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.world import World
from sandbox.errors import InputError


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
    require_agent(agent)
    if case.not_runnable:
        raise InputError(f"the draft {case.id} is not runnable: {case.not_runnable}")
    return Attempt(Gateway(_prepared(world, _Same(case), seed), number), agent).run(timeout)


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
