"""What a host's pool has written and the client has not yet been told."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sandbox.evidence.results import AttemptKey, Incident, Result
from sandbox.runner.cluster.messages import Report, must_be_stored
from sandbox.runner.jobs import Job
from sandbox.store.journal import whole_lines
from sandbox.suite.digests import digest

_HEAD_BYTES = 24  # enough for the serial number that a step log begins with
_RECEIPT_POLL_SECONDS = 0.005


def hold_until_stored(folder: Path, job: Job, kind: str, payload: Any) -> None:
    """Keep a trial that has broken a floor or rule waiting until the client has stored that."""
    if must_be_stored(kind, payload) and not job.salvage:
        receipt = _receipt(folder, job.key)
        while not receipt.exists():
            time.sleep(_RECEIPT_POLL_SECONDS)
        receipt.unlink()  # its next breach needs another


def _receipt(folder: Path, key: AttemptKey) -> Path:
    return folder / f"{digest(list(key))}.receipt"


class Outbox:
    """Follows the files that the pool's workers write."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[Path, tuple[bytes, int]] = {}  # how each file began, and how far it's read
        self._open: dict[tuple[str, int], AttemptKey] = {}

    def collect(self) -> Report:
        # A result is written after its steps and before the log is cleared, and an incident before
        # the retries that follow it. Reading in this order never sees an effect without its cause.
        steps = [
            ((path.stem, serial), kind, payload)
            for path in self._folder.glob("*.steps")
            for serial, kind, payload in self._new_lines(path)
        ]
        results = [
            one for path in self._folder.glob("*.results.jsonl") for one in self._results(path)
        ]
        incidents = [
            Incident(**line)
            for path in self._folder.glob("*.incident")
            for line in self._new_lines(path)
        ]
        self._open |= {id: tuple(payload[:3]) for id, kind, payload in steps if kind == "begin"}
        finished = {result.key for result, _ in results}
        self._open = {id: key for id, key in self._open.items() if key not in finished}
        steps_of_open = [
            (self._open[id], id[0], kind, payload)
            for id, kind, payload in steps
            if id in self._open
        ]
        return Report(results, steps_of_open, incidents)

    def acknowledge(self, report: Report) -> None:
        """The client has stored this report, so the trials that it held may go on."""
        for key in report.held:
            _receipt(self._folder, key).touch()

    def _results(self, path: Path) -> Iterator[tuple[Result, bytes]]:
        if lines := self._new_lines(path):
            with path.with_name(path.name.replace(".results", ".details")).open("rb") as details:
                for line in lines:
                    _, offset, length = line["details"]
                    details.seek(offset)
                    yield Result.from_record(line), details.read(length)

    def _new_lines(self, path: Path) -> list[Any]:
        began, offset = self._read.get(path, (b"", 0))
        with path.open("rb", buffering=0) as file:
            head = file.read(_HEAD_BYTES)
            if head != began:  # a step log was cleared, and has started again
                offset = 0
            file.seek(offset)
            data = file.readall()
            file.seek(0)
            if file.read(_HEAD_BYTES) != head:
                return self._new_lines(path)
        lines, length = whole_lines(data)
        self._read[path] = head, offset + length
        return lines
