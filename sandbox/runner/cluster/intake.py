"""The client's account of a run: what is still to do, and what the hosts have reported."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from sandbox.evidence.results import AttemptKey, Incident
from sandbox.runner.blame import salvage_and_retry
from sandbox.runner.cluster.messages import Report
from sandbox.runner.jobs import Done, Job, Progress
from sandbox.store.journal import Journal, new_writer
from sandbox.store.runs import Run
from sandbox.store.steps import StepLog, Unfinished, fullest

_MOST_LOSSES_A_TRIAL = 3  # by then it is likely to be the cause


@dataclass
class Account:
    """What one host has in hand."""

    owed: dict[AttemptKey, Job] = field(default_factory=dict)
    begun: dict[tuple[str, int], tuple[Unfinished, Callable[[str, Any], None]]] = field(
        default_factory=dict
    )
    ahead: set[AttemptKey] = field(default_factory=set)  # stored before its own pool had heard


class Intake:
    """Only the client writes to the run, and only what it is told while it trusts a host. So an
    attempt that is handed out again cannot be counted twice."""

    def __init__(self, run: Run, jobs: list[Job], progress: Progress) -> None:
        self.queue = deque(jobs)
        self.progress = progress
        self._run = run
        self._journal = Journal(run.folder)
        self._steps = StepLog(run.folder, self._journal.name)
        self._losses: Counter[tuple[str, int]] = Counter()

    def hand_out(self, account: Account, count: int) -> list[Job]:
        count = 0 if self.progress.stopped else min(count, len(self.queue))
        jobs = [self.queue.popleft() for _ in range(count)]
        account.owed |= {job.key: job for job in jobs}
        return jobs

    def take(self, account: Account, report: Report) -> None:
        done: list[Done] = []
        try:
            for incident in report.incidents:
                self._run.note(incident)
            self._note_steps(account, report)
            for result, written in report.results:
                self._journal.add(result, from_json(written))
                done.append(Done.of(result))
        except OSError as trouble:
            self.progress.stop_for(trouble)
        if refusal := self._journal.trouble or self._steps.trouble:
            self.progress.stop_for(refusal)
        stored = account.ahead | {one.key for one in done}
        account.owed = {job.key: job for job in report.owed if job.key not in stored}
        account.ahead = stored & {job.key for job in report.owed}
        for id in [id for id, (steps, _) in account.begun.items() if steps.key in stored]:
            del account.begun[id]
            self._steps.end()
        self.progress.add(done)

    def recall(self, account: Account, why: str, crashed: bool) -> None:
        """Queue again what a lost host owed. What its trials had done is graded first."""
        cut_off = fullest(steps for steps, _ in account.begun.values())
        jobs: list[Job] = []
        for job in account.owed.values():
            if job.salvage or job.key not in cut_off:
                jobs.append(job)
                continue
            salvage, retry = salvage_and_retry(cut_off[job.key], why, job.suspect_of)
            self._losses[job.case, job.trial] += 1
            hopeless = self._losses[job.case, job.trial] >= _MOST_LOSSES_A_TRIAL
            jobs += [salvage] if hopeless else [salvage, retry]
        self.queue.extendleft(reversed(jobs))
        if crashed and account.owed:  # its machine is well, so an agent may have done it
            self._run.note(Incident(new_writer(), f"{why}, and no one trial could be blamed"))

    def close(self) -> None:
        self._journal.close()
        self._steps.close()

    def _note_steps(self, account: Account, report: Report) -> None:
        for id, kind, payload in report.steps:
            if kind == "begin":
                account.begun[id] = Unfinished(*payload), self._steps.begin(*payload[:3])
            elif id in account.begun:
                steps, note = account.begun[id]
                steps.steps.append((kind, payload))
                note(kind, payload)
