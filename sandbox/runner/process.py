"""The parent's handle on one worker process."""

import multiprocessing
import os
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from sandbox.evidence.results import AttemptKey
from sandbox.processes import how_it_ended
from sandbox.runner.jobs import Job, Plan
from sandbox.runner.worker import serve
from sandbox.store.journal import new_writer

_START_SECONDS = 300.0
_SILENCE_SECONDS = 2.0  # beyond the timeout


def process_context() -> Any:
    """A fork starts with the suite loaded, but is safe only on Linux and with no other thread."""
    forks = sys.platform == "linux" and threading.active_count() == 1
    return multiprocessing.get_context("fork" if forks else "spawn")


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 8)


class Worker:
    def __init__(self, plan: Plan, capacity: int, others: list["Worker"]) -> None:
        context = process_context()
        forks = context.get_start_method() == "fork"
        self.connection: Connection
        self.connection, theirs = context.Pipe()
        lifeline, self._lifeline = context.Pipe(duplex=False)
        ours = [end for one in (*others, self) for end in (one.connection, one._lifeline)]
        arguments = plan, capacity, theirs, lifeline, ours if forks else []
        self._process = context.Process(target=serve, args=arguments)
        self._process.start()
        theirs.close()
        lifeline.close()
        self.writer = new_writer()
        self.prefetch = capacity
        self.assigned: dict[AttemptKey, Job] = {}
        self.ready = False
        self._timeout = plan.timeout
        self._heard = time.monotonic()

    @property
    def alive(self) -> bool:
        return bool(self._process.is_alive())

    @property
    def frozen(self) -> bool:
        """Silent for longer than any trial may take: something holds its interpreter."""
        limit = (self._timeout or float("inf")) + _SILENCE_SECONDS if self.ready else _START_SECONDS
        return time.monotonic() - self._heard > limit

    def first_word(self) -> tuple[str, Any]:
        while not self.connection.poll(0.1):
            if self.frozen or not self.alive:
                return "died", None
        return self.receive()

    def receive(self) -> tuple[str, Any]:
        try:
            kind, payload = self.connection.recv()
        except (EOFError, OSError):
            return "died", None
        self._heard = time.monotonic()
        return kind, payload

    def send(self, message: Any) -> None:
        with suppress(OSError):  # its death shows when it is next listened to
            self.connection.send(message)

    def assign(self, jobs: list[Job]) -> None:
        self.assigned |= {job.key: job for job in jobs}
        self.send(jobs)

    def end(self) -> str:
        """Kill it with all that it started, and say how it ended."""
        for kill in os.killpg, os.kill:  # it leads a group only once it has started
            with suppress(ProcessLookupError, PermissionError):
                if kill is os.killpg or self.alive:
                    kill(self._process.pid, signal.SIGKILL)
        self._process.join()
        self.connection.close()
        self._lifeline.close()
        return how_it_ended(self._process.exitcode)

    def crashed_thread(self, folder: Path) -> int | None:
        """The thread that a fatal signal came from, by the note that it left."""
        note = folder / f"{self.writer}.crash"
        text = note.read_text(errors="replace") if note.exists() else ""
        found = re.search(r"^Current thread (0x[0-9a-f]+)", text, re.MULTILINE)
        return int(found[1], 16) if found else None
