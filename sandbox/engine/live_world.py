"""One trial's copy of a world, in which calls are carried out."""

from contextlib import closing
from datetime import datetime
from typing import Any, NamedTuple

from sandbox.core.backend import ServiceDatabase, Snapshot, Written
from sandbox.core.context import Context, NewIds
from sandbox.core.records import Call
from sandbox.core.state import State
from sandbox.core.tool import CallScope
from sandbox.core.values import copied
from sandbox.engine.kept_connections import kept_connections
from sandbox.engine.repeats import Example, Repeats
from sandbox.engine.world import World
from sandbox.errors import ToolError
from sandbox.grading.generated_ids import AFTERWARDS
from sandbox.grading.renaming import Renaming
from sandbox.tools.other_databases import refusing_other_databases
from sandbox.tools.sessions import in_session


class Stop(BaseException):
    """Unwinds an agent whose trial is over. `except Exception` does not catch it."""


class Performed(NamedTuple):
    """What came of a call. What it committed stays even if it then failed."""

    result: Any
    error: BaseException | None  # a ToolError is a refusal, and any other is the world's bug
    written: Written

    def as_call(self, call: Call, fault: str | None) -> Call:
        error = self.error
        refusal = ToolError(error.code, error.message) if isinstance(error, ToolError) else None
        answer = self.result, refusal, fault, self.written.changes
        return Call(call.number, call.tool, call.arguments, call.values, *answer, actor=call.actor)


class LiveWorld:
    """A database, with the series of ids and the clock that go with it."""

    tests_agent = False  # as against working out a key, or trying a mutant

    def __init__(self, world: World, snapshot: Snapshot) -> None:
        self._world, self._snapshot = world, snapshot
        self.database = snapshot.open()
        self.state: State = snapshot.state
        self.ids = NewIds(self.state)
        self._repeats = Repeats(world, snapshot, self.database)
        self.set_clock(snapshot.now)

    def set_clock(self, now: datetime) -> None:
        self.now = self._repeats.now = now
        self.database.set_clock(now)

    def perform(self, call: Call, fault: str | None = None) -> Performed:
        """Carry out a call whose arguments have been validated. It is the world's bug if the same
        call did something else in an earlier trial."""
        repeats, issued = self._repeats, len(self.ids.issued)
        with repeats.watching(call, fault):
            _, error, written = performed = self._carry_out(call, fault)
            if error and not isinstance(error, ToolError):
                repeats.stop()
                return performed
            made = performed.as_call(call, fault)
            made.changes = repeats.graded(made.changes)
            repeats.compare(made, written.stored is not None or len(self.ids.issued) > issued)
        problem = repeats.problem(made, self._make_again)
        return Performed(None, problem, written) if problem else performed

    def _make_again(self, example: Example) -> None:
        renaming = Renaming(example.snapshot.state)
        with closing(LiveWorld(self._world, example.snapshot)) as live:
            for now, old in example.calls:
                live.set_clock(now)
                sent = renaming.forward(old.arguments, old.tool)
                call = Call(old.number, old.tool, sent, actor=old.actor)
                if call.tool != AFTERWARDS:
                    call.values = self._world.tools_and_actions[call.tool].validate(call.arguments)
                new = live._carry_out(call, old.fault).as_call(call, old.fault)
                new.changes = self._repeats.graded(new.changes)
                if self._repeats.differs(old, new, renaming):
                    break

    def _carry_out(self, call: Call, fault: str | None) -> Performed:
        database, result, error = self.database, None, None
        scope = CallScope(database, self.now, self.ids, fault, call.arguments, call.actor)
        kept = kept_connections(self._world)
        database.begin_call()
        try:
            result = self._run(call, scope)
        except (KeyboardInterrupt, Stop):
            raise
        except BaseException as raised:
            error = database.refusal(raised) or raised
        finally:
            written = database.end_call()
            self.state = database.state
        return Performed(result, written.problem or (kept and kept.problem()) or error, written)

    def run_afterwards(self, is_last_visit: bool = False) -> Performed:
        """What the world does by itself once the agent has stopped."""
        if is_last_visit and self.tests_agent and isinstance(self.database, ServiceDatabase):
            self.database.end_agents_trial()
        if self._world.afterwards is None:
            return Performed(None, None, Written([]))
        return self.perform(Call(0, AFTERWARDS, {}))

    def restore(self, stored: Any) -> Written:
        """Put in the rows of a recorded call, without making it."""
        self._repeats.stop()
        written = self.database.restore(stored)
        self.state = self.database.state
        self.ids = NewIds(self.state)  # so that no id is issued a second time
        return written

    def close(self) -> None:
        self._snapshot.release(self.database)

    def _run(self, call: Call, scope: CallScope) -> Any:
        if call.tool == AFTERWARDS:
            with refusing_other_databases(scope.database, []):
                return in_session(scope, self._afterwards)
        return self._world.tools_and_actions[call.tool].run(scope, copied(call.values))

    def _afterwards(self, context: Context) -> None:
        assert self._world.afterwards
        self._world.afterwards(context)  # whatever it returns is dropped
