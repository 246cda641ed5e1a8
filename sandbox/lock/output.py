"""A suite's signatures, as text."""

from collections.abc import Iterator

from sandbox.evidence.manifest import LockState
from sandbox.gates.evaluate import lock_gate
from sandbox.output.gates import gate_lines
from sandbox.output.text import coloured, one_line


def lock_text(state: LockState | None) -> Iterator[str]:
    if state is None:
        yield f"{coloured('fail')}  the suite is unsigned. Sign it with `sandbox lock --by NAME`."
        return
    for one in state.signatures:
        reason = f": {one.reason}" if one.reason else ""
        yield one_line(f"{one.at:%Y-%m-%d %H:%M} UTC {one.by}{reason}", 1000)
        yield from (f"    - {one_line(change, 400)}" for change in one.changes)
    yield "This is a record, not authentication: anyone who can edit the suite can sign it."
    yield from ("", *gate_lines([lock_gate(state)], in_full=True))
