"""Examining cases in other processes, so that a world that exits cannot end the check as sound."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection, wait

from sandbox.check.case_check import CaseCheck
from sandbox.check.extra_calls import Repertoire
from sandbox.check.findings import Findings, Flaw
from sandbox.check.script import Recording
from sandbox.processes import become_worker
from sandbox.runner.process import default_workers, process_context
from sandbox.suite.suite import Suite


class Work:
    def __init__(self, suite: Suite, recordings: dict[str, Recording], timeout: float) -> None:
        self.suite, self.recordings, self.timeout = suite, recordings, timeout
        self.repertoire = Repertoire()
        for call in (call for one in recordings.values() for call in one.calls):
            self.repertoire.learn(call)

    def examine(self, case: str) -> Findings:
        prepared, recording = self.suite.prepared[case], self.recordings[case]
        criteria = self.suite.criteria
        return CaseCheck(prepared, recording, self.repertoire, criteria, self.timeout).run()


def examined(work: Work, workers: int | None) -> Iterator[Findings]:
    if not work.recordings:
        return
    count = min(workers or default_workers(), len(work.recordings))
    stopped, stop = multiprocessing.Pipe(duplex=False)
    with (
        stopped,
        stop,
        ProcessPoolExecutor(count, process_context(), _start, (work, stopped)) as pool,
    ):
        try:
            yield from pool.map(_examine, work.recordings)
        except BrokenProcessPool:
            problem = "a tool or check ended its process when it was given a mutant's calls."
            yield Findings([Flaw("inconclusive", "crash", problem)])
        except BaseException:
            stop.send(None)  # or the pool would wait for the cases in hand
            raise


_work: Work  # of this process, if it is a worker


def _start(work: Work, stopped: Connection) -> None:
    global _work
    _work = work
    become_worker()
    threading.Thread(target=_end_when, args=[stopped], daemon=True).start()


def _end_when(stopped: Connection) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    wait([stopped, parent.sentinel])
    os.killpg(0, signal.SIGKILL)


def _examine(case: str) -> Findings:
    return _work.examine(case)
