"""What a tool is given besides its arguments."""

from collections import Counter
from datetime import datetime

from sqlmodel import Session

from sandbox.core.state import State

_FIRST_NUMBER = 900_001  # clear of the small numbers that people give to rows


class Context:
    """`db` is the call's transaction, `now` the world's fixed clock, and `fault` the name of the
    world's own fault, when the case injects one into this call."""

    def __init__(self, db: Session, now: datetime, start: State) -> None:
        self.db = db
        self.now = now
        self.fault: str | None = None
        self._start = start
        self._issued: Counter[str] = Counter()

    def new_id(self, prefix: str) -> str:
        """An id such as `CR-900001` that no seeded row has. Every trial gets the same series."""
        keyed = self._start.schema.keyed_by_text
        while True:
            new = f"{prefix}-{_FIRST_NUMBER + self._issued[prefix]}"
            self._issued[prefix] += 1
            if not any(self._start.row(table, (new,)) for table in keyed):
                return new
