"""Labels and judgements, in a run's folder. Each writer appends to files of its own."""

import threading
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from sandbox.errors import InputError, trying_to
from sandbox.evidence.annotations import Judgement, Label
from sandbox.store.journal import Log, new_writer, read_lines

Opinion = TypeVar("Opinion", Label, Judgement)
_FILES = {Label: "labels.jsonl", Judgement: "judgements.jsonl"}


class OpinionLog:
    """One writer, which threads may share: `with closing(OpinionLog(run.folder)) as log`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._logs: dict[str, Log] = {}
        self._lock = threading.Lock()

    def add(self, opinion: Label | Judgement) -> None:
        """Stored when this returns."""
        name = _FILES[type(opinion)]
        with self._lock, trying_to(f"write in {self._folder}"):
            if name not in self._logs:
                self._logs[name] = Log(self._folder / f"{new_writer()}.{name}")
            self._logs[name].append(opinion)

    def close(self) -> None:
        with self._lock:
            while self._logs:
                self._logs.popitem()[1].close()


def read_opinions(folder: Path, kind: type[Opinion]) -> list[Opinion]:
    """All that were ever given, with those that a later one replaced."""
    found: list[Opinion] = []
    for path in sorted(folder.glob(f"*.{_FILES[kind]}")):
        try:
            found += _reader(_FILES[kind]).validate_python(list(read_lines(path)))
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"is damaged ({first['loc'][-1]}: {first['msg']})"
            raise InputError(problem, source=f"{path}:{int(first['loc'][0]) + 1}") from None
    return found


@cache
def _reader(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(list[Label] if name == _FILES[Label] else list[Judgement])
