"""A store is a folder of runs; a run is a folder with a manifest and journals."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Any

from pydantic_core import from_json

from sandbox.core.records import TrialRecord
from sandbox.core.secrets import redact
from sandbox.core.wording import counted
from sandbox.errors import InputError, trying_to, unknown
from sandbox.evidence.annotations import Judgement, Label
from sandbox.evidence.manifest import FORMAT, Manifest
from sandbox.evidence.results import Incident, Result
from sandbox.evidence.summary import Summary
from sandbox.store.annotations import read_opinions
from sandbox.store.journal import RESERVE, Log, new_writer, read_lines
from sandbox.store.steps import Unfinished, read_unfinished

DEFAULT_STORE = Path(".sandbox")
EMPTY_DETAILS: dict[str, Any] = {
    "seed": 0,
    "task": "",
    "replies": [],
    "findings": [],
    "calls": [],
    "afterwards": [],
    "usage": [],
    "messages": [],
}


def new_run_id() -> dict[str, Any]:
    """The `id` and `started` of a manifest."""
    now = datetime.now(UTC)
    return {"id": f"{now:%Y%m%d-%H%M%S}-{token_hex(2)}", "started": now}


class Run:
    """Safe to read while it is being written."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name

    @cached_property
    def manifest(self) -> Manifest:
        path = self.folder / "run.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise ValueError(f"format {stored['format']} needs a newer sandbox")
            return Manifest.model_validate(stored)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot be read: {error}", source=str(path)) from None

    def amend(self, manifest: Manifest) -> None:
        """Replace the manifest, and keep the run's place among the others."""
        if manifest == self.manifest:
            return
        path = self.folder / "run.json"
        with trying_to(f"write {path}"), self.writing(0):
            was = path.stat()
            _write_manifest(self.folder, manifest)
            os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
        self.manifest = manifest

    def attempts(self, writer: str = "*") -> list[Result]:
        """Every attempt that has a result."""
        paths = sorted(self.folder.glob(f"{writer}.results.jsonl"))
        return [Result.from_record(line) for path in paths for line in read_lines(path)]

    def unfinished(self, attempts: list[Result], writer: str = "*") -> list[Unfinished]:
        paths = sorted(self.folder.glob(f"{writer}.steps"))
        finished = {one.key for one in attempts} if paths else set()
        return [attempt for path in paths for attempt in read_unfinished(path, finished)]

    def incidents(self) -> list[Incident]:
        found = [Incident(**line) for p in self.folder.glob("*.incident") for line in read_lines(p)]
        pinned = {incident.id for incident in found if incident.pinned}
        return [incident for incident in found if incident.pinned or incident.id not in pinned]

    def labels(self) -> list[Label]:
        return read_opinions(self.folder, Label)

    def judgements(self) -> list[Judgement]:
        return read_opinions(self.folder, Judgement)

    def summary(self) -> Summary:
        attempts = self.attempts()
        attempts += filter(None, (attempt.breach() for attempt in self.unfinished(attempts)))
        return Summary(self.manifest, attempts, self.incidents(), self.labels(), self.judgements())

    def record(self, result: Result) -> TrialRecord:
        """The full record of an attempt."""
        return TrialRecord.from_record(self.details(result))

    def details(self, result: Result) -> dict[str, Any]:
        """The full record of an attempt: its task, calls, findings, replies and model use."""
        details = self._recorded(result)
        if result.opinion:
            kind, _, subject = result.reason.partition(": ")
            finding = {"kind": kind, "subject": subject, "message": result.opinion, "call": None}
            return details | {"findings": [*details["findings"], finding]}
        return details

    def _recorded(self, result: Result) -> dict[str, Any]:
        if not result.details:
            cut_off = (
                one for one in self.unfinished([]) if one.key[:2] == (result.case, result.trial)
            )
            return EMPTY_DETAILS | {"findings": [f for one in cut_off for f in one.noted("breach")]}
        writer, offset, length = result.details
        path = self.folder / f"{writer}.details.jsonl"
        try:
            with path.open("rb") as file:
                file.seek(int(offset))
                return EMPTY_DETAILS | dict(from_json(file.read(int(length))))
        except (OSError, ValueError) as error:
            raise InputError(f"is damaged ({error})", source=str(path)) from None

    def note(self, incident: Incident) -> None:
        self._note("incident", incident)

    def note_imports(self, digests: dict[str, str]) -> None:
        self._note("imports", digests)

    def imports(self) -> dict[str, str]:
        """The digests of the files that were first imported during a trial."""
        lines = (line for path in self.folder.glob("*.imports") for line in read_lines(path))
        return {name: digest for line in lines for name, digest in line.items()}

    def _note(self, suffix: str, value: Any) -> None:
        with closing(Log(self.folder / f"{new_writer()}.{suffix}")) as log:
            log.append(value)

    @contextmanager
    def writing(self, reserve_bytes: int) -> Iterator[None]:
        """Hold the run against a second writer, with room set aside for the trials in flight."""
        with (self.folder / "run.json").open("rb") as held:
            try:
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"run {self.id} is still going") from None
            reserve = self.folder / RESERVE
            try:
                try:
                    reserve.write_bytes(bytes(reserve_bytes))
                except OSError:
                    with suppress(OSError):  # half of what is left, and half to write in
                        os.truncate(reserve, reserve.stat().st_size // 2)
                yield
            finally:
                for path in reserve, *self.folder.glob("*.crash"):
                    path.unlink(missing_ok=True)
            attempts = self.attempts() if any(self.folder.glob("*.steps")) else []
            if not self.unfinished(attempts):
                for path in self.folder.glob("*.steps"):
                    path.unlink()


class Store:
    def __init__(self, folder: Path = DEFAULT_STORE) -> None:
        self.folder = folder
        self._runs = folder.resolve() / "runs"  # an agent may change the working directory

    def create(self, manifest: Manifest) -> Run:
        folder = self._runs / manifest.id
        with trying_to(f"store a run in {self.folder}"):
            folder.mkdir(parents=True)
            (self._runs / ".gitignore").write_text("*\n")
            _write_manifest(folder, manifest)
        return Run(folder)

    def runs(self) -> list[Run]:
        """Newest first."""
        found = sorted(self._runs.glob("*/run.json"), key=_age, reverse=True)
        return [Run(path.parent) for path in found]

    def find(self, name: str = "latest") -> Run:
        """A run by its id or either end of it, by `latest` or `latest~N`, or by its folder."""
        if (Path(name) / "run.json").is_file():
            return Run(Path(name).resolve())
        runs = self.runs()
        if not runs:
            raise InputError(f"{self.folder} holds no runs. Make one with `sandbox run`.")
        word, _, back = name.partition("~")
        if word == "latest" and (back.isdecimal() or not back):
            if int(back or 0) >= len(runs):
                held = f"{self.folder} holds {counted(len(runs), 'run')}"
                raise InputError(f"{name} is too far back: {held}. `sandbox run` makes another.")
            return runs[int(back or 0)]
        matches = [run for run in runs if run.id.startswith(name) or run.id.endswith(name)]
        if len(matches) > 1:
            raise InputError(f"{name!r} fits {len(matches)} runs. Give more of the id.")
        if not matches:
            raise InputError(unknown("run", name, [run.id for run in runs]))
        return matches[0]


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / "run.new").write_bytes(redact(manifest.model_dump_json(indent=1).encode()))
    (folder / "run.new").replace(folder / "run.json")


def _age(manifest: Path) -> tuple[str, int]:
    """Ids give the second; the file's time orders runs that began within the same one."""
    return manifest.parent.name.rpartition("-")[0], manifest.stat().st_mtime_ns
