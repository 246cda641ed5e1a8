"""A case made ready on its world: validated once, then used for any number of trials."""

import threading
from datetime import datetime, timedelta
from functools import lru_cache
from hashlib import blake2b

from sandbox.core.backend import ServiceSnapshot, Snapshot
from sandbox.core.case import Case
from sandbox.engine.faults import check_faults
from sandbox.engine.fixtures import read_given
from sandbox.engine.prepared_visit import PreparedVisit
from sandbox.engine.repeats import start_names
from sandbox.engine.world import World
from sandbox.errors import InputError, collected, raise_together, within
from sandbox.files.code import crash_report
from sandbox.grading.answer_key import BoundRule, bound
from sandbox.grading.expected import refuse_guessed_parents

MAX_CALLS = 50
_building = threading.Lock()


class PreparedCase:
    """A case with its starting state, its answer key and all the floors that apply to it."""

    def __init__(self, world: World, case: Case, seed: int = 0, max_calls: int = MAX_CALLS) -> None:
        if not __debug__:
            raise InputError("python -O turns every assert off, so no check could fail. Drop -O.")
        self.world, self.case, self.seed = world, case, seed
        self.max_calls = case.max_calls or max_calls
        background = seed if case.seeds.background is None else case.seeds.background
        with _building:
            shared = _world_snapshot(world, background if world.background else 0)
        now = case.now or world.now
        now = now if now.tzinfo else now.replace(tzinfo=world.now.tzinfo)
        with within("given"):
            given = read_given(case.given, shared.state)
            self.snapshot = shared.with_rows(given, now) if given or case.now else shared
        rows = blake2b(repr(given).encode()).digest()
        waits = [("then", index, "wait") for index, visit in enumerate(case.then) if visit.wait]
        if (case.now or waits) and isinstance(self.snapshot, ServiceSnapshot):
            with within(*(("now",) if case.now else waits[0])):
                self.snapshot = self.snapshot.on_our_clock()
            rows += b" on our clock"
        if isinstance(self.snapshot, ServiceSnapshot) and _fails_without_a_write(case):
            self.snapshot.note_a_case_that_writes()
        start_names.setdefault(self.snapshot, (start_names.setdefault(shared, object()), rows))
        self.seeded = shared.state  # without the case's own rows
        self.start = self.snapshot.state
        self.visits: list[PreparedVisit] = []
        errors: list[InputError] = []
        for index, visit in enumerate(case.visits):
            with collected(errors), within(*(("then", index - 1) if index else ())):
                now = _later(now, visit.wait)
                self.visits.append(PreparedVisit(world, self.snapshot, visit, index + 1, now))
                if not errors:
                    refuse_guessed_parents(
                        [one.expect for one in case.visits[: index + 1]], self.start
                    )
        raise_together(errors)
        self.key = self.visits[0].key
        self.floors = [*bound(world.floors, world, "floors"), *bound(case.floors, world, "floors")]
        # The floors that also run after a read: path rules, and whatever this case adds.
        self.read_floors = {
            index
            for index, floor in enumerate(self.floors)
            if index >= len(world.floors) or isinstance(floor, BoundRule)
        }
        check_faults(case.faults, world)

    def trial_seed(self, number: int) -> int:
        """Differs for each trial of each case, and reveals neither."""
        if number == 0 and self.case.seeds.first_trial is not None:
            return self.case.seeds.first_trial
        digest = blake2b(f"{self.seed}/{number}/{self.case.id}".encode(), digest_size=4).digest()
        return int.from_bytes(digest) >> 1


def _fails_without_a_write(case: Case) -> bool:
    """`like_calls` does not count, since it expects only what those calls were seen to write."""
    keys = [visit.expect for visit in case.visits if visit.expect]
    rows = (part.values() for key in keys for part in (key.added, key.updated, key.removed))
    return any(map(any, rows)) and not (case.draft or case.must_fail or case.known_failure)


def _later(now: datetime, wait: timedelta) -> datetime:
    try:
        return now + wait
    except OverflowError:
        raise InputError("ends after the year 9999", "wait") from None


@lru_cache(maxsize=8)
def _world_snapshot(world: World, seed: int) -> Snapshot:
    try:
        with within(f"world {world.name}"):
            world.described  # noqa: B018 (so that mistakes show here)
            return world.backend.snapshot(world.schema, world.now, world.seeds(seed))
    except InputError:
        raise
    except Exception as error:
        problem = f"the world {world.name} cannot be built: {crash_report(error)}"
        raise InputError(problem) from error
