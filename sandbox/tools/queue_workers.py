"""Telling whom a worker thread is serving: whoever put its item on the `queue.Queue`."""

import sys
from dataclasses import dataclass
from functools import wraps
from queue import Full, Queue
from threading import Lock, Thread, current_thread, main_thread
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from sandbox.core import background
from sandbox.core.background import BackgroundWork, continue_as, current_work


@dataclass(eq=False)
class _Job:
    work: BackgroundWork[Any] | None
    earlier: BackgroundWork[Any] | None = None  # whom its worker was serving before
    is_done: bool = False


class _Jobs:
    """Those of one queue. A worker is a thread that waits on it, and is busy until it next does."""

    def __init__(self) -> None:
        self.workers: WeakKeyDictionary[Thread, list[_Job]] = WeakKeyDictionary()
        self.takers: WeakSet[Thread] = WeakSet()  # which have put nothing since
        self._queued: dict[int, list[_Job]] = {}  # by the `id` of the item
        self._lock = Lock()

    def add(self, item: object) -> _Job:
        with self._lock:
            self._queued.setdefault(id(item), []).append(job := _Job(current_work()))
        return job

    def remove(self, item: object, place: int = 0) -> _Job | None:
        with self._lock:
            if not (same := self._queued.get(id(item))):
                return None
            return (same if len(same) > 1 else self._queued.pop(id(item))).pop(place)

    def has_worker(self) -> bool:
        return any((thread := held()) and thread.is_alive() for held in self.workers.keyrefs())

    def finish(self, worker: Thread) -> None:
        for job in reversed(self.workers.get(worker, [])):
            if current_work() is job.work:
                continue_as(job.earlier)
            job.is_done = True
        self.workers[worker] = []

    def begin(self, worker: Thread, job: _Job) -> None:
        job.earlier = earlier = current_work()
        self.workers[worker].append(job)
        if not (earlier and earlier.is_call):
            background.is_shared_thread.set(True)
        # An item from outside any trial does not take a thread out of the call that started it.
        if job.work or (earlier and earlier.was_waited_for):
            continue_as(job.work)


def follow_queues() -> None:
    original_get, original_put = Queue.get, Queue.put

    @wraps(original_get)
    def get(self: Any, block: bool = True, timeout: float | None = None) -> Any:
        jobs = vars(self).get("sandbox_jobs") or vars(self).setdefault("sandbox_jobs", _Jobs())
        thread = current_thread()
        may_serve = thread is not main_thread() and not background.is_owner_running.get()
        if may_serve and block:
            jobs.finish(thread)
        item = original_get(self, block, timeout)
        jobs.takers.add(thread)
        if job := jobs.remove(item):
            if may_serve and thread in jobs.workers:
                jobs.begin(thread, job)
            else:
                job.is_done = True
        return item

    @wraps(original_put)
    def put(self: Any, item: Any, block: bool = True, timeout: float | None = None) -> None:
        if not (jobs := vars(self).get("sandbox_jobs")):
            return original_put(self, item, block, timeout)
        is_giving_back = current_thread() in jobs.takers  # as to a pool of connections
        jobs.takers.discard(current_thread())
        if is_giving_back or not jobs.has_worker():
            return original_put(self, item, block, timeout)
        job = jobs.add(item)
        try:
            original_put(self, item, block, timeout)
        except Full:
            jobs.remove(item, -1)
            raise
        if job.work:
            line = background.own_line(sys._getframe(1), through="put_nowait")
            job.work.add(line, lambda: job.is_done or not jobs.has_worker())
        return None

    Queue.get, Queue.put = get, put  # type: ignore[method-assign]
