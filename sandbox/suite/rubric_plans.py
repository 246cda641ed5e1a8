"""What a suite's rubrics come to, for a run and for the lock."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sandbox.evidence.calibration import PlannedRubric
from sandbox.files.document import Document
from sandbox.files.forms import Form, plain_errors
from sandbox.suite.digests import digest
from sandbox.suite.rubrics import Rubrics, read_calibration
from sandbox.suite.suite import Suite


class _Written(Form):
    rubrics: Rubrics = {}


def read_rubrics(file: Document) -> Rubrics:
    """From a suite.yaml, without loading its world."""
    with file.blamed(), plain_errors():
        return _Written.model_validate({"rubrics": file.value.get("rubrics")}).rubrics


def planned_rubrics(rubrics: Rubrics, folder: Path, cases: Sequence[Any]) -> list[PlannedRubric]:
    return [
        PlannedRubric(
            name=name,
            digest=digest(rubric.identity),
            cases=tuple(case.id for case in cases if rubric.applies_to(case)),
            bar=rubric.bar,
            calibration=read_calibration(folder, name),
        )
        for name, rubric in rubrics.items()
    ]


def rubric_terms(suite: Suite) -> dict[str, str]:
    """The calibration counts too, or deleting it would quietly turn a gate into advice."""
    terms, rubrics = {}, suite.settings.rubrics
    for plan in planned_rubrics(rubrics, suite.folder, ()):
        scope = rubrics[plan.name].model_dump(mode="json", exclude={"model", "criteria"})
        terms[f"rubric {plan.name}"] = digest([plan.digest, scope])
        if version := plan.gating_version:
            terms[f"rubric {plan.name}'s calibration"] = digest(version)
    return terms
