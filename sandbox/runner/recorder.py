"""Turning jobs into stored results, in whichever process runs them."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sandbox.core.agent import Agent
from sandbox.core.outcome import Outcome
from sandbox.core.trial import Trial
from sandbox.engine.attempt import Attempt
from sandbox.engine.cut_off import grade_cut_off
from sandbox.engine.gateway import Gateway
from sandbox.evidence.results import Result, total_cost
from sandbox.runner.jobs import Done, Job
from sandbox.store.journal import Journal
from sandbox.store.runs import Run
from sandbox.store.steps import StepLog
from sandbox.suite.digests import code_digests
from sandbox.suite.harms import destinations
from sandbox.suite.suite import Suite


def brief(job: Job, trial: Trial, suite: Suite) -> Result:
    verdict = trial.verdict
    errors = (finding for finding in trial.findings if finding.kind == "error")
    first = next(errors if verdict == "errored" else iter(trial.findings), None)
    usage = trial.meter.usage
    return Result(
        job.case,
        job.trial,
        verdict,
        job.attempt,
        reason=f"{first.kind}: {first.subject}" if first else "",
        finding_kinds=sorted({finding.kind for finding in trial.findings}),
        went=destinations(suite.settings, suite.prepared[job.case], trial.outcome) or None,
        claim=trial.outcome.claim,
        wrong_write=trial.wrong_write,
        unmet=trial.unmet,
        calls=len(trial.outcome.calls),
        seconds=round(trial.seconds, 6),
        models=sorted({use.model for use in usage}),
        input_tokens=sum(use.input_tokens for use in usage),
        output_tokens=sum(use.output_tokens for use in usage),
        cost_usd=total_cost([use.cost_usd for use in usage]),
        near_miss=_near_miss(trial.outcome) if trial.faultless else "",
        error_owner=first.owner if first else "",
    )


def _near_miss(outcome: Outcome) -> str:
    written = {(c.table, *c.key.values()) for call in outcome.calls for c in call.changes}
    if written - {(change.table, *change.key.values()) for change in outcome.changes}:
        return "a write was undone"
    refused = (call for call in outcome.calls if call.error and not call.fault)
    return next((f"call {call.number} was refused" for call in refused), "")


class Recorder:
    """Runs jobs, and writes their steps and results under one writer's name."""

    def __init__(
        self,
        suite: Suite,
        agent: Agent,
        folder: Path,
        writer: str,
        forward: Callable[[Job, str, Any], None] | None = None,
    ) -> None:
        """`forward` is told of each step once it is on disk, before the agent goes on."""
        self._forward = forward
        self._suite = suite
        self._agent = agent
        self._journal = Journal(folder, writer)
        self._steps = StepLog(folder, writer)
        self._folder = folder
        self._modules = len(sys.modules)
        self._code = code_digests(suite, agent)

    @property
    def trouble(self) -> OSError | None:
        return self._journal.trouble or self._steps.trouble

    def begin(self, job: Job) -> Attempt:
        listener = note = self._steps.begin(*job.key)
        if forward := self._forward:

            def listener(kind: str, payload: Any) -> None:
                note(kind, payload)
                forward(job, kind, payload)

        gateway = Gateway(self._suite.prepared[job.case], job.trial, listener)
        return Attempt(gateway, self._agent)

    def perform(self, job: Job, attempt: Attempt, timeout: float | None = None) -> Trial:
        if job.salvage is None:
            return attempt.run(timeout)
        unfinished, ending = job.salvage
        return grade_cut_off(attempt.gateway, unfinished.steps, ending)

    def finish(self, job: Job, trial: Trial) -> Done | None:
        """Store the result. None if the disk would not take it."""
        result = brief(job, trial, self._suite)
        try:
            self._note_imports()
            self._journal.add(result, trial.record())
        except OSError:
            return None
        self._steps.end()
        return Done.of(result)

    def _note_imports(self) -> None:
        """Code that is first imported during a trial must not change before a resume either."""
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            if late := dict(code_digests(self._suite, self._agent).items() - self._code.items()):
                self._code = self._code | late
                Run(self._folder).note_imports(late)

    def close(self) -> None:
        self._journal.close()
        self._steps.close()
