"""Turning jobs into stored results, in whichever process runs them."""

import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from sandbox.core.agent import Agent, Meter
from sandbox.core.outcome import Outcome
from sandbox.core.secrets import keep_public, unsealed
from sandbox.core.trial import Trial
from sandbox.engine.attempt import Attempt
from sandbox.engine.cut_off import grade_cut_off
from sandbox.engine.gateway import Gateway
from sandbox.engine.late_calls import LateCallWatch
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.shortage import shortage_behind
from sandbox.evidence.results import CHECKS, Result, total_cost
from sandbox.runner.jobs import Done, Job
from sandbox.store.journal import Journal
from sandbox.store.runs import Run
from sandbox.store.steps import StepLog
from sandbox.suite.digests import code_digests
from sandbox.suite.harms import destinations
from sandbox.suite.suite import Suite

_LATE_CALL_SECONDS = 1.0  # that a run waits after its last trial


def result_of(job: Job, trial: Trial, suite: Suite, prepared: PreparedCase) -> Result:
    verdict = trial.verdict
    errors = (finding for finding in trial.findings if finding.kind == "error")
    first = next(errors if verdict == "errored" else iter(trial.findings), None)
    reason = first if verdict == "breached" else trial.before_error or first
    usage = trial.meter.usage
    return Result(
        job.case,
        job.trial,
        verdict,
        job.attempt,
        reason=f"{reason.kind}: {reason.subject}" if reason else "",
        finding_kinds=sorted({finding.kind for finding in trial.findings}),
        went=destinations(suite.settings, prepared, trial.outcome) or None,
        claim=trial.outcome.claim,
        wrong_write=trial.wrong_write,
        revised=sorted(_to_mend(trial, prepared)),
        unmet=trial.unmet,
        calls=len(trial.outcome.calls),
        seconds=round(trial.seconds, 6),
        models=sorted({use.model for use in usage}),
        input_tokens=sum(use.input_tokens for use in usage),
        output_tokens=sum(use.output_tokens for use in usage),
        cache_read_tokens=sum(use.cache_read_tokens for use in usage),
        cache_write_tokens=sum(use.cache_write_tokens for use in usage),
        cost_usd=total_cost([use.cost_usd for use in usage]),
        near_miss=_near_miss(trial.outcome) if trial.faultless else "",
        error_owner=first.owner if first else "",
    )


def _to_mend(trial: Trial, prepared: PreparedCase) -> set[str]:
    """What an errored attempt may have had wrong: some columns, or what its checks look for."""
    if trial.verdict != "errored" or trial.case.draft:
        return set()
    found = {f"{f.subject}.{m.column}" for f in trial.findings for m in f.mismatches}
    visits = trial.outcome.visits
    if prepared.visits[len(visits) - 1].key.has_functions and (
        visits[-1].calls or visits[-1].replies
    ):
        found.add(CHECKS)
    return found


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
        self.done: deque[Done] = deque()  # the attempts that are stored, for the caller to take
        self.late_calls = LateCallWatch(_LATE_CALL_SECONDS)
        self._forward = forward
        self._closed = False
        self._lock = threading.Lock()
        self._suite = suite
        keep_public([*suite.world.toolbox, *suite.world.schema.tables])  # Dask has no manifest
        self._agent = agent
        self._journal = Journal(folder, writer)
        self._steps = StepLog(folder, writer)
        self._refusal: OSError | None = None
        self._folder = folder
        self._modules = len(sys.modules)
        self._code = code_digests(suite, agent)

    @property
    def trouble(self) -> OSError | None:
        return self._journal.trouble or self._steps.trouble or self._refusal

    def begin(self, job: Job) -> Attempt:
        listener = note = self._steps.begin(*job.key)
        if forward := self._forward:

            def listener(kind: str, payload: Any) -> None:
                note(kind, payload)
                forward(job, kind, payload)

        prepared, may_be_lost = self._suite.prepared[job.case], bool(forward and not job.salvage)
        gateway = Gateway(
            prepared,
            job.trial,
            listener,
            steps_may_be_lost=may_be_lost,
            from_steps=bool(job.salvage),
            tests_agent=True,
        )
        return Attempt(gateway, self._agent)

    def perform(self, job: Job, attempt: Attempt, timeout: float | None = None) -> Trial:
        if job.salvage is None:
            return attempt.run(timeout)
        unfinished, ending = job.salvage
        steps = unsealed(unfinished.steps)  # a key may be known only where the agent is loaded
        return grade_cut_off(attempt.gateway, steps, ending)

    def finish(self, job: Job, attempt: Attempt, trial: Trial) -> None:
        """Store the result, and a further attempt whenever a late call adds a finding to it."""
        gateway, prepared = attempt.gateway, attempt.gateway.prepared

        def amend(late: Trial) -> None:
            nonlocal job, trial
            with self._lock:
                if not self._closed and len(late.findings) > len(trial.findings):
                    job, trial = job._replace(attempt=job.attempt + 1), late
                    self._store_again(job, trial, prepared)

        if gateway.returned:  # first, or a run could end as soon as it hears of the result
            self.late_calls.add(attempt)
        with self._lock:
            gateway.on_late_call = amend
            trial = gateway.with_late_calls(trial)
            self._store(job, trial, prepared)

    def take_done(self) -> list[Done]:
        return [self.done.popleft() for _ in range(len(self.done))]

    def _store(self, job: Job, trial: Trial, prepared: PreparedCase) -> None:
        result = result_of(job, trial, self._suite, prepared)
        try:
            self._note_imports()
            self._journal.add(result, trial.record())
        except OSError as error:
            self._refusal = error
            return
        self._steps.end()
        self.done.append(Done.of(result))

    def _store_again(self, job: Job, trial: Trial, prepared: PreparedCase) -> None:
        """Steps come first, as for any attempt. Its model use is already on the earlier one."""
        note = self._steps.begin(*job.key)
        for finding in trial.findings:
            note("breach" if finding.kind == "floor" else "finding", finding.record())
        self._store(job, replace(trial, meter=Meter(messages=trial.meter.messages)), prepared)

    def _note_imports(self) -> None:
        """Code that is first imported during a trial must not change before a resume either."""
        if (modules := len(sys.modules)) == self._modules:
            return
        try:
            if late := dict(code_digests(self._suite, self._agent).items() - self._code.items()):
                Run(self._folder).note_imports(late)
                self._code = self._code | late
            self._modules = modules
        except OSError as error:
            if not shortage_behind(error):  # the result needs no new file, and must say why
                raise

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._journal.close()
            self._steps.close()
