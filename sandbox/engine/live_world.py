"""One trial's copy of a world, in which calls are carried out."""

from typing import Any, NamedTuple

from sandbox.core.backend import Snapshot, Written
from sandbox.core.context import Context, NewIds
from sandbox.core.records import Call
from sandbox.core.state import State
from sandbox.core.tool import CallScope
from sandbox.core.values import copied
from sandbox.engine.world import World
from sandbox.grading.generated_ids import AFTERWARDS
from sandbox.tools.functions import in_session


class Stop(BaseException):
    """Unwinds an agent whose trial is over. `except Exception` does not catch it."""


class Performed(NamedTuple):
    """What came of a call. What it committed stays even if it then failed."""

    result: Any
    error: BaseException | None  # a ToolError is a refusal, and any other is the world's bug
    written: Written


class LiveWorld:
    """A database, with the series of ids and the clock that go with it."""

    def __init__(self, world: World, snapshot: Snapshot) -> None:
        self._world, self._snapshot = world, snapshot
        self.database = snapshot.open()
        self.state: State = snapshot.state
        self.ids = NewIds(self.state)

    def perform(self, call: Call, fault: str | None = None) -> Performed:
        """Carry out a call whose arguments have been validated."""
        database, result, error = self.database, None, None
        database.begin_call()
        try:
            result = self._run(call, CallScope(database, self._world.now, self.ids, fault))
        except (KeyboardInterrupt, Stop):
            raise
        except BaseException as raised:
            error = database.refusal(raised) or raised
        finally:
            written = database.end_call()
            self.state = database.state
        return Performed(result, written.unreadable or error, written)

    def run_afterwards(self) -> Performed:
        """What the world does by itself once the agent has stopped."""
        if self._world.afterwards is None:
            return Performed(None, None, Written([]))
        return self.perform(Call(0, AFTERWARDS, {}))

    def restore(self, stored: Any) -> Written:
        """Put in the rows of a recorded call, without making it."""
        written = self.database.restore(stored)
        self.state = self.database.state
        self.ids = NewIds(self.state)  # so that no id is issued a second time
        return written

    def close(self) -> None:
        self._snapshot.release(self.database)

    def _run(self, call: Call, scope: CallScope) -> Any:
        if call.tool == AFTERWARDS:
            return in_session(scope, self._afterwards)
        return self._world.toolbox[call.tool].run(scope, copied(call.values))

    def _afterwards(self, context: Context) -> None:
        assert self._world.afterwards
        self._world.afterwards(context)  # whatever it returns is dropped
