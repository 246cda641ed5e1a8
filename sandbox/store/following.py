"""A run that is read again and again, while it may be growing."""

import os
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

from pydantic_core import from_json

from sandbox.evidence.results import Completion, Result
from sandbox.store.annotations import FILES
from sandbox.store.reading import read_from, reading
from sandbox.store.runs import Run


class Version(NamedTuple):
    """What a run's files are like now. Each part changes whenever what it names does."""

    going: bool
    manifest: frozenset[Any]
    trials: frozenset[Any]
    annotations: frozenset[Any]

    @classmethod
    def of(cls, run: Run) -> "Version":
        with reading(run.folder):
            entries = list(os.scandir(run.folder))

            def files(*endings: str) -> frozenset[Any]:
                found = (entry for entry in entries if entry.name.endswith(endings))
                return frozenset((one.name, one.inode(), one.stat().st_size) for one in found)

            trials = files(".results.jsonl", ".incident", FILES[Completion])
            return cls(run.going, files("run.json"), trials, files(*FILES.values()))


class FollowedRun(Run):
    """It keeps the lines that it has read, and reads only those that were added since."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._read: dict[Path, tuple[list[Any], int]] = {}
        self._findings: dict[tuple[Any, ...], list[str]] = {}

    def checked_attempts(self) -> list[Result]:
        """While the run goes on, an attempt with steps and no result is only under way."""
        if self.going:
            results = [result for writer in self.writers() for result in self._results(writer)]
            return self._with_completions(results)
        return super().checked_attempts()

    def findings(self, result: Result) -> list[str]:
        """Their messages. It is many times quicker than `record`, which checks every call."""
        if result.faultless or not result.details:
            return []
        if result.details not in self._findings:
            writer, offset, length = result.details
            path = self.folder / f"{writer}.details.jsonl"
            with reading(path), path.open("rb", buffering=0) as file:
                stored = from_json(os.pread(file.fileno(), length, offset))
                found = stored.get("findings", ())
                self._findings[result.details] = [intern(one["message"]) for one in found]
        return self._findings[result.details]

    def _lines(self, path: Path, kind: type) -> list[Any]:
        lines, offset = self._read.get(path, ([], 0))
        with reading(path):
            if path.stat().st_size < offset:  # damage, which the usual checks then name
                lines, offset = [], 0
        new, offset = read_from(path, kind, offset, len(lines) + 1)
        self._read[path] = lines + new, offset
        return self._read[path][0]
