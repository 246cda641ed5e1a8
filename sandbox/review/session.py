"""One person at work on one run."""

from collections.abc import Iterable
from contextlib import suppress
from getpass import getuser

from sandbox.core.values import storable
from sandbox.errors import InputError
from sandbox.evidence.annotations import Cause, Label, LabelVerdict, standing_labels
from sandbox.evidence.results import Result
from sandbox.review.queue import reviewable
from sandbox.store.annotations import AnnotationLog
from sandbox.store.runs import Run

MOST_NOTE_CHARACTERS = 10_000


class ReviewSession:
    """Finds a run's trials and stores one reviewer's labels. `by` defaults to the login name."""

    def __init__(self, run: Run, by: str | None) -> None:
        self.run, self.summary = run, run.summary()
        known = (label.by for labels in self.summary.labels.values() for label in labels)
        self.by = _reviewer(by, known)
        self.mine = {
            key: label
            for key, labels in self.summary.labels.items()
            for label in labels
            if label.by == self.by
        }
        self._log = AnnotationLog(run.folder)

    def find(self, case: str, trial: int) -> Result:
        for result in reviewable(self.summary, [case]):
            if result.trial == trial:
                return result
        if (case, trial) in self.summary.graded:
            raise InputError(f"trial {trial} of {case} errored, so there is nothing to review")
        raise self.summary.every_case[case].no_result(trial)

    def label(
        self, result: Result, verdict: LabelVerdict, cause: Cause | None = None, note: str = ""
    ) -> Label:
        """Stored when this returns. It replaces this person's earlier label of the trial."""
        if len(note) > MOST_NOTE_CHARACTERS:
            raise InputError(f"a note is limited to {MOST_NOTE_CHARACTERS:,} characters")
        if verdict == "pass" and cause not in (None, "case"):
            raise InputError("a pass has no root cause, unless it is the case itself")
        label = Label(*result.key, self.by, verdict, cause, storable(note.strip()))
        self._log.add(label)
        self.mine[result.key] = label
        return label

    def labels_of(self, result: Result) -> list[Label]:
        """Everyone's, as of now: others may be reviewing too."""
        given = (label for label in self.run.labels() if label.case == result.case)
        return standing_labels(given).get(result.key, [])

    def close(self) -> None:
        self._log.close()


def _reviewer(name: str | None, known: Iterable[str]) -> str:
    """`ana` is not a second reviewer beside `Ana`."""
    if name is None:
        with suppress(KeyError, OSError):  # a container's user may have no name
            name = getuser()
    name = str(storable(" ".join((name or "").split())))
    if not 0 < len(name) <= 200:
        raise InputError("--by needs the reviewer's name, of at most 200 characters")
    return next((other for other in known if other.casefold() == name.casefold()), name)
