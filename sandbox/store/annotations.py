"""What is added to a run's results later. Each writer appends to files of its own."""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sandbox.errors import trying_to
from sandbox.evidence.annotations import Judgement, Label
from sandbox.evidence.results import Completion
from sandbox.store.journal import MeasuredLog, new_writer

FILES = {Label: "labels.jsonl", Judgement: "judgements.jsonl", Completion: "completions.jsonl"}


@contextmanager
def labelling(folder: Path) -> Iterator[None]:
    """Keep other processes from labelling, between reading a label and replacing it."""
    with trying_to(f"write in {folder}"), (folder / "labels.lock").open("a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        yield


class AnnotationLog:
    """One writer, which threads may share: `with closing(AnnotationLog(run.folder)) as log`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._logs: dict[str, MeasuredLog] = {}
        self._lock = threading.Lock()

    def add(self, annotation: Label | Judgement | Completion) -> None:
        """Stored when this returns."""
        name = FILES[type(annotation)]
        with self._lock, trying_to(f"write in {self._folder}"):
            if name not in self._logs:
                self._logs[name] = MeasuredLog(self._folder / f"{new_writer()}.{name}")
            self._logs[name].append(annotation)

    def close(self) -> None:
        with self._lock:
            while self._logs:
                self._logs.popitem()[1].close()
