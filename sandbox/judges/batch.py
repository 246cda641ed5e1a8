"""Many judgements at once, each stored as it comes, within a limit on cost."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from queue import SimpleQueue
from typing import NamedTuple

from sandbox.core.wording import cost_limit, counted, dollars
from sandbox.evidence.annotations import Judgement
from sandbox.evidence.results import Result
from sandbox.judges.judge import Judge
from sandbox.store.annotations import OpinionLog
from sandbox.store.runs import Run

_MOST_ERRORS = 32  # in a row


class Job(NamedTuple):
    judge: Judge
    run: Run
    result: Result


@dataclass
class Batch:
    concurrency: int = 16
    max_cost_usd: float | None = None
    cost_usd: float = 0.0  # that already counts toward the limit
    tell: Callable[[str], None] = lambda notice: None
    on_change: Callable[[int, int], None] = lambda done, total: None
    stopped: str | None = None  # why some were not judged
    _errors: int = 0

    def work(self, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        self._announce(jobs)
        waiting, flying = deque(jobs), 0
        ended: SimpleQueue[tuple[Job, Judgement | Exception]] = SimpleQueue()

        def answer(job: Job) -> None:
            try:
                ended.put((job, job.judge.judge(job.run, job.result)))
            except Exception as error:
                ended.put((job, error))

        with ExitStack() as stack:
            runs = {job.run for job in jobs}
            logs = {run: stack.enter_context(closing(OpinionLog(run.folder))) for run in runs}
            while True:
                while waiting and flying < self.concurrency and self._may_go_on():
                    # A daemon, so that Ctrl-C does not wait for a slow model.
                    threading.Thread(target=answer, args=[waiting.popleft()], daemon=True).start()
                    flying += 1
                if not flying:
                    return
                job, judgement = ended.get()
                flying -= 1
                if isinstance(judgement, Exception):
                    raise judgement
                logs[job.run].add(judgement)
                self._count(judgement)
                self.on_change(len(jobs) - len(waiting) - flying, len(jobs))

    def _announce(self, jobs: Sequence[Job]) -> None:
        counts = Counter(job.judge for job in jobs)
        parts = (
            f"{counted(count, 'trial')} by {judge.plan.name} on {judge.rubric.model.model}"
            for judge, count in counts.items()
        )
        if self._may_go_on():
            cap = cost_limit(self.max_cost_usd)
            self.tell(f"Judging {', '.join(parts)}, one request each, with {cap}.")

    def _count(self, judgement: Judgement) -> None:
        self.cost_usd += judgement.cost_usd or 0
        self._errors = self._errors + 1 if judgement.verdict == "errored" else 0
        if judgement.cost_usd is None and self.max_cost_usd is not None:
            self.stopped = "a request's cost is unknown, so --max-cost cannot be kept"

    def _may_go_on(self) -> bool:
        if self.max_cost_usd is not None and self.cost_usd >= self.max_cost_usd:
            self.stopped = self.stopped or f"the cost reached {dollars(self.cost_usd)}"
        elif self._errors >= _MOST_ERRORS:
            self.stopped = self.stopped or f"{self._errors} judgements in a row errored"
        return not self.stopped
