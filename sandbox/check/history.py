"""What stored runs say about a suite: too hard, or too easy."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from sandbox.check.findings import Flaw
from sandbox.errors import InputError
from sandbox.evidence.manifest import REFERENCE, Manifest
from sandbox.evidence.summary import Summary
from sandbox.store.runs import Store
from sandbox.suite.suite import Suite

_MOST_RUNS = 20
_LEAST_TRIALS = 10
_LEAST_RUNS = 3


def from_history(suite: Suite, today: Manifest, store: Store) -> Iterator[Flaw]:
    """Only trials of a case as it is written today count, and none of the reference's."""
    summaries = list(islice(_summaries(suite, today, store), _MOST_RUNS))
    digests = {c.id: c.digest for c in today.cases if not (c.must_fail or c.known_failure)}
    graded: Counter[str] = Counter()
    passed: Counter[str] = Counter()
    whole_runs = 0
    for summary in summaries:
        same = [c for id, c in summary.cases.items() if c.plan.digest == digests.get(id)]
        for case in same:
            graded[case.plan.id] += case.tally.passed + case.tally.failed + case.tally.breached
            passed[case.plan.id] += case.tally.passed
        whole_runs += sum(bool(case.tally.passed) for case in same) == len(digests)
    for id, trials in graded.items():
        if trials >= _LEAST_TRIALS and not passed[id]:
            message = "no agent but the reference has passed it. Is the task fair?"
            yield Flaw("advice", "history", message, id, f"0 of {trials:,} stored trials")
    if whole_runs >= _LEAST_RUNS and passed.total() == graded.total():
        score = f"the last {whole_runs} whole runs all scored 100%"
        yield Flaw("advice", "history", f"{score}, so the suite cannot show progress.")


def _summaries(suite: Suite, today: Manifest, store: Store) -> Iterator[Summary]:
    named, reference = suite.settings.agents, suite.settings.reference or REFERENCE
    references = REFERENCE, *(named.get(name, name) for name in (reference, today.agent))
    for run in store.runs():
        with suppress(InputError):  # a damaged run says nothing about the suite
            manifest = run.manifest
            ours = manifest.suite_path == today.suite_path
            if ours and named.get(manifest.agent, manifest.agent) not in references:
                yield run.summary()
