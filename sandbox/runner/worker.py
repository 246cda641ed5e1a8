"""A worker process: loads the agent, runs the jobs that it is sent, and reports."""

import faulthandler
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

from sandbox.agents.loaders import load_agent
from sandbox.agents.process_reaper import die_with
from sandbox.core.agent import Agent
from sandbox.errors import InputError
from sandbox.processes import become_worker
from sandbox.runner.jobs import Plan
from sandbox.runner.recorder import Recorder
from sandbox.runner.threads import TrialThreads
from sandbox.suite.digests import code_digests, suite_digests

_TICK_SECONDS = 0.01
_GARBAGE_OBJECTS = 2000  # an agent's garbage can be large, so it is not left for long
_HEARTBEAT_SECONDS = 0.25
_exit = os._exit


def fingerprint(plan: Plan, agent: Agent) -> dict[str, str]:
    """What must be the same in every process that works on a run."""
    own: dict[str, str] = getattr(agent, "digests", {})  # what it depends on besides modules
    return suite_digests(plan.suite) | code_digests(plan.suite, agent) | own


def serve(
    plan: Plan, capacity: int, parent: Connection, lifeline: Connection, inherited: list[Connection]
) -> NoReturn:
    for connection in inherited:
        connection.close()
    become_worker()
    die_with(lifeline.fileno(), os.getpid())
    os.dup2(2, 1)  # standard output belongs to the report
    sys.stdout = sys.stderr
    try:
        try:
            agent = load_agent(plan.agent, plan.suite)
        except InputError as error:
            parent.send(("refused", str(error)))
        else:
            parent.send(("ready", fingerprint(plan, agent)))
            folder, writer = parent.recv()
            gc.freeze()  # what is loaded by now stays, so collections need not look at it
            gc.set_threshold(_GARBAGE_OBJECTS)
            parent.send(_work(plan, agent, capacity, parent, folder, writer))
        parent.recv()
    finally:
        os.killpg(0, signal.SIGKILL)
        _exit(1)


@contextmanager
def intercepting_exit(before: Callable[[int], int]) -> Iterator[None]:
    """Pass the status of any `os._exit` in this process through a function first."""
    process = os.getpid()
    os._exit = lambda status: _exit(before(status) if os.getpid() == process else status)
    try:
        yield
    finally:
        os._exit = _exit


def _work(
    plan: Plan, agent: Agent, capacity: int, parent: Connection, folder: Path, writer: str
) -> tuple[str, object]:
    try:
        recorder = Recorder(plan.suite, agent, folder, writer)
        crash_note = (folder / f"{writer}.crash").open("w")
    except OSError as trouble:
        return "trouble", trouble
    threads = TrialThreads(recorder, capacity, plan.timeout)

    def own_up(status: int) -> int:
        for attempt in list(threads.running):
            loop = attempt.loop
            on_loop = (
                loop and loop.thread is threading.current_thread() and loop.holder() is attempt
            )
            if attempt.gateway.listener and (
                on_loop or attempt.thread is threading.current_thread()
            ):
                attempt.gateway.listener("exit", status)
        return status

    faulthandler.enable(crash_note, all_threads=True)  # names the thread that crashed
    with intercepting_exit(own_up):
        return _relay(threads, recorder, parent)


def _relay(threads: TrialThreads, recorder: Recorder, parent: Connection) -> tuple[str, object]:
    reported = 0.0
    while True:
        if parent.poll(_TICK_SECONDS):
            threads.queue.extend(parent.recv())
        threads.tend()
        drained = threads.idle
        if threads.done or time.monotonic() - reported > _HEARTBEAT_SECONDS:
            with suppress(OSError, ValueError):
                sys.stderr.flush()
            done = [threads.done.popleft() for _ in range(len(threads.done))]
            parent.send(("done", (done, threads.prefetch)))
            reported = time.monotonic()
        if threads.broken:
            return "broken", threads.broken
        if drained and recorder.trouble:
            return "trouble", recorder.trouble
        if threads.jammed or (drained and threads.tainted):
            return "retired", None
