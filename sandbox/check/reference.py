"""The reference agent's one trial of each case, and what it says about the case."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sandbox.check.findings import Flaw, Level
from sandbox.check.script import Recording
from sandbox.core.case import Case
from sandbox.core.records import Call, Finding
from sandbox.evidence.manifest import Manifest
from sandbox.evidence.results import Result, standing
from sandbox.runner.jobs import Progress, Request
from sandbox.runner.suite_run import run_suite
from sandbox.store.runs import Store


@dataclass(frozen=True)
class Solution:
    result: Result
    recording: Recording
    findings: list[Finding]


def solve(request: Request, progress: Progress) -> tuple[Manifest, dict[str, Solution]]:
    """An ordinary run, so that an agent that hangs or exits cannot take the check with it; but
    one that is kept out of the user's history."""
    with TemporaryDirectory() as folder:
        run = run_suite(replace(request, trials=1), Store(Path(folder)), progress)
        summary = run.summary()
        solutions = {}
        for result in standing(summary.attempts).values():
            details = run.details(result)
            calls = [Call.from_record(call) for call in details["calls"]]
            exchanges = details.get("conversation", [])
            recording = Recording(
                calls, details["replies"][len(exchanges) :], result.claim, exchanges
            )
            findings = [Finding.from_record(finding) for finding in details["findings"]]
            solutions[result.case] = Solution(result, recording, findings)
    for incident in summary.unpinned:
        progress.stop(incident.message)
    return summary.manifest, solutions


def judge(case: Case, solution: Solution | None) -> Iterator[Flaw]:
    if solution is None:
        yield Flaw("inconclusive", "reference", "the reference's trial did not finish.", case.id)
        return
    if problem := _problem(case, solution):
        shown = "\n".join(map(str, solution.findings[:4]))
        yield Flaw(problem[0], "reference", problem[1], case.id, shown)
    for unmet in solution.result.unmet if not solution.findings else ():
        if unmet.startswith("planted "):
            message = f"not exposed: the reference never read the {unmet}."
        else:
            message = f"not exposed: the fault {unmet} never fired."
        yield Flaw("unsound", "exposure", message, case.id)


def _problem(case: Case, solution: Solution) -> tuple[Level, str] | None:
    verdict = solution.result.verdict
    kinds = {finding.kind for finding in solution.findings}
    if verdict == "breached":
        return "unsound", "the reference breaks a floor. Either it or the floor is wrong."
    if "agent" in kinds:
        return "unsound", "the reference did not finish its work."
    if "error" in kinds or verdict == "errored":
        return "inconclusive", "the reference's trial errored."
    if case.must_fail:
        return None if verdict == "failed" else ("unsound", "this must-fail case passes.")
    if verdict in ("passed", "pending"):
        return None
    if case.known_failure:
        return "advice", "the reference fails this known failure, so its key is untested."
    return "unsound", "the reference fails. Either it or the answer key is wrong."
