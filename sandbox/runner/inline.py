"""One trial after another in this process, for a debugger."""

import os
import sys
import time
from collections import deque
from contextlib import ExitStack

from sandbox.gates.gate import EXIT_STATUS
from sandbox.runner.jobs import Job, Plan, Progress
from sandbox.runner.printed import PrintedOutput
from sandbox.runner.recorder import Recorder
from sandbox.runner.worker import fingerprint, intercepting_exit
from sandbox.store.journal import new_writer
from sandbox.store.runs import Run


class Inline:
    """The executor behind `--workers 0`."""

    prefetch = 1

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._queue: deque[Job] = deque()
        self._cleanup = ExitStack()

    def start(self) -> dict[str, str]:
        # A log keeps what it is sent. A debugger needs the terminal, and a caller its own stream.
        if sys.stderr is sys.__stderr__ and not os.isatty(2):
            self._cleanup.enter_context(PrintedOutput().captured())
        self._agent = self._plan.load_agent()
        return fingerprint(self._plan, self._agent)

    def ready(self) -> bool:
        return True

    def begin(self, run: Run, progress: Progress) -> None:
        self._progress = progress
        self._recorder = Recorder(self._plan.suite, self._agent, run.folder, new_writer())
        self._cleanup.callback(self._recorder.close)
        # Nothing here can outlive os._exit, but it must not look like a pass.
        self._cleanup.enter_context(intercepting_exit(lambda _: EXIT_STATUS["inconclusive"]))

    def add(self, jobs: list[Job]) -> None:
        self._queue += jobs

    def poll(self, seconds: float) -> None:
        recorder = self._recorder
        if self.held:
            job = self._queue.popleft()
            attempt = recorder.begin(job)
            recorder.finish(job, attempt, recorder.perform(job, attempt, self._plan.timeout))
        else:
            recorder.late_calls.collect_garbage()
            if recorder.late_calls.listening():
                time.sleep(seconds)
        self._progress.add(recorder.take_done())
        if recorder.trouble:
            self._progress.stop_for(recorder.trouble)

    def has_work(self) -> bool:
        return bool(self.held or self._recorder.late_calls.listening() or self._recorder.done)

    @property
    def held(self) -> int:
        return 0 if self._progress.stopped else len(self._queue)

    def close(self) -> None:
        self._cleanup.close()
