"""Supervising worker processes, so that no agent can hang or end a run."""

from collections import deque
from dataclasses import dataclass, field
from multiprocessing.connection import wait

from sandbox.core.records import Finding
from sandbox.errors import InputError
from sandbox.runner.blame import after_crash, beyond_salvage, salvage_and_retry
from sandbox.runner.jobs import Done, Job, Plan, Progress
from sandbox.runner.process import Worker
from sandbox.store.runs import Run
from sandbox.store.steps import Unfinished
from sandbox.suite.digests import differences

_MOST_SOLO_WORKERS = 8  # for each slot
_MOST_JOBS_A_MESSAGE = 200  # few enough that sending never blocks on a frozen worker
_MOST_FRUITLESS_DEATHS = 20


@dataclass
class _Slot:
    """A share of the trials in flight. One worker runs them all; after it dies, the trials that
    it cut off each get a process of their own."""

    share: int
    shared: Worker | None = None
    solo: list[Worker] = field(default_factory=list)
    solo_jobs: deque[Job] = field(default_factory=deque)


class Pool:
    def __init__(self, plan: Plan, workers: int, concurrency: int) -> None:
        self._plan = plan
        count = min(workers, concurrency)
        self._slots = [_Slot(len(range(n, concurrency, count))) for n in range(count)]
        self._fingerprint: dict[str, str] = {}
        self._queue: deque[Job] = deque()
        self._fruitless = 0
        self._begun = False

    @property
    def _workers(self) -> list[Worker]:
        return [one for slot in self._slots for one in (slot.shared, *slot.solo) if one]

    def start(self) -> dict[str, str]:
        """Load the agent, and return the digests of what was loaded. Raises InputError."""
        for slot in self._slots:
            slot.shared = Worker(self._plan, slot.share, self._workers)
        first = self._workers[0]
        kind, payload = first.first_word()
        if kind == "died":
            raise InputError(f"the process that was loading the agent {first.end()}")
        if kind == "refused":
            raise InputError(payload)
        self._fingerprint = dict(payload)
        return self._fingerprint

    def execute(self, run: Run, jobs: list[Job], progress: Progress) -> None:
        self.begin(run, progress)
        self.add(jobs)
        while self.has_work():
            self.tend()

    def begin(self, run: Run, progress: Progress) -> None:
        """May be called again with more jobs of the same run."""
        self._run, self._progress = run, progress
        if not self._begun:
            self._begun = True
            self._welcome(self._workers[0], self._fingerprint)

    def add(self, jobs: list[Job]) -> None:
        for job in jobs:
            alone = job.salvage or job.suspect_of
            (self._slots[0].solo_jobs if alone else self._queue).append(job)

    def tend(self, seconds: float = 0.1) -> None:
        """Hand out jobs, and wait up to this long for word from a worker."""
        for slot in self._slots:
            self._staff(slot)
        wait([worker.connection for worker in self._workers], timeout=seconds)
        for slot in self._slots:
            for worker in filter(None, [slot.shared, *slot.solo]):
                self._listen(slot, worker)

    def owed(self) -> list[Job]:
        """The jobs that are under way or queued."""
        held = [job for worker in self._workers for job in worker.assigned.values()]
        return [*held, *(job for slot in self._slots for job in slot.solo_jobs), *self._queue]

    def close(self) -> None:
        for worker in self._workers:
            worker.end()
        self._slots.clear()

    def has_work(self) -> bool:
        queued = self._queue or any(slot.solo_jobs for slot in self._slots)
        return any(w.assigned for w in self._workers) or bool(queued and not self._progress.stopped)

    def _staff(self, slot: _Slot) -> None:
        if self._progress.stopped:
            return
        for worker in [one for one in slot.solo if not one.assigned and not slot.solo_jobs]:
            self._dismiss(slot, worker)
        hungry = sum(not worker.assigned for worker in slot.solo)
        room = min(slot.share, _MOST_SOLO_WORKERS) - len(slot.solo)
        for _ in range(min(room, len(slot.solo_jobs) - hungry)):
            slot.solo.append(Worker(self._plan, 1, self._workers))
        for worker in slot.solo:
            if worker.ready and slot.solo_jobs and not worker.assigned:
                worker.assign([slot.solo_jobs.popleft()])
        if self._queue and not slot.solo:
            slot.shared = slot.shared or Worker(self._plan, slot.share, self._workers)
            wanted = slot.shared.prefetch - len(slot.shared.assigned) if slot.shared.ready else 0
            if (count := min(wanted, len(self._queue), _MOST_JOBS_A_MESSAGE)) > 0:
                slot.shared.assign([self._queue.popleft() for _ in range(count)])

    def _listen(self, slot: _Slot, worker: Worker) -> None:
        while worker.connection.poll():
            kind, payload = worker.receive()
            if kind == "done":
                done, worker.prefetch = payload
                self._count(worker, done)
            elif kind == "ready":
                self._welcome(worker, payload)
            else:
                self._bury(slot, worker, kind, payload)
                return
        if worker.frozen or not worker.alive:
            self._bury(slot, worker, "frozen" if worker.alive else "died", None)

    def _welcome(self, worker: Worker, fingerprint: dict[str, str]) -> None:
        both = fingerprint.keys() & self._fingerprint.keys()
        shared = ({name: one[name] for name in both} for one in (self._fingerprint, fingerprint))
        if changed := differences(*shared):
            self._progress.stop(f"{changed[0]} during the run")
        worker.send((self._run.folder, worker.writer))
        worker.ready = True

    def _count(self, worker: Worker, done: list[Done]) -> None:
        for one in done:
            del worker.assigned[one.key]
            self._fruitless = 0
        self._progress.add(done)

    def _dismiss(self, slot: _Slot, worker: Worker) -> str:
        if worker is slot.shared:
            slot.shared = None
        else:
            slot.solo.remove(worker)
        return worker.end()

    def _bury(self, slot: _Slot, worker: Worker, kind: str, payload: object) -> None:
        queue = self._queue if worker is slot.shared else slot.solo_jobs
        how = f"its process {self._dismiss(slot, worker)}"
        run, jobs = self._run, worker.assigned
        stored = run.attempts(worker.writer)
        unreported = [one for one in stored if one.key in jobs]
        self._count(worker, [Done.of(result) for result in unreported])
        cut_off = [(jobs.pop(one.key), one) for one in run.unfinished(stored, worker.writer)]
        queue.extendleft(reversed(jobs.values()))
        self._fruitless += not cut_off
        if isinstance(payload, OSError):
            self._progress.stop_for(payload)
        elif kind in ("refused", "broken"):
            self._progress.stop(f"a worker could not go on: {payload}")
        elif self._fruitless > _MOST_FRUITLESS_DEATHS:
            self._progress.stop(f"workers keep ending before they finish a trial: {how}")
        elif kind == "retired":
            for _, steps in cut_off:
                slot.solo_jobs.extend(
                    salvage_and_retry(steps, "another trial blocked the event loop")
                )
        else:
            frozen = Finding("agent", "timeout", "its process stopped responding and was killed")
            cause = frozen if kind == "frozen" else Finding("agent", "crash", how)
            self._after_crash(slot, worker, cause, cut_off)

    def _after_crash(
        self, slot: _Slot, worker: Worker, cause: Finding, cut_off: list[tuple[Job, Unfinished]]
    ) -> None:
        try:
            if cut_off and (salvage := cut_off[0][0].salvage):
                self._progress.add([beyond_salvage(self._run, salvage[0], cause.message)])
                return
            thread = worker.crashed_thread(self._run.folder)
            slot.solo_jobs.extend(after_crash(self._run, worker.writer, cause, thread, cut_off))
        except OSError as trouble:
            self._progress.stop_for(trouble)
