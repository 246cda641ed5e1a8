"""A case made ready on its world: validated once, then used for any number of trials."""

import threading
import weakref
from functools import lru_cache
from hashlib import blake2b

from sandbox.backends.sqlite.database import Database
from sandbox.backends.sqlite.snapshot import SeedRows, Snapshot
from sandbox.core.case import Case
from sandbox.engine.faults import EFFECTS
from sandbox.engine.world import World
from sandbox.errors import InputError, unknown, within
from sandbox.files.code import crash_report
from sandbox.grading.answer_key import AnswerKey, BoundRule, bound

MAX_CALLS = 50
_OWN_IMAGE_ROWS = 200  # more rows than this cost less to copy once than to insert on each switch
_building = threading.Lock()


class _Pool:
    """An image, and the idle databases that were opened on it."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.idle: list[Database] = []
        weakref.finalize(self, _close_all, self.idle)


def _close_all(databases: list[Database]) -> None:
    for database in databases:
        database.close()


@lru_cache(maxsize=8)
def _shared_pool(world: World, seed: int) -> _Pool:
    try:
        with within(f"world {world.name}"):
            return _Pool(Snapshot(world.schema, world.now, world.seeds(seed)))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"the world {world.name} cannot be built: {crash_report(error)}"
        ) from error


class PreparedCase:
    def __init__(self, world: World, case: Case, seed: int = 0, max_calls: int = MAX_CALLS) -> None:
        if not __debug__:
            raise InputError("python -O turns every assert off, so no check could fail. Drop -O.")
        self.world, self.case, self.seed = world, case, seed
        self.max_calls = case.max_calls or max_calls
        with _building:
            self._pool = _shared_pool(world, seed if world.background else 0)
        with within("given"):
            self._rows = SeedRows(world.schema.read_rows(case.given))
            if len(self._rows) > _OWN_IMAGE_ROWS:
                self._pool = _Pool(
                    Snapshot(world.schema, world.now, [self._rows], self._pool.snapshot)
                )
                self._rows = SeedRows({})
            database = self.borrow()
        self.start = database.state
        self.give_back(database)
        with within("expect"):
            self.key = AnswerKey(case.expect, self)
        self.floors = [*bound(world.floors, world, "floors"), *bound(case.floors, world, "floors")]
        # The floors that also run after a read: path rules, and whatever this case adds.
        self.read_floors = {
            index
            for index, floor in enumerate(self.floors)
            if index >= len(world.floors) or isinstance(floor, BoundRule)
        }
        self._check_faults()

    def trial_seed(self, number: int) -> int:
        """Differs for each trial of each case, and reveals neither."""
        digest = blake2b(f"{self.seed}/{number}/{self.case.id}".encode(), digest_size=4).digest()
        return int.from_bytes(digest) >> 1

    def borrow(self) -> Database:
        """A database that holds this case's starting state."""
        try:
            database = self._pool.idle.pop()
        except IndexError:
            database = Database(self._pool.snapshot)
        database.start_from(self._rows)
        return database

    def give_back(self, database: Database) -> None:
        if database.reusable:
            self._pool.idle.append(database)
        else:
            database.close()

    def _check_faults(self) -> None:
        effects = [*EFFECTS, *self.world.faults]
        for index, fault in enumerate(self.case.faults):
            with within("faults", index, "tool"):
                self.world.tool(fault.tool)
            if fault.effect not in effects:
                raise InputError(
                    unknown("effect", fault.effect, effects), "faults", index, "effect"
                )
            for other in self.case.faults[:index]:
                if other.tool == fault.tool and (
                    other.covers(fault.call) or fault.covers(other.call)
                ):
                    raise InputError("an earlier fault already hits this call", "faults", index)
