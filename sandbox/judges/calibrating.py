"""Measuring a judge against labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sandbox.core.secrets import redact
from sandbox.errors import InputError
from sandbox.evidence.annotations import Judgement
from sandbox.evidence.calibration import Calibration, PlannedRubric
from sandbox.evidence.stats import Confusion
from sandbox.files.committed import write_committed
from sandbox.gates.gate import RunVerdict, decided
from sandbox.gates.judges import answers_by
from sandbox.judges.batch import Batch, JudgeRequest
from sandbox.judges.judge import material
from sandbox.judges.labels import Labelled, from_file, reviewed
from sandbox.judges.rubrics import SuiteRubrics
from sandbox.store.runs import Run
from sandbox.suite.digests import digest
from sandbox.suite.rubrics import calibration_path


@dataclass(frozen=True)
class Measurement:
    """A new calibration, and the answers that it was counted from."""

    plan: PlannedRubric  # with the new calibration
    calibration: Calibration
    answers: list[tuple[Labelled, Judgement]]
    unanswered: int
    errors: list[str]
    repeated: int  # labels of a transcript that is already counted
    disputed: int  # transcripts whose labels disagree
    path: Path | None  # where it is stored, which it is only if complete

    @property
    def verdict(self) -> RunVerdict:
        return decided(self.path and self.plan.lacks, self.unanswered)


def calibrate(
    rubrics: SuiteRubrics, runs: Sequence[Run], file: Path | None, batch: Batch, fresh: bool = False
) -> Measurement:
    """Measure the judge of the one rubric given, and store the result if it is complete."""
    labels: list[Labelled] = []
    names = list(rubrics.file.value["rubrics"])
    for run in runs:
        (plan,) = rubrics.plans(run)
        labels += from_file(file, run, plan, names) if file else reviewed(run, plan)
    items, repeated, disputed = _distinct(labels)
    if len({item.good for item in items}) < 2:
        good = sum(item.good for item in items)
        raise InputError(
            f"measuring {plan.name} takes both good and bad examples, and there are {good} good and"
            f" {len(items) - good} bad. Label trials with `sandbox review`, or give --labels."
        )
    # With no calibration it cannot gate, so measuring a judge changes no run's verdict.
    judge = rubrics.judge(plan.model_copy(update={"calibration": None}), batch)
    since = datetime.now(UTC) if fresh else datetime.min.replace(tzinfo=UTC)
    given, _ = _latest(plan, items, since)
    batch.work(
        [
            JudgeRequest(judge, item.run, item.result)
            for n, item in enumerate(items)
            if n not in given
        ]
    )
    given, errors = _latest(plan, items, since)
    answers = [(items[n], said) for n, said in given.items()]
    counts = Counter((item.good, said.verdict) for item, said in answers)
    calibration = Calibration(
        rubric=plan.name,
        digest=plan.digest,
        model=judge.rubric.model.model,
        version=answers[0][1].model if answers else "",
        at=datetime.now(UTC).replace(microsecond=0),
        runs=tuple(run.id for run in runs),
        labelled_by=tuple(sorted({label.by for label in labels})),
        confusion=Confusion(
            true_pass=counts[True, "pass"],
            false_pass=counts[False, "pass"],
            true_fail=counts[False, "fail"],
            false_fail=counts[True, "fail"],
        ),
        cannot_tell=counts[True, "cannot tell"] + counts[False, "cannot tell"],
    )
    unanswered = len(items) - len(answers)
    path = None if unanswered else calibration_path(rubrics.file.path.parent, plan.name)
    if path:
        write_committed(path, redact(calibration.model_dump_json(indent=1).encode()))
    plan = plan.model_copy(update={"calibration": calibration})
    return Measurement(plan, calibration, answers, unanswered, errors, repeated, disputed, path)


def _distinct(labels: list[Labelled]) -> tuple[list[Labelled], int, int]:
    """Twenty trials that read the same are one test of the judge, not twenty."""
    alike: dict[str, list[Labelled]] = {}
    for label in labels:
        alike.setdefault(digest(material(label.run, label.result).encode()), []).append(label)
    agreed = [same for same in alike.values() if len({label.good for label in same}) == 1]
    repeated = sum(len(same) - 1 for same in agreed)
    return [same[0] for same in agreed], repeated, len(alike) - len(agreed)


def _latest(
    plan: PlannedRubric, items: list[Labelled], since: datetime
) -> tuple[dict[int, Judgement], list[str]]:
    """By item, the answers of the version that answered last; and why the other items have none."""
    stored = {run: run.judgements() for run in {item.run for item in items}}
    recent = {
        run: [one for one in given if one.at >= since and one.rubric_digest == plan.digest]
        for run, given in stored.items()
    }
    answered = [one for given in recent.values() for one in given if one.verdict != "errored"]
    version = max(answered, key=lambda one: one.at).model if answered else None
    current = {
        run: answers_by(plan, (j for j in given if j.model == version or j.verdict == "errored"))
        for run, given in recent.items()
    }
    found = {n: said for n, i in enumerate(items) if (said := current[i.run].get(i.result.key))}
    errors = [said.error for said in found.values() if said.verdict == "errored"]
    return {n: said for n, said in found.items() if said.verdict != "errored"}, errors
