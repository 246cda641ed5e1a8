"""Trials from elsewhere as an ordinary stored run."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sandbox.core.secrets import concealed
from sandbox.core.wording import counted, some
from sandbox.errors import InputError, trying_to, unknown
from sandbox.evidence.calibration import PlannedRubric
from sandbox.evidence.criteria import KINDS, Criteria, Harm
from sandbox.evidence.manifest import Manifest, PlannedCase
from sandbox.evidence.results import NOWHERE, Result
from sandbox.files.forms import plain_errors
from sandbox.store.journal import Journal
from sandbox.store.runs import Run, Store, new_run_id


@dataclass(slots=True)
class Entry:
    """One trial, as its file has it."""

    line: int
    case: str
    trial: str  # its label in the file, if it has one
    verdict: str
    kind: str = ""
    expected: str = ""
    actual: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    usage: dict[str, Any] | None = None  # its models and tokens, as a result names them


@dataclass(frozen=True)
class Standard:
    """What imported trials are held to: a suite's criteria, and options that add to them."""

    marks: Sequence[str] = ()  # RATE or KIND=RATE
    harms: Sequence[str] = ()  # NAME or NAME=MISSES
    criteria: Criteria | None = None
    rubrics: Callable[[Sequence[PlannedCase]], list[PlannedRubric]] = lambda cases: []

    def for_cases(self, cases: Sequence[Entry]) -> Criteria:
        kinds = list(dict.fromkeys(case.kind for case in cases if case.kind))
        written: dict[str, Any] = dict(self.criteria or Criteria())
        marks, harms = dict(written["marks"]), dict(written["harms"])
        for kind, _, rate in (mark.rpartition("=") for mark in self.marks):
            if not (kind := kind.strip().lower()):
                written["overall"] = rate
                marks = {kind: rate for kind in kinds if kind != "regression"} | marks
            elif kind not in kinds:
                raise InputError(f"--mark: no case is of the {unknown('kind', kind, kinds)}")
            else:
                marks[kind] = rate
        answers = {case.expected.casefold(): case.expected for case in cases if case.expected}
        for harm in self.harms:
            name, _, misses = map(str.strip, harm.partition("="))
            if name.casefold() in answers:
                place = {"column": "results.actual", "should_be": answers[name.casefold()]}
                harms[name] = {"misses": misses or 0, **place}
            elif name.lower() in kinds:
                harms[name] = {"misses": misses or 0}
            else:
                problem = unknown("expected answer or kind", name, [*answers.values(), *kinds])
                raise InputError(f"--harm: {problem}")
        with plain_errors():
            return Criteria.model_validate(written | {"marks": marks, "harms": harms})


class Batch:
    """A file's trials, checked and numbered. Nothing is written until `store`."""

    def __init__(
        self, path: Path, entries: Sequence[Entry], standard: Standard, is_sample: bool = False
    ) -> None:
        self._path, self._rubrics = path, standard.rubrics
        self._cases: dict[str, list[Entry]] = {}
        for entry in entries:
            self._cases.setdefault(entry.case, []).append(entry)
        for trials in self._cases.values():
            self._check(trials)
            trials.sort(key=lambda entry: (len(entry.trial), entry.trial))
        self._first = None if is_sample else _first_number(list(self._cases.values()))
        self._criteria = standard.for_cases([trials[0] for trials in self._cases.values()])

    @property
    def notes(self) -> list[str]:
        most = max(map(len, self._cases.values()))
        if fewer := [id for id, trials in self._cases.items() if len(trials) < most]:
            fullest = next(id for id, trials in self._cases.items() if len(trials) == most)
            others = f"there are fewer for {counted(len(fewer), 'case')}: {some(fewer)}"
            return [f"The case {fullest} has {most:,} trials, but {others}."]
        return []

    def store(self, store: Store, agent: str | None = None) -> Run:
        plans = tuple(self._plan(trials) for trials in self._cases.values())
        manifest = Manifest(
            **new_run_id(),
            suite="imported",
            agent=concealed(agent or self._path.stem),
            imported_from=self._path.name,
            trials=max(plan.trials for plan in plans),
            cases=plans,
            criteria=self._criteria,
        )
        if gating := [one for one in self._rubrics(plans) if one.gating_version and one.cases]:
            manifest = manifest.judged_by(gating)  # so that no trial passes before it is judged
        run = store.create(manifest)
        with trying_to(f"store a run in {store.folder}"), closing(Journal(run.folder)) as journal:
            for plan, trials in zip(plans, self._cases.values(), strict=True):
                harms = self._criteria.harms_of(plan.tags)
                for number, entry in zip(self._numbers(trials), trials, strict=True):
                    details = entry.details | {"state_verified": False}
                    journal.add(self._result(entry, number, harms), details)
        return run

    def _check(self, trials: list[Entry]) -> None:
        first, seen = trials[0], dict[str, int]()
        if first.kind not in KINDS and first.kind.strip(".,;") in KINDS:
            raise self._refuse(first, unknown("kind", first.kind, KINDS))
        for entry in trials:
            if entry.trial in seen:
                problem = f"trial {entry.trial} of {entry.case} is repeated from line"
                raise self._refuse(entry, f"{problem} {seen[entry.trial]}")
            if entry.trial:
                seen[entry.trial] = entry.line
            for what in "kind", "expected":
                here, there = getattr(entry, what), getattr(first, what)
                if here.casefold() != there.casefold():
                    problem = f"{entry.case} has the {what} {here!r} here, but {there!r} on line"
                    raise self._refuse(entry, f"{problem} {first.line}")

    def _refuse(self, entry: Entry, problem: str) -> InputError:
        return InputError(problem, source=f"{self._path}:{entry.line}")

    def _numbers(self, trials: list[Entry]) -> list[int]:
        if self._first is None:
            return list(range(len(trials)))
        return [int(entry.trial) - self._first for entry in trials]

    def _plan(self, trials: list[Entry]) -> PlannedCase:
        case = trials[0]
        tags = [case.kind, case.expected]
        tags += [name for name, harm in self._harms if _same(harm.should_be, case.expected)]
        return PlannedCase(
            id=case.case,
            kind=case.kind,
            trials=max(self._numbers(trials)) + 1,
            tags=tuple(dict.fromkeys(filter(None, tags))),
        )

    @property
    def _harms(self) -> list[tuple[str, Harm]]:
        return [(harm.tag or name, harm) for name, harm in self._criteria.harms.items()]

    def _result(self, entry: Entry, number: int, harms: list[str]) -> Result:
        findings = entry.details.get("findings", [])
        went = {}
        for name in harms if entry.actual is not None else ():
            right = self._criteria.harms[name].should_be
            went[name] = right if right and _same(right, entry.actual) else entry.actual or NOWHERE
        return Result(
            entry.case,
            number,
            entry.verdict,
            reason=f"{findings[0]['kind']}: {findings[0]['subject']}" if findings else "",
            finding_kinds=sorted({finding["kind"] for finding in findings}),
            went=went or None,
            calls=len(entry.details.get("calls", ())),
            **(entry.usage or {}),
        )


def _same(answer: str | None, other: str | None) -> bool:
    return bool(answer and other and answer.casefold() == other.casefold())


def _first_number(cases: list[list[Entry]]) -> int | None:
    """0 or 1, if the file counts each case's trials. A gap is then a trial that was lost."""
    labels = {entry.trial for trials in cases for entry in trials}
    for first in 0, 1:
        counting = labels == {str(first + n) for n in range(len(labels))}
        if counting and len(labels) <= 2 * max(map(len, cases)):
            several = sum(map(len, cases)) > len(labels) or len(cases) == 1
            return first if several else None  # or else it numbers the rows
    return None


def finding(kind: str, subject: str, message: str) -> dict[str, Any]:
    return {"kind": kind, "subject": subject, "message": message, "call": None}
