"""All that has happened in one trial so far, over all of its visits."""

from collections.abc import Sequence
from typing import Any

from sandbox.core.case import Event
from sandbox.core.outcome import Outcome, VisitStart
from sandbox.core.records import Call, Change, Exchange, Net
from sandbox.engine.events import Events
from sandbox.engine.live_world import LiveWorld
from sandbox.engine.prepared_case import PreparedCase


class Timeline:
    """Only the gateway adds to it, and holds its lock when it does."""

    def __init__(
        self, prepared: PreparedCase, live: LiveWorld, exchanges: Sequence[Exchange]
    ) -> None:
        self.prepared, self._live, self._exchanges = prepared, live, exchanges
        self.calls: list[Call] = []
        self.events: list[Call] = []
        self.replies: list[str] = []
        self.stored: list[Any] = []  # the rows of each write, as `restore` takes them
        self.claim: bool | None = None
        self.visit = prepared.visits[0]
        self.pending = Events(self.visit.visit.events, prepared.world)
        self._afterwards: list[Change] = []
        self._net = Net()
        self._task = self.visit.visit.task
        self._unfired: list[str] = []  # the events of earlier visits
        plain = self.is_last_visit and not self.pending.waiting
        self._start = None if plain else VisitStart(self._task, prepared.start, ())

    @property
    def is_last_visit(self) -> bool:
        return self.visit is self.prepared.visits[-1]

    @property
    def unmet_events(self) -> list[str]:
        """Those that never fired, or that the world refused."""
        later = self.prepared.visits[self.visit.number :]
        never = [*self.pending.waiting.values(), *(e for one in later for e in one.visit.events)]
        refused = (f"{_named(call)}, which was refused" for call in self.events if call.error)
        return [*self._unfired, *map(_named, never), *refused]

    def add(self, call: Call, stored: Any) -> None:
        call.visit = self.visit.number
        (self.events if call.actor else self.calls).append(call)
        self._wrote(call.changes, stored)

    def add_afterwards(self, changes: list[Change], stored: Any) -> None:
        self._afterwards += changes
        self._wrote(changes, stored)

    def move_on(self) -> None:
        """To the time of the next visit, whose events are still to come."""
        self._unfired += map(_named, self.pending.waiting.values())
        earlier, self.claim = self.outcome().visits, None
        self.visit = self.prepared.visits[self.visit.number]
        self.pending = Events(self.visit.visit.events, self.prepared.world)
        self._live.set_clock(self.visit.now)
        self._start = VisitStart("", self._live.state, earlier)

    def set_task(self, task: str) -> None:
        """The visit's own work starts from the rows as they are now."""
        if self._start:
            self._start = self._start._replace(task=task, state=self._live.state)
            self._task = "\n\n".join([*(one.task for one in self._start.earlier), task])

    def outcome(self) -> Outcome:
        prepared = self.prepared
        return Outcome(
            prepared.world,
            self._task,
            self.visit.now,
            prepared.start,
            self._live.state,
            tuple(self.calls),
            tuple(self._afterwards),
            tuple(self.replies),
            self.claim,
            tuple(self._exchanges),
            self._net.changes,
            tuple(self.events),
            self._start,
        )

    def _wrote(self, changes: list[Change], stored: Any) -> None:
        if stored is not None:
            self.stored.append(stored)
        if changes:
            self._net.add(changes)


def _named(event: Event | Call) -> str:
    return f"event {event.tool} by {event.actor}"
