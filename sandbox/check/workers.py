"""Checking cases in other processes, so that a world that exits cannot end the check as sound."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing.connection import Connection, wait

from sandbox.check.case_check import CaseCheck
from sandbox.check.extra_calls import ToolUse
from sandbox.check.results import CheckResult, Flaw
from sandbox.check.script import Recording
from sandbox.processes import become_worker
from sandbox.runner.process import default_workers, process_context
from sandbox.suite.suite import Suite


def check_cases(
    suite: Suite, recordings: dict[str, Recording], timeout: float, workers: int | None
) -> Iterator[CheckResult]:
    """The result for each case that has a recording, in order."""
    if not recordings:
        return
    tool_use = ToolUse(call for one in recordings.values() for call in one.record.calls)
    work = partial(_check_case, suite, recordings, tool_use, timeout)
    count = min(workers or default_workers(), len(recordings))
    stopped, stop = multiprocessing.Pipe(duplex=False)
    with (
        stopped,
        stop,
        ProcessPoolExecutor(count, process_context(), _start, (work, stopped)) as pool,
    ):
        try:
            yield from pool.map(_do_work, recordings)
        except BrokenProcessPool:
            problem = "a tool or check ended its process when it was given a mutant's calls."
            yield CheckResult([Flaw("inconclusive", "crash", problem)])
        except BaseException:
            stop.send(None)  # or the pool would wait for the cases in hand
            raise


def _check_case(
    suite: Suite, recordings: dict[str, Recording], tool_use: ToolUse, timeout: float, id: str
) -> CheckResult:
    return CaseCheck(suite.prepared[id], recordings[id], tool_use, suite.criteria, timeout).run()


_work: Callable[[str], CheckResult]  # of this process, if it is a worker


def _start(work: Callable[[str], CheckResult], stopped: Connection) -> None:
    global _work
    _work = work
    become_worker()
    gc.freeze()  # what is loaded by now stays, so collections need not look at it
    threading.Thread(target=_end_when, args=[stopped], daemon=True).start()


def _end_when(stopped: Connection) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    wait([stopped, parent.sentinel])
    os.killpg(0, signal.SIGKILL)


def _do_work(case: str) -> CheckResult:
    return _work(case)
