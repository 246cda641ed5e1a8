"""suite.lock: who agreed to what, and when. It is a record, and authenticates nobody."""

from datetime import UTC, datetime

from pydantic import Field
from pydantic_core import to_json

from sandbox.core.wording import counted, some
from sandbox.errors import InputError
from sandbox.evidence.manifest import LockState, Signature, Stored
from sandbox.files.committed import read_committed, write_committed
from sandbox.lock.grading_digests import Grading
from sandbox.lock.terms import Terms, changes_to_sign
from sandbox.suite.suite import Suite

_LOCK_FILE = "suite.lock"


class Lock(Stored):
    """The content of suite.lock: every signature, and the terms of the last."""

    signatures: tuple[Signature, ...] = Field(min_length=1)
    terms: Terms

    def state(self, now: Terms) -> LockState:
        return LockState(
            signatures=self.signatures,
            changes=tuple(changes_to_sign(self.terms, now)),
            new_cases=tuple(id for id in now.cases if id not in self.terms.cases),
        )


def lock_state(suite: Suite, grading: Grading) -> LockState | None:
    """None if the suite is unsigned."""
    lock = _read(suite)
    return lock.state(Terms.of(suite, grading)) if lock else None


def sign(suite: Suite, by: str, reason: str = "") -> LockState:
    """Add a signature to the suite as it is now. Earlier ones stay, as its history."""
    by, reason = by.strip(), reason.strip()
    if not by:
        raise InputError("--by needs the name of whoever agrees to the suite")
    terms, earlier, changes = Terms.of(suite, Grading(suite)), _read(suite), []
    if earlier:
        state = earlier.state(terms)
        if state.changes and not reason:
            listed = "".join(f"\n  {change}" for change in state.changes)
            raise InputError(f"the suite has changed. Say why with --reason:{listed}")
        changes = list(state.changes)
        if added := state.new_cases:
            changes.append(f"{counted(len(added), 'case')} added: {some(added, 10)}")
        if not changes and terms != earlier.terms:
            changes.append("changes that make no run easier")
    now = datetime.now(UTC).replace(microsecond=0)
    signature = Signature(by=by, at=now, reason=reason, changes=tuple(changes))
    lock = Lock(signatures=(*(earlier.signatures if earlier else ()), signature), terms=terms)
    record = lock.model_dump(mode="json", exclude_defaults=True)
    record["terms"]["criteria"] = terms.criteria.model_dump(mode="json")  # a mark of 0 is a default
    write_committed(suite.folder / _LOCK_FILE, to_json(record, indent=1))
    return lock.state(terms)


def _read(suite: Suite) -> Lock | None:
    return read_committed(suite.folder / _LOCK_FILE, Lock, "sign")
