"""A store is a folder of runs; a run is a folder with a manifest and journals."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Any, TypeVar

from pydantic_core import from_json, to_json

from sandbox.core.records import TrialRecord
from sandbox.core.secrets import keep_public, redact
from sandbox.core.wording import counted
from sandbox.errors import InputError, trying_to, unknown
from sandbox.evidence.annotations import Judgement, Label
from sandbox.evidence.manifest import Manifest
from sandbox.evidence.results import VERDICTS, AttemptKey, Completion, Incident, Result
from sandbox.evidence.summary import Summary
from sandbox.store.annotations import FILES
from sandbox.store.journal import RESERVE, Log, new_writer, read_lines, require_whole, size_file
from sandbox.store.reading import (
    checked_record,
    damaged,
    read_as,
    read_manifest,
    read_record,
    reading,
    records_without_result,
)
from sandbox.store.steps import Unfinished, fullest, read_unfinished

Read = TypeVar("Read")
Annotation = TypeVar("Annotation", Label, Judgement, Completion)

DEFAULT_STORE = Path(".sandbox")


def new_run_id() -> dict[str, Any]:
    """The `id` and `started` of a manifest."""
    now = datetime.now(UTC)
    return {"id": f"{now:%Y%m%d-%H%M%S}-{token_hex(2)}", "started": now}


class Run:
    """A stored run, safe to read while it is written. Damage is raised as an InputError."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self.folder)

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
        paths = self._files(f"{writer}.results.jsonl")
        return [result for path in paths for result in self._lines(path, Result)]

    def unfinished(self, attempts: list[Result], writer: str = "*") -> list[Unfinished]:
        """The attempts that began, and are not among these."""
        paths, found = self._files(f"{writer}.steps"), []
        finished = {one.key for one in attempts} if paths else set()
        for path in paths:
            with reading(path):
                found += read_unfinished(path, finished)
        return found

    def incidents(self) -> list[Incident]:
        found: list[Incident] = []
        for path in self._files("*.incident"):
            # The file is proof of a crash, even if a full disk kept its one line out.
            found += read_as(path, Incident) or [Incident(path.stem, f"{path.name} is cut short")]
        pinned = {incident.id for incident in found if incident.pinned}
        return [incident for incident in found if incident.pinned or incident.id not in pinned]

    def labels(self) -> list[Label]:
        """All that were ever given, with those that a later one replaced."""
        return self._annotations(Label)

    def judgements(self) -> list[Judgement]:
        """All that were ever given, with those that a later one replaced."""
        return self._annotations(Judgement)

    def _annotations(self, kind: type[Annotation]) -> list[Annotation]:
        require_whole(self.folder, f"*.{FILES[kind]}")
        found: list[Annotation] = []
        for path in self._files(f"*.{FILES[kind]}"):
            found += self._planned(path, self._lines(path, kind))
        return found

    def writers(self) -> list[str]:
        """The names of the run's journals."""
        paths = self._files("*.results.jsonl") + self._files("*.details.jsonl")
        return sorted({path.name.rsplit(".", 2)[0] for path in paths})

    def summary(self) -> Summary:
        """The whole run."""
        manifest, attempts = self.manifest, self.checked_attempts()
        return Summary(manifest, attempts, self.incidents(), self.labels(), self.judgements())

    def checked_attempts(self) -> list[Result]:
        """Every attempt, if no result was lost. A breach counts even if its attempt was cut off."""
        attempts: list[Result] = []
        unexplained: dict[AttemptKey, Path] = {}
        for writer in self.writers():
            path, results = self.folder / f"{writer}.results.jsonl", self._results(writer)
            attempts += results
            details = self.folder / f"{writer}.details.jsonl"
            unexplained |= dict.fromkeys(records_without_result(details, results), path)
        require_whole(self.folder, "*.steps")
        cut_off: list[Unfinished] = []
        for path in self._files("*.steps"):
            cut_off += self._planned(path, self.unfinished(attempts, path.stem))
        # A lost result could be a breach, which a resume would replace with a new attempt.
        lost = unexplained.keys() - {attempt.key for attempt in cut_off}
        if lost:  # read again, since a run that is still going may have stored them by now
            lost -= {result.key for result in self.attempts()}
        if lost:
            raise damaged(unexplained[min(lost)], f"it has lost {counted(len(lost), 'result')}")
        attempts += filter(None, (attempt.breach() for attempt in _breached(cut_off).values()))
        return self._with_completions(attempts)

    def _with_completions(self, attempts: list[Result]) -> list[Result]:
        if not (known := {one.key: one for one in self._annotations(Completion)}):
            return attempts
        with reading(self.folder):
            return [known[one.key].applied(one) if one.key in known else one for one in attempts]

    def _results(self, writer: str) -> list[Result]:
        path = self.folder / f"{writer}.results.jsonl"
        results = self._planned(path, self.attempts(writer))
        if odd := {result.verdict for result in results}.difference(VERDICTS):
            raise damaged(path, f"unknown verdict {min(odd)!r}")
        return results

    def _lines(self, path: Path, kind: type) -> list[Any]:
        return read_as(path, kind)

    def _files(self, pattern: str) -> list[Path]:
        return sorted(self.folder.glob(pattern))

    def _planned(self, path: Path, lines: list[Any]) -> list[Any]:
        """These lines of a file, if each is about a trial that the manifest has."""
        trials = self._trials
        with reading(path):
            for one in lines:
                if not 0 <= one.trial < trials.get(one.case, 0):
                    raise damaged(path, f"the run has no trial {one.trial} of {one.case!r}")
        return lines

    @cached_property
    def _trials(self) -> dict[str, int]:
        return {case.id: case.trials for case in self.manifest.cases}

    def record(self, result: Result) -> TrialRecord:
        """The full record of an attempt, with the finding of any label or judge that changed it."""
        if result.details:
            writer, offset, length = result.details
            path = self.folder / f"{writer}.details.jsonl"
            record = read_record(path, offset, length, result.key)
        else:
            cut_off = _breached(self.unfinished([])).get(result.key)
            breaches = redact(to_json(cut_off.noted("breach") if cut_off else []))
            record = checked_record({"findings": from_json(breaches)})
        if (added := result.annotation) and all(
            f.message != added.message for f in record.findings
        ):
            return replace(record, findings=[*record.findings, added])
        return record

    def note(self, incident: Incident) -> None:
        self._note("incident", incident)

    def note_imports(self, digests: dict[str, str]) -> None:
        self._note("imports", digests)

    def imports(self) -> dict[str, str]:
        """The digests of the files that were first imported during a trial."""
        digests: dict[str, str] = {}
        for path in self._files("*.imports"):
            with reading(path):
                for line in read_lines(path):
                    digests.update(line.items())
        return digests

    def _note(self, suffix: str, value: Any) -> None:
        with closing(Log(self.folder / f"{new_writer()}.{suffix}")) as log:
            log.append(value)

    @property
    def going(self) -> bool:
        """Whether a command is making or judging its trials."""
        if not (self.folder / RESERVE).exists():  # so a finished run's lock is never touched
            return False
        with reading(path := self.folder / "run.json"), path.open("rb") as held:
            try:
                fcntl.flock(held, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False  # its writer was killed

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
                    size_file(path).unlink(missing_ok=True)
                    path.unlink()


class Store:
    """A folder of runs."""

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
        """Newest first. Damaged runs are among them, so that `latest` is never an older run."""
        found = (folder for folder in self._runs.glob("*/") if _is_run(folder))
        return list(map(Run, sorted(found, key=_age, reverse=True)))

    def latest(self, most: int) -> list[Run]:
        """Newest first, to the second. Unlike `runs`, it looks into no folder."""
        return list(map(Run, sorted(self._runs.glob("[0-9]*"), reverse=True)[:most]))

    def readable(
        self, read: Callable[[Run], Read], on_unreadable: Callable[[Run, InputError], None]
    ) -> Iterator[Read]:
        """What `read` gives for each run, newest first. One that it cannot read stops no other."""
        for run in self.runs():
            try:
                found = read(run)
            except InputError as error:
                on_unreadable(run, error)
            else:
                yield found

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
    keep_public(manifest.names)
    (folder / "run.new").write_bytes(redact(manifest.model_dump_json(indent=1).encode(), indent=1))
    (folder / "run.new").replace(folder / "run.json")


def _breached(cut_off: list[Unfinished]) -> dict[AttemptKey, Unfinished]:
    return fullest(attempt for attempt in cut_off if attempt.noted("breach"))


def _is_run(folder: Path) -> bool:
    """One that has lost its manifest still is. One that is only just being made is not yet."""
    return any(folder.glob("run.json")) or any(folder.glob("*.results.jsonl"))


def _age(folder: Path) -> tuple[str, int]:
    """Ids give the second; the manifest's time orders runs that began within the same one."""
    manifest = next(folder.glob("run.json"), folder)
    return folder.name.rpartition("-")[0], manifest.stat().st_mtime_ns
